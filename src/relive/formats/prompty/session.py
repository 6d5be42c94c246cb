"""A `SessionTrace` in and out. What the model has no field for is kept in `extras["prompty"]`."""

from typing import Any

from relive.data.errors import FormatError
from relive.formats.json_text import OWN_DEPTH
from relive.formats.prompty import own
from relive.formats.prompty_events.fields import PARTS, records, table
from relive.formats.prompty_events.turns import read_turn
from relive.formats.recording import Recording
from relive.values.decoding import label
from relive.values.plain import check_depth

_HELD = (*PARTS, "turns", "summary", "redaction")
_FIELDS = {*_HELD, "version", "runtime", "sessionId"}


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    keys = document.keys()
    if "promptyVersion" in keys or ("version" in keys and len(keys) > 1 and keys <= _FIELDS):
        return True
    return bool(keys & {"events", "turns"} and keys & {"version", "sessionId"}) and "messages" not in keys


def from_prompty(document: dict[str, Any]) -> Recording:
    if own.is_own(document):
        return own.read(document)
    check_depth(document, allowance=OWN_DEPTH)
    if "turns" not in document and any(
        each.get("type") == "turn_start" for each in records(document, "events")
    ):
        # A `TurnTrace` on its own.
        document = {"version": document.get("version", "1"), "events": [], "turns": [document]}
    for key in ("summary", "redaction"):
        if not isinstance(document.get(key) or {}, dict):
            raise FormatError(f"{key} is not an object; mend the SessionTrace")
    recording = Recording(
        _session_id(document),
        source_summary=document.get("summary") or None,
        redaction=document.get("redaction") or None,
        extras={"prompty": {key: value for key, value in document.items() if key not in _HELD or not value}},
    )
    for part in PARTS:
        setattr(recording, part, records(document, part))
    for index, trace in enumerate(records(document, "turns")):
        turn, warnings = read_turn(trace, index)
        recording.traces.append(turn)
        recording.warnings += [f"turn {index + 1}: {warning}" for warning in warnings]
    return recording


def _session_id(document: dict[str, Any]) -> str:
    holders = (document, table(document.get("summary")), *records(document, "events"))
    return next(filter(None, (label(holder.get("sessionId")) for holder in holders)), "")
