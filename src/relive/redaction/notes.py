"""The list of what was masked, as Prompty's `RedactionMetadata`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from relive.data.recording import RecordingData
from relive.redaction.kept_fields import is_keep_entry
from relive.redaction.personal_data import KINDS
from relive.redaction.placeholders import PLACEHOLDER
from relive.redaction.secret_places import Place

MOST_FIELDS = 200
_POLICY = "relive: "
_KEPT = "kept on request"
_ANY_DEPTH = "$.."
_REASON = r"(secret|email|phone|card|custom)(?: #\d+|: (\d{1,9}) more)"


def describe(
    earlier: dict[str, Any] | None, masked: Iterable[tuple[Place, str]], kinds: Iterable[str]
) -> dict[str, Any]:
    """`earlier`, extended by the places of new placeholders. Past the limit, values are only counted."""
    earlier = earlier or {}
    fields = _fields(earlier)
    listed: set[tuple[str, str]] = set()
    unlisted: set[str] = set()
    for place, mask in masked:
        reason = PLACEHOLDER.sub(r"\1 #\2", mask)
        if len(fields) >= MOST_FIELDS:
            unlisted.add(reason)
        elif (entry := (_path(place), reason)) not in listed:
            listed.add(entry)
            fields.append({"path": entry[0], "mode": "redacted", "reason": reason})
    more = Counter(reason.split()[0] for reason in unlisted - {reason for _, reason in listed})
    fields += [{"path": "$", "mode": "redacted", "reason": f"{k}: {more[k]} more"} for k in sorted(more)]
    theirs, _, ours = str(earlier.get("policy") or "").partition(_POLICY)
    names = ", ".join(dict.fromkeys(filter(None, [*ours.split(", "), *kinds])))
    policy = "; ".join(filter(None, [theirs.removesuffix("; "), _POLICY + names]))
    return {**earlier, "sanitized": True, "fields": fields, "policy": policy}


def kept_fields(metadata: dict[str, Any] | None) -> list[str]:
    """The fields that a recording was made to keep, which later masking must leave alone too."""
    return [
        str(field.get("path")).removeprefix(_ANY_DEPTH)
        for field in _fields(metadata or {})
        if isinstance(field, dict) and field.get("reason") == _KEPT
    ]


def with_kept_fields(earlier: dict[str, Any] | None, names: Iterable[str]) -> dict[str, Any] | None:
    listed = kept_fields(earlier)
    new = [name for name in dict.fromkeys(names) if name not in listed]
    if not new:
        return earlier
    fields = [{"path": _ANY_DEPTH + name, "mode": "none", "reason": _KEPT} for name in new]
    return {"sanitized": True, **(earlier or {}), "fields": [*_fields(earlier or {}), *fields]}


def masked_counts(recording: RecordingData) -> dict[str, int]:
    """How many different values of each kind Relive masked in a recording."""
    counts: Counter[str] = Counter()
    seen = set()
    for field in _fields(recording.redaction or {}):
        found = re.fullmatch(_REASON, str(field.get("reason"))) if isinstance(field, dict) else None
        if found and (found[2] or found[0] not in seen):
            seen.add(found[0])
            counts[found[1]] += int(found[2] or 1)
    return dict(counts)


def effective_redact(redact: Iterable[str], recording: RecordingData) -> list[str]:
    """A case's `redact`, with the kinds that its recording was masked for.

    A replay brings the same kinds of values back unmasked. A pattern is not stored, so it cannot be added.
    """
    asked = str((recording.redaction or {}).get("policy")).partition(_POLICY)[2].split(", ")
    kinds = [kind for kind in (*asked, *masked_counts(recording)) if kind in KINDS]
    return list(dict.fromkeys([*redact, *kinds]))


def lacks_pattern(redact: Iterable[str], recording: RecordingData) -> bool:
    """Whether a recording was masked with a regular expression, and a case's `redact` has none."""
    return "custom" in masked_counts(recording) and all(e in KINDS or is_keep_entry(e) for e in redact)


def _fields(metadata: dict[str, Any]) -> list[Any]:
    fields = metadata.get("fields")
    return list(fields) if isinstance(fields, list) else []


def _path(place: Place) -> str:
    path = ""
    while place:
        place, step = place
        is_name = isinstance(step, str) and re.fullmatch(r"[\w.-]{1,60}", step)
        path = (f"[{step}]" if type(step) is int else f".{step}" if is_name else ".*") + path
    return "$" + path if len(path) <= 300 else "$..*"
