"""Any recording as a `SessionTrace`, and back without loss.

The document is a fixture, rearranged. Messages, arguments and results stand where Prompty expects them.
Every other field goes under a key `relive`, in the document and in the payload that starts a turn or call.
"""

from typing import Any

from relive.formats import fixture
from relive.formats.prompty.fields import NO_TIME, PARTS, USAGE_NAMES, records, table, text
from relive.model.errors import FormatError
from relive.model.recording import GENERATION, TOOL, Observation, Recording, Turn, total_usage
from relive.values.tagged import to_json

_KEY = "relive"
_STARTS = ("llm_start", "tool_execution_start", "status")

_Step = tuple[str, str | None, dict[str, Any]]
"""An event's type, time and payload."""


def write(recording: Recording) -> dict[str, Any]:
    rest = fixture.to_document(recording)
    turns = [_turn_trace(*pair) for pair in zip(recording.traces, rest.pop("turns"), strict=True)]
    document: dict[str, Any] = {"version": "1", "runtime": "python", "sessionId": recording.session_id}
    document |= {"events": _session_events(recording), "turns": turns}
    document |= {part: list(map(_record, getattr(recording, part))) for part in PARTS if part in rest}
    document["summary"] = _record(recording.summary)
    if "redaction" in rest:
        document["redaction"] = rest["redaction"]
    return {**document, _KEY: {key: value for key, value in rest.items() if key not in document}}


def _record(record: dict[str, Any]) -> dict[str, Any]:
    # The schema wants text to stay text, whatever it holds.
    return {key: value if type(value) is str else to_json(value) for key, value in record.items()}


def _session_events(recording: Recording) -> list[dict[str, Any]]:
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
    steps: list[_Step] = [("turn_start", turn.start_time, {"inputs": inputs, _KEY: fields})]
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
        return [("llm_start", start, {**model, _KEY: fields}), ("llm_complete", end, _usage([observation]))]
    if observation.type != TOOL:
        return [("status", start, {"message": fields.get("name", ""), _KEY: fields})]
    call = {"toolCallId": observation.call_id or observation.id, "toolName": observation.name}
    request = {**call, "arguments": fields.pop("input")} if "input" in fields else call
    steps: list[_Step] = [("tool_execution_start", start, {**request, _KEY: fields})]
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


def is_own(document: dict[str, Any]) -> bool:
    """Relive wrote it, and no other program has added a turn or call since."""
    return "formatVersion" in table(document.get(_KEY)) and all(
        isinstance(table(event.get("payload")).get(_KEY), dict)
        for trace in records(document, "turns")
        for event in records(trace, "events")
        if event.get("type") in ("turn_start", *_STARTS)
    )


def read(document: dict[str, Any]) -> Recording:
    shared = {key: document[key] for key in ("sessionId", *PARTS, "summary", "redaction") if key in document}
    turns = [_turn_fields(trace) for trace in records(document, "turns")]
    return fixture.import_document({**document[_KEY], **shared, "turns": turns})


def _turn_fields(trace: dict[str, Any]) -> dict[str, Any]:
    turn: dict[str, Any] = {}
    observations: list[dict[str, Any]] = []
    for event in records(trace, "events"):
        kind, payload = text(event.get("type")), table(event.get("payload"))
        if kind == "turn_start":
            turn |= {"input": table(payload.get("inputs")).get("input"), **payload[_KEY]}
        elif kind == "turn_end":
            turn["output"] = payload.get("response")
        elif kind in _STARTS:
            observations.append({"input": payload.get("arguments"), **payload[_KEY]})
        elif kind == "tool_execution_complete":
            if not observations:
                raise FormatError("a tool's result comes before its call; export the session again")
            observations[-1].setdefault("output", payload.get("result"))
    return {**turn, "observations": observations}
