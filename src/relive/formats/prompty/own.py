"""Reading back, without loss, a `SessionTrace` that Relive wrote."""

from typing import Any

from relive.data.errors import FormatError
from relive.formats.http_model_calls import import_document
from relive.formats.prompty_events.fields import OWN_KEY, PARTS, records, table
from relive.formats.recording import Recording
from relive.values.decoding import label

_STARTS = ("llm_start", "tool_execution_start", "status")


def is_own(document: dict[str, Any]) -> bool:
    """Relive wrote it, and no other program has added a turn or call since."""
    return "formatVersion" in table(document.get(OWN_KEY)) and all(
        isinstance(table(event.get("payload")).get(OWN_KEY), dict)
        for trace in records(document, "turns")
        for event in records(trace, "events")
        if event.get("type") in ("turn_start", *_STARTS)
    )


def read(document: dict[str, Any]) -> Recording:
    shared = {key: document[key] for key in ("sessionId", *PARTS, "summary", "redaction") if key in document}
    turns = [_turn_fields(trace) for trace in records(document, "turns")]
    return import_document({**document[OWN_KEY], **shared, "turns": turns})


def _turn_fields(trace: dict[str, Any]) -> dict[str, Any]:
    turn: dict[str, Any] = {}
    observations: list[dict[str, Any]] = []
    for event in records(trace, "events"):
        kind, payload = label(event.get("type")), table(event.get("payload"))
        if kind == "turn_start":
            turn |= {"input": table(payload.get("inputs")).get("input"), **payload[OWN_KEY]}
        elif kind == "turn_end":
            turn["output"] = payload.get("response")
        elif kind in _STARTS:
            observations.append({"input": payload.get("arguments"), **payload[OWN_KEY]})
        elif kind == "tool_execution_complete":
            if not observations:
                raise FormatError("a tool's result comes before its call; export the session again")
            observations[-1].setdefault("output", payload.get("result"))
    return {**turn, "observations": observations}
