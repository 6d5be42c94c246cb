"""A `SessionTrace` in and out. What the model has no field for is kept in `extras["prompty"]`."""

from typing import Any

from msgspec import structs

from relive.formats.json_text import OWN_DEPTH
from relive.formats.prompty import own
from relive.formats.prompty.fields import PARTS, records, table, text
from relive.formats.prompty.turns import read_turn
from relive.model.errors import FormatError
from relive.model.recording import Recording, Turn
from relive.values.plain import check_depth, fresh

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
    return next(filter(None, (text(holder.get("sessionId")) for holder in holders)), "")


def to_prompty(recording: Recording) -> dict[str, Any]:
    """The session as a `SessionTrace`, with credentials masked."""
    from relive.values.redaction import redact_recording

    return to_document(redact_recording(recording))


def to_document(recording: Recording) -> dict[str, Any]:
    """The document that the recording was read from, unless its turns have changed since. Not redacted."""
    if "prompty" not in recording.extras or not _is_as_read(recording):
        return own.write(recording)
    document = {"version": "1", **recording.extras["prompty"]}
    if text(document.get("sessionId")) not in (None, recording.session_id):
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


def _is_as_read(recording: Recording) -> bool:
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
