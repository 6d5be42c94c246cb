"""How a call differs from recorded ones: the nearest of them, and changes of arguments."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from typing import Any

from relive.data.calls import Call, RecordedCall
from relive.redaction.bindings import Bindings
from relive.redaction.placeholders import PREFIX
from relive.values.diff import ABSENT, Difference, differences
from relive.values.keys import same

# Ranking is for explanations and `reuse`, so a huge recording gets a good candidate and not the best.
_MOST_CANDIDATES = 500
_RANDOM = re.compile(r"(?i)([a-z]+[_-])?([0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|[0-9a-f]{16,})")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.*)|(1\d{9})(\d{3}){0,3}(\.\d+)?")
_CLOCK_SLACK_SECONDS = 300


def changes(recorded: RecordedCall, call: Call) -> list[Difference]:
    given = call.fields or {}
    defaults = {name: value for name, value in (call.defaults or {}).items() if name in given}
    found = list(differences({**defaults, **recorded.fields}, given))
    # A secret differs from its placeholder by design; that is news only if nothing else differs.
    return [each for each in found if not is_unmasked(each, call)] or found


def is_unmasked(difference: Difference, call: Call) -> bool:
    """The new value may be the one that the old hides."""
    old = difference.old
    return isinstance(old, str) and PREFIX in old and Bindings().bind(old, difference.new, call.shown)


def nearest(call: Call, candidates: Sequence[RecordedCall]) -> RecordedCall | None:
    """The candidate with the most similar arguments; the first of equals."""
    if call.miss and call.miss.nearest and call.miss.nearest in candidates:
        return call.miss.nearest
    if len(candidates) > _MOST_CANDIDATES:
        given = call.fields or {}
        candidates = sorted(
            candidates, key=lambda each: sum(each.fields.get(name) != given[name] for name in given)
        )[:_MOST_CANDIDATES]
    return min(candidates, key=lambda each: _total_distance(changes(each, call)), default=None)


def _total_distance(found: list[Difference]) -> float:
    """A value that only moved to another name is nearer than one that was replaced as well."""
    return sum(map(_distance, found)) - len(renamed_arguments(found))


def _distance(difference: Difference) -> float:
    old, new = difference.old, difference.new
    if isinstance(old, str) and isinstance(new, str):
        return 2 - SequenceMatcher(None, old[:80], new[:80]).ratio()
    if type(old) in (int, float) and type(new) in (int, float) and abs(old) < 1e300 > abs(new):
        return float(1 + abs(old - new) / (abs(old) + abs(new)))
    return 0.9 if difference.is_name else 2


def looks_generated(difference: Difference) -> bool:
    """Both values look like a new UUID, token or clock reading."""
    texts = _short_text(difference.old), _short_text(difference.new)
    return any(all(map(shape.fullmatch, texts)) for shape in (_RANDOM, _MOMENT))


def is_fresh(difference: Difference, call: Call) -> bool:
    """It looks generated and, if it is a time, is that of the call. Any other time is one that was chosen."""
    is_time = _MOMENT.fullmatch(_short_text(difference.new))
    return looks_generated(difference) and (not is_time or is_time_near(difference.new, call.start_nanos))


def is_time_near(value: Any, nanos: int) -> bool:
    """Whether it is a clock's reading, from about that moment."""
    if not (moment := _MOMENT.fullmatch(_short_text(value))):
        return False
    try:
        local = datetime.fromisoformat(moment[1]) if moment[1] else datetime.fromtimestamp(int(moment[2]))
    except ValueError:
        return False
    readings = local.timestamp(), local.replace(tzinfo=local.tzinfo or UTC).timestamp()
    return any(abs(each - nanos / 1e9) < _CLOCK_SLACK_SECONDS for each in readings)


def _short_text(value: Any) -> str:
    too_long = isinstance(value, int) and value.bit_length() > 64
    return "" if too_long or value is ABSENT or isinstance(value, dict | list) else str(value)[:80]


def renamed_arguments(found: Sequence[Difference]) -> dict[str, str]:
    """Old to new names, where an argument went and another came with its value."""
    came = [each for each in found if each.old is ABSENT and len(each.path) == 1]
    renames = {}
    for went in (each for each in found if each.new is ABSENT and len(each.path) == 1):
        twins = [each for each in came if same(each.new, went.old)]
        if twins:
            twin = max(twins, key=lambda each: likeness(str(each.path[0]), str(went.path[0])))
            came = [each for each in came if each is not twin]
            renames[str(went.path[0])] = str(twin.path[0])
    return renames


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
