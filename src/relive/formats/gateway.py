"""Gateway sessions: the reply of `GET /sessions/{id}`, and the fixtures that its SDK writes."""

from typing import Any

import msgspec
from msgspec import Struct

from relive.formats.chat_turns import read_arguments
from relive.formats.json_text import OWN_DEPTH
from relive.model import times
from relive.model.errors import FormatError
from relive.model.recording import GENERATION, TOOL, Observation, Recording, Turn
from relive.values.messages import MessageTable, is_chat
from relive.values.plain import check_depth

# The Python SDK's fixtures spell these fields of an observation in snake case.
_CAMEL = {
    "status_message": "statusMessage",
    "parent_observation_id": "parentObservationId",
    "start_time": "startTime",
    "end_time": "endTime",
}


class _Observation(Struct, rename="camel"):
    id: str | int | None = None
    type: str | None = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    model: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    usage: dict[str, Any] | None = None
    parent_observation_id: str | int | None = None
    start_time: str | None = None
    end_time: str | None = None


class _Trace(Struct):
    id: str | int | None = None
    name: str | None = None
    timestamp: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    tags: list[str] | None = None
    observations: list[dict[str, Any]] | None = None


class _Session(Struct, rename="camel"):
    traces: list[_Trace]
    id: str | int | None = None
    session_id: str | int | None = None
    environment: str | None = None
    metadata: Any = None


def recognises(document: Any) -> bool:
    return (
        isinstance(document, dict) and "traces" in document and ("id" in document or "sessionId" in document)
    )


def from_gateway(document: Any) -> Recording:
    check_depth(document, allowance=OWN_DEPTH)
    try:
        session = msgspec.convert(document, _Session)
        recording = Recording(
            str(session.session_id or session.id or ""), session.environment, _table(session.metadata)
        )
        table = MessageTable()
        turns = [_turn(trace, number, table) for number, trace in enumerate(session.traces)]
    except (msgspec.ValidationError, UnicodeError) as error:
        raise FormatError(f"not a valid Gateway session ({error}); export it again") from None
    recording.traces = _in_order(turns)
    for number, turn in enumerate(recording.traces, 1):
        for call in turn.tool_calls:
            if call.input is None:
                recording.warnings.append(f"turn {number}: {call.name} has no arguments; its stub is a miss")
            elif not call.captured:
                recording.warnings.append(f"turn {number}: {call.name} has no output; its stub is a miss")
    return recording


def _turn(trace: _Trace, number: int, table: MessageTable) -> Turn:
    observations = [
        _observation({_CAMEL.get(key, key): value for key, value in fields.items()}, position, table)
        for position, fields in enumerate(trace.observations or ())
    ]
    return Turn(
        str(trace.id or f"turn-{number}"),
        trace.name,
        trace.input,
        trace.output,
        start_time=_time(trace.timestamp),
        tags=trace.tags or [],
        metadata=_table(trace.metadata),
        observations=_in_order(observations),
    )


def _observation(fields: dict[str, Any], position: int, table: MessageTable) -> Observation:
    given = msgspec.convert(fields, _Observation)
    observation = Observation(
        str(given.id or f"observation-{position}"),
        (given.type or "SPAN").upper(),
        given.name or "",
        str(given.parent_observation_id) if given.parent_observation_id else None,
        level=(given.level or "DEFAULT").upper(),
        input=given.input,
        output=given.output,
        model=given.model,
        usage=given.usage,
        start_time=_time(given.start_time),
        end_time=_time(given.end_time),
        metadata=_table(given.metadata),
    )
    if observation.level == "ERROR":
        observation.error = given.status_message or "failed"
    if observation.type == TOOL:
        observation.input = read_arguments(given.input)
        observation.captured = given.output is not None or observation.error is not None
    elif observation.type == GENERATION and is_chat(given.input):
        observation.input = table.share(given.input)
    return observation


def _in_order(items: list[Any]) -> list[Any]:
    """By time where all have one. Ties keep the source's order."""
    timed = all(item.start_time for item in items)
    return sorted(items, key=lambda item: item.start_time) if timed else items


def _time(text: str | None) -> str | None:
    return times.normalise(text) if text else None


def _table(metadata: Any) -> dict[str, Any]:
    return metadata if isinstance(metadata, dict) else {} if metadata is None else {"value": metadata}
