"""Any recording as a `SessionTrace`.

The document is a fixture, rearranged. Messages, arguments and results stand where Prompty expects them.
Every other field goes under a key `relive`, in the document and in the payload that starts a turn or call.
"""

from typing import Any

from msgspec import structs

from relive.data.recording import GENERATION, TOOL, Observation, RecordingData, Turn, total_usage
from relive.formats import fixture_writer
from relive.formats.prompty_events.fields import NO_TIME, OWN_KEY, PARTS, USAGE_NAMES
from relive.formats.prompty_events.turns import read_turn
from relive.values.decoding import label
from relive.values.plain import fresh
from relive.values.tagged import to_json

_Step = tuple[str, str | None, dict[str, Any]]
"""An event's type, time and payload."""


def to_prompty(recording: RecordingData) -> dict[str, Any]:
    """The session as a `SessionTrace`, with credentials masked."""
    from relive.redaction.redactor import redact_recording

    return to_document(redact_recording(recording))


def to_document(recording: RecordingData) -> dict[str, Any]:
    """The document that the recording was read from, unless its turns have changed since. Not redacted."""
    if "prompty" not in recording.extras or not _is_as_read(recording):
        return _rearranged(recording)
    document = {"version": "1", **recording.extras["prompty"]}
    if label(document.get("sessionId")) not in (None, recording.session_id):
        document["sessionId"] = recording.session_id
    document.setdefault("events", [])
    held = {
        **{part: getattr(recording, part) for part in PARTS},
        "turns": [turn.extras["prompty"] for turn in recording.traces],
        "summary": recording.source_summary,
        "redaction": recording.redaction,
    }
    copy: dict[str, Any] = fresh(document | {key: value for key, value in held.items() if value})
    return copy


def _is_as_read(recording: RecordingData) -> bool:
    # By their text, in which NaN equals itself and 1 differs from true.
    return all(
        "prompty" in turn.extras and _spelled(read_turn(turn.extras["prompty"], index)[0]) == _spelled(turn)
        for index, turn in enumerate(recording.traces)
    )


def _spelled(turn: Turn) -> str:
    # A struct's own repr leaves a default out only if it is the same object, which a stored copy's is not.
    return repr(
        [structs.astuple(part) for part in (structs.replace(turn, observations=[]), *turn.observations)]
    )


def _rearranged(recording: RecordingData) -> dict[str, Any]:
    rest = fixture_writer.to_document(recording)
    turns = [_turn_trace(*pair) for pair in zip(recording.traces, rest.pop("turns"), strict=True)]
    document: dict[str, Any] = {"version": "1", "runtime": "python", "sessionId": recording.session_id}
    document |= {"events": _session_events(recording), "turns": turns}
    document |= {part: list(map(_record, getattr(recording, part))) for part in PARTS if part in rest}
    document["summary"] = _record(recording.summary)
    if "redaction" in rest:
        document["redaction"] = rest["redaction"]
    return {**document, OWN_KEY: {key: value for key, value in rest.items() if key not in document}}


def _record(record: dict[str, Any]) -> dict[str, Any]:
    # The schema wants text to stay text, whatever it holds.
    return {key: value if type(value) is str else to_json(value) for key, value in record.items()}


def _session_events(recording: RecordingData) -> list[dict[str, Any]]:
    turns, named = recording.traces, {"sessionId": recording.session_id}
    steps: list[_Step] = [("session_start", turns[0].start_time if turns else None, named)]
    steps += [
        (
            "checkpoint_created",
            checkpoint.get("createdAt"),
            {"checkpointId": checkpoint.get("id"), "checkpointNumber": checkpoint.get("checkpointNumber")},
        )
        for checkpoint in recording.checkpoints
    ]
    status = recording.summary.get("status")
    steps.append(("session_end", turns[-1].end_time if turns else None, {**named, "status": status}))
    return _events(steps, "session", named)


def _events(steps: list[_Step], prefix: str, owner: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {
            "id": f"{prefix}-event-{number}",
            "type": kind,
            "timestamp": moment or NO_TIME,
            **owner,
            "payload": payload,
        }
        for number, (kind, moment, payload) in enumerate(steps, 1)
    ]


def _turn_trace(turn: Turn, fields: dict[str, Any]) -> dict[str, Any]:
    if type(turn.input) is str:
        inputs = {"input": fields.pop("input")}
    else:
        inputs = to_json(turn.input if type(turn.input) is dict else {"input": turn.input})
        fields.setdefault("input", None)
    observations, response = fields.pop("observations", ()), fields.pop("output", None)
    steps: list[_Step] = [("turn_start", turn.start_time, {"inputs": inputs, OWN_KEY: fields})]
    for observation, its_fields in zip(turn.observations, observations, strict=True):
        steps += _steps(observation, its_fields)
    outcome = {"status": "error" if turn.error else "success", "iterations": len(turn.generations)}
    steps.append(("turn_end", turn.end_time, {**outcome, "response": response}))
    counts = {"llmCalls": len(turn.generations), "toolCalls": len(turn.tool_calls)}
    return {
        "version": "1",
        "events": _events(steps, turn.id, {"turnId": turn.id}),
        "summary": {"turnId": turn.id, **outcome, **counts, **_usage(turn.generations)},
    }


def _steps(observation: Observation, fields: dict[str, Any]) -> list[_Step]:
    start, end = observation.start_time, observation.end_time
    if observation.type == GENERATION:
        model = {"modelId": fields["model"]} if observation.model else {}
        return [
            ("llm_start", start, {**model, OWN_KEY: fields}),
            ("llm_complete", end, _usage([observation])),
        ]
    if observation.type != TOOL:
        return [("status", start, {"message": fields.get("name", ""), OWN_KEY: fields})]
    call = {"toolCallId": observation.call_id or observation.id, "toolName": observation.name}
    request = {**call, "arguments": fields.pop("input")} if "input" in fields else call
    steps: list[_Step] = [("tool_execution_start", start, {**request, OWN_KEY: fields})]
    if observation.captured:
        result = {**call, "success": observation.error is None, "result": fields.pop("output", None)}
        if observation.error is not None and observation.output is None:
            result |= {"errorKind": "exception", "result": {"message": fields["error"]}}
            fields["output"] = None
        steps += [("tool_execution_complete", end, result), ("tool_result", end, dict(result))]
    return steps


def _usage(generations: list[Observation]) -> dict[str, Any]:
    totals = total_usage(generations)
    return {"usage": {USAGE_NAMES[name]: count for name, count in totals.items()}} if totals else {}
