"""Gateway sessions: the reply of `GET /sessions/{id}`, and the fixtures that its SDK writes."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from relive.data import times
from relive.data.errors import FormatError
from relive.data.recording import GENERATION, TOOL, Observation, Turn
from relive.formats.json_text import OWN_DEPTH
from relive.formats.recording import Recording
from relive.formats.spans.assemble import share_histories, turn_of
from relive.formats.spans.span import TRACE, Span
from relive.formats.spans.status import UNEXPLAINED
from relive.formats.spans.tools import unwrap_call
from relive.messages.envelopes import to_messages, to_reply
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
        turns = [_turn(trace, number) for number, trace in enumerate(session.traces)]
    except (msgspec.ValidationError, UnicodeError) as error:
        raise FormatError(f"not a valid Gateway session ({error}); export it again") from None
    recording.traces = sorted(turns, key=lambda turn: turn.start_time or "~")
    share_histories(recording)
    recording.warnings = [
        f"turn {number}: {gap}" for number, turn in enumerate(recording.traces, 1) for gap in _gaps(turn)
    ]
    return recording


def _gaps(turn: Turn) -> Iterator[str]:
    if turn.input is None:
        yield "no user message was found; give the case a prompt"
    for observation in turn.observations:
        if not re.fullmatch("[A-Z_]+", observation.type):
            yield f"{observation.name} has the type {observation.type!r}, which is no tool call; mend it"
        elif observation.type == TOOL and (observation.input is None or not observation.captured):
            lack = "arguments" if observation.input is None else "output"
            yield f"{observation.name} has no {lack}; its stub is a miss"


def _turn(trace: _Trace, number: int) -> Turn:
    trace_id = str(trace.id or f"turn-{number}")
    observations = [
        _observation({_CAMEL.get(key, key): value for key, value in fields.items()}, position)
        for position, fields in enumerate(trace.observations or ())
    ]
    whole = Observation(trace_id, TRACE, trace.name or "", start_time=_time(trace.timestamp))
    turn = turn_of(Span(trace_id, observation) for observation in (whole, *observations))
    turn.start_time = whole.start_time or turn.start_time
    turn.tags, turn.metadata = trace.tags or [], _table(trace.metadata)
    # The observations speak only where the trace itself is silent.
    turn.input = turn.input if trace.input is None else trace.input
    turn.output = turn.output if trace.output is None else trace.output
    return turn


def _observation(fields: dict[str, Any], position: int) -> Observation:
    given = msgspec.convert(fields, _Observation)
    observation = Observation(
        str(given.id or f"observation-{position}"),
        given.type or "SPAN",
        given.name or "",
        str(given.parent_observation_id) if given.parent_observation_id else None,
        level=given.level or "DEFAULT",
        input=given.input,
        output=given.output,
        model=given.model,
        usage=given.usage,
        start_time=_time(given.start_time),
        end_time=_time(given.end_time),
        metadata=_table(given.metadata),
    )
    if observation.level == "ERROR":
        observation.error = given.status_message or UNEXPLAINED
    if observation.type == TOOL:
        observation.captured = given.output is not None or observation.error is not None
        unwrap_call(observation)
    elif observation.type == GENERATION:
        observation.input = to_messages(given.input) or given.input
        said = (
            {"role": "assistant", "content": given.output} if isinstance(given.output, str) else given.output
        )
        observation.output = to_reply(said) or said
    return observation


def _time(text: str | None) -> str | None:
    return times.normalise(text) if text else None


def _table(metadata: Any) -> dict[str, Any]:
    return metadata if isinstance(metadata, dict) else {} if metadata is None else {"value": metadata}
