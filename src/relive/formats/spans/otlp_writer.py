"""A recording as OTLP JSON: one trace for each turn, in the GenAI conventions."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from relive.data import times
from relive.data.hashing import hash_repr
from relive.data.history import History, Message
from relive.data.limits import MIB, LimitError
from relive.data.recording import GENERATION, TOOL, Observation, Turn
from relive.data.text import text_of
from relive.formats.recording import Recording
from relive.formats.spans.exact import EXACT, exact_text
from relive.formats.spans.requests import decoded_arguments
from relive.formats.spans.span import TRACE, Span
from relive.messages.envelopes import messages_in
from relive.messages.message import calls_in
from relive.values.decoding import json_text

_OPERATIONS = {TOOL: "execute_tool", GENERATION: "chat", "AGENT": "invoke_agent", TRACE: "invoke_agent"}
_SCOPE = {"name": "relive"}
# Each model call's span repeats the conversation so far, so the file grows as the square of its length.
_MOST_REPEATED = 64 * MIB


def write_json(recording: Recording) -> dict[str, Any]:
    """Strict JSON data, not redacted. Importing it gives the same turns and calls."""
    scope = {"scope": _SCOPE, "spans": list(_spans(recording))}
    return {"resourceSpans": [{"resource": _resource(recording), "scopeSpans": [scope]}]}


def write_text(recordings: Iterable[Recording], line_break: str) -> Iterator[str]:
    """The same as one JSON text for many sessions, a span at a time. `line_break` may be empty."""
    yield '{"resourceSpans":['
    for number, recording in enumerate(recordings):
        _check_size(recording)
        yield f'{"," if number else ""}{line_break}{{"resource":{json_text(_resource(recording))},'
        yield f'"scopeSpans":[{{"scope":{json_text(_SCOPE)},"spans":['
        for position, span in enumerate(_spans(recording)):
            yield f"{',' if position else ''}{line_break}{json_text(span)}"
        yield "]}]}"
    yield "]}\n"


def _check_size(recording: Recording) -> None:
    # For each table of messages, the size of its first 0, 1, 2, ... of them.
    sizes: dict[int, list[int]] = {}
    total = 0
    for generation in recording.generations():
        if isinstance(history := generation.stored_input, History):
            if id(history.table) not in sizes:
                sizes[id(history.table)] = [0, *accumulate(len(json_text(each)) for each in history.table)]
            ends = sizes[id(history.table)]
            total += sum(ends[stop] - ends[start] for start, stop in history.runs)
    if total > _MOST_REPEATED:
        raise LimitError(
            f"{recording.session_id}: in OTLP each model call repeats the conversation, which makes "
            f"{total // MIB:,} MiB of messages, and the limit is {_MOST_REPEATED // MIB}; "
            "convert it to relive or openai, which hold each message once"
        )


def _resource(recording: Recording) -> dict[str, Any]:
    values = {"service.name": "relive", "deployment.environment.name": recording.environment}
    return {"attributes": _pairs(values)}


def _spans(recording: Recording) -> Iterator[dict[str, Any]]:
    for number, turn in enumerate(recording.traces):
        yield from _turn(recording, number, turn)


def _turn(recording: Recording, number: int, turn: Turn) -> list[dict[str, Any]]:
    trace_id = _hex_id(32, turn.id, recording.session_id, number)
    root = Observation(
        turn.id,
        TRACE,
        turn.name or "",
        input=turn.input,
        output=turn.output,
        error=turn.error,
        start_time=turn.start_time,
        end_time=turn.end_time,
        metadata=turn.metadata,
    )
    root_id = _hex_id(16, "", trace_id)
    ids = [_hex_id(16, "", trace_id, position) for position in range(len(turn.observations))]
    by_own_id = {observation.id: wire for observation, wire in zip(turn.observations, ids, strict=True)}
    shared: dict[str, Any] = {"session_id": recording.session_id, "environment": recording.environment}
    spans = [_wire(Span(trace_id, root, position=number, trace_tags=turn.tags, **shared), root_id, None)]
    for position, observation in enumerate(turn.observations):
        tool = recording.tools.get(observation.name) if observation.type == TOOL else None
        span = Span(trace_id, observation, tool, position=position, **shared)
        spans.append(_wire(span, ids[position], by_own_id.get(observation.parent_id or "", root_id)))
    return spans


def _hex_id(digits: int, own: str, *place: object) -> str:
    if re.fullmatch(f"(?!0+$)[0-9a-f]{{{digits}}}", own):
        return own
    return hash_repr((own, *place), digits)


def _wire(span: Span, span_id: str, parent_id: str | None) -> dict[str, Any]:
    observation = span.observation
    start, end = observation.start_time, observation.end_time or observation.start_time
    attributes = {"session.id": span.session_id, **_conventions(observation), EXACT: exact_text(span)}
    return {
        "traceId": span.trace_id,
        "spanId": span_id,
        "parentSpanId": parent_id or "",
        "name": _utf8(observation.name or observation.type.lower()),
        "kind": 1,
        "startTimeUnixNano": str(max(times.to_nanos(start), 0) if start else 0),
        "endTimeUnixNano": str(max(times.to_nanos(end), 0) if end else 0),
        "attributes": _pairs(attributes),
        "status": {} if observation.error is None else {"code": 2, "message": _utf8(observation.error)},
    }


def _conventions(observation: Observation) -> dict[str, Any]:
    """What other tools read."""
    attributes: dict[str, Any] = {"gen_ai.operation.name": _OPERATIONS.get(observation.type)}
    sent, received = observation.input, observation.output
    keys = ("input.value", "output.value")
    if observation.type == TOOL:
        keys = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
        attributes |= {"gen_ai.tool.name": observation.name, "gen_ai.tool.call.id": observation.call_id}
    elif observation.type == GENERATION:
        keys = ("gen_ai.input.messages", "gen_ai.output.messages")
        sent, received = ([*map(_with_parts, messages_in(value))] or None for value in (sent, received))
        attributes["gen_ai.request.model"] = observation.model
        for name in ("input", "output"):
            attributes[f"gen_ai.usage.{name}_tokens"] = (observation.usage or {}).get(name)
    payloads = zip(keys, (sent, received), strict=True)
    return attributes | {key: json_text(value) for key, value in payloads if value is not None}


def _with_parts(message: Message) -> dict[str, Any]:
    if message["role"] == "tool":
        part = {
            "type": "tool_call_response",
            "id": message.get("tool_call_id"),
            "response": message["content"],
        }
        return {"role": "tool", "parts": [part]}
    parts: list[dict[str, Any]] = [{"type": "text", "content": text}] if (text := text_of(message)) else []
    for call in calls_in(message):
        arguments = decoded_arguments(call.arguments)
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    return {"role": message["role"], "parts": parts}


def _pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "key": key,
            "value": {"intValue": str(value)} if type(value) is int else {"stringValue": _utf8(value)},
        }
        for key, value in attributes.items()
        if value is not None
    ]


def _utf8(value: Any) -> str:
    return str(value).encode(errors="replace").decode()
