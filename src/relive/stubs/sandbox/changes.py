"""How two answers or two states differ, down to single words, whatever order their rows are in.

Every place is named as it is in the first value. So the places where two plays of a sandbox differ can be
left out when a third value is compared with the first.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import Any

from msgspec import Struct

from relive.values.decoding import opened
from relive.values.diff import ABSENT
from relive.values.keys import same, value_key
from relive.values.paths import Path

WORD = re.compile(r"\[REDACTED-\w+-\d+\]|\d{4}-\d\d-\d\d \d\d:[\d:.+-]*\d|\w(?:[\w.:@+-]*\w)?")
_PIECE = re.compile(rf"{WORD.pattern}|\S")
_KEY = "(key)"
# A row's partner shares one of its rarest values, so only a few rows need a closer look.
_RAREST_VALUES = 3
_MOST_CANDIDATES = 30


class ValueChange(Struct):
    path: Path
    old: Any
    new: Any
    word: int | str | None = None
    """Which word of a text changed, or that the key itself did. None for a whole value."""

    @property
    def place(self) -> Hashable:
        return self.path, self.word

    @property
    def is_structural(self) -> bool:
        """Something came, went or became another kind of value, which no new id or clock explains."""
        kinds = {float if type(side) is int else type(side) for side in (self.old, self.new)}
        return len(kinds) > 1


def changes_between(old: Any, new: Any, path: Path = ()) -> Iterator[ValueChange]:
    old, new = opened(old), opened(new)
    if same(old, new):
        return
    if type(old) is dict and type(new) is dict:
        yield from _in_table(old, new, path)
    elif type(old) in (list, tuple) and type(new) in (list, tuple):
        yield from _in_list(old, new, path)
    elif type(old) in (set, frozenset) and type(new) in (set, frozenset):
        yield from _in_list(sorted(old, key=repr), sorted(new, key=repr), path)
    elif type(old) is str and type(new) is str:
        yield from _in_text(old, new, path)
    else:
        yield ValueChange(path, old, new)


def _in_text(old: str, new: str, path: Path) -> Iterator[ValueChange]:
    before, after = _PIECE.findall(old), _PIECE.findall(new)
    if len(before) != len(after) or len(before) == 1:
        yield ValueChange(path, old, new)
    else:
        pairs = enumerate(zip(before, after, strict=True))
        yield from (ValueChange(path, one, other, at) for at, (one, other) in pairs if one != other)


def _in_table(old: dict[Any, Any], new: dict[Any, Any], path: Path) -> Iterator[ValueChange]:
    for key in old:
        if key in new:
            yield from changes_between(old[key], new[key], (*path, key))
    # A record may be kept under its generated id.
    gone, came = (
        {key: one[key] for key in one if key not in other} for one, other in ((old, new), (new, old))
    )
    for key, other in _partners(gone, came):
        if key is not ABSENT and other is not ABSENT:
            yield ValueChange((*path, key), key, other, _KEY)
        place = (*path, other if key is ABSENT else key)
        yield from changes_between(gone.get(key, ABSENT), came.get(other, ABSENT), place)


def _in_list(old: Any, new: Any, path: Path) -> Iterator[ValueChange]:
    is_row = type(old) is tuple or (bool(path) and type(path[-1]) is int)
    if all(type(item) in (dict, list, tuple) for item in (*old, *new)):
        pairs = _partners(dict(enumerate(old)), dict(enumerate(new)))
    elif is_row and len(old) == len(new):
        pairs = zip(range(len(old)), range(len(new)), strict=True)
    else:
        blocks = SequenceMatcher(None, [*map(value_key, old)], [*map(value_key, new)]).get_opcodes()
        gone = [at for kind, start, stop, _, _ in blocks if kind != "equal" for at in range(start, stop)]
        came = [at for kind, _, _, start, stop in blocks if kind != "equal" for at in range(start, stop)]
        if {value_key(old[at]) for at in gone} & {value_key(new[at]) for at in came}:
            yield ValueChange(path, old, new)
            return
        pairs = zip_longest(gone, came, fillvalue=ABSENT)
    for at, other in pairs:
        one, partner = ABSENT if at is ABSENT else old[at], ABSENT if other is ABSENT else new[other]
        yield from changes_between(one, partner, (*path, other if at is ABSENT else at))


def _partners(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """The keys of rows that differ, each with that of the row most like it. ABSENT is a missing partner."""
    equal: dict[Hashable, list[Any]] = defaultdict(list)
    for key in reversed(new):
        equal[value_key(new[key])].append(key)
    unequal = []
    for key, row in old.items():
        if twins := equal[value_key(row)]:
            yield key, twins.pop()
        else:
            unequal.append(key)
    left = {key for keys in equal.values() for key in keys}
    cells = {key: _cells(row) for key, row in new.items() if key in left}
    holders: dict[Hashable, dict[Any, None]] = defaultdict(dict)
    for key, its_cells in cells.items():
        for cell in its_cells:
            holders[cell][key] = None
    ranked = []
    for key in unequal:
        own = _cells(old[key])
        rarest = sorted(filter(None, map(holders.get, own)), key=len)[:_RAREST_VALUES]
        likeness = (len(own & cells[other]) for keys in rarest for other in islice(keys, _MOST_CANDIDATES))
        ranked.append((max(likeness, default=0), key, own))
    # The surest pairs first, so that a row with no partner does not take another's.
    for _, key, own in sorted(ranked, key=lambda entry: -entry[0]):
        rarest = sorted(filter(None, map(holders.get, own)), key=len)[:_RAREST_VALUES]
        candidates = [other for keys in rarest for other in islice(keys, _MOST_CANDIDATES)]
        other = max(candidates or islice(cells, 1), key=lambda each: len(own & cells[each]), default=ABSENT)
        for cell in cells.pop(other, ()):
            del holders[cell][other]
        yield key, other
    yield from ((ABSENT, other) for other in cells)


def _cells(row: Any) -> set[Hashable]:
    fields = (
        row.items() if type(row) is dict else enumerate(row) if type(row) in (list, tuple) else [(0, row)]
    )
    return {(name, value_key(value)) for name, value in fields}
