"""How two answers or two states differ, whatever order their rows are in.

Every place is named as it is in the first value, so that it can be compared with a second and a third.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec import Struct

from relive.stubs.sandbox.words import HOLDERS, all_words, changed_words, placed_words, words_of
from relive.values.decoding import opened
from relive.values.diff import ABSENT, Difference, Parts, differences, in_place
from relive.values.keys import same, value_key
from relive.values.paths import Path, leaves, spell

# A row's partner shares one of its rarest values, so only a few rows need a closer look.
_RAREST_VALUES = 3
_MOST_CANDIDATES = 30

Rows = dict[Any, Any]
Pairs = Iterable[tuple[str, str]]
"""Words of one value, each with its counterpart in another."""


class Key(Struct, frozen=True):
    """The step to a table's key itself, since a record may be kept under its generated id."""

    key: Any

    def __str__(self) -> str:
        return str(self.key)


def column(path: Path, ids: Container[str] = ()) -> str:
    """The path with no positions, and `*` for keys that are ids, so that it reads the same in every case."""
    keys = (step for step in path if type(step) is not int)
    steps = ("*" if str(key) in ids or any(map(str.isdigit, str(key))) else key for key in keys)
    return spell(tuple(steps)) or "the whole value"


def changes_between(old: Any, new: Any, known: Pairs = ()) -> list[Difference]:
    """Rows that differ only in generated values are told apart by what those are linked to.

    So each round learns counterparts from the rows with a sure partner, or else from one table of twins.
    """
    old, new = opened(old), opened(new)
    if same(old, new):
        return []
    pairing = _Pairing(old, new, known)
    while True:
        pairing.tied.clear()
        found = list(differences(old, new, parts=pairing.parts))
        if not pairing.tied or _is_one_to_one(found, known):
            return found
        if not any(map(pairing.learn, pairing.surest_first(found))):
            return found


def _is_one_to_one(found: list[Difference], known: Pairs) -> bool:
    pairs = {*known, *(pair for change in found for pair in changed_words(change.old, change.new))}
    return len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})


class _Pairing:
    def __init__(self, old: Any, new: Any, known: Pairs) -> None:
        self.tied: dict[Path, int] = {}
        """The rows that had several partners to choose from, and how many."""
        self._values = old, new
        self._learned: set[Hashable] = set()
        self._counterparts: dict[str, set[str]] = defaultdict(set)
        for word, counterpart in known:
            self._counterparts[word].add(counterpart)

    def surest_first(self, changes: list[Difference]) -> list[list[Difference]]:
        """The changes of rows with a sure partner, and then those of each table with tied rows."""
        groups: dict[str, list[Difference]] = defaultdict(list)
        choices: Counter[str] = Counter()
        for change in changes:
            rows = (change.path[: depth + 1] for depth in range(len(change.path)))
            row = next((each for each in rows if each in self.tied), ())
            table = column(row[:-1]) if row else ""
            groups[table].append(change)
            choices[table] = max(choices[table], self.tied.get(row, 0))
        return [groups[table] for table in sorted(groups, key=choices.__getitem__)]

    def learn(self, changes: list[Difference]) -> bool:
        before = len(self._learned)
        for change in changes:
            for word, counterpart in changed_words(change.old, change.new):
                if (place := (column(change.path), word)) not in self._learned:
                    self._learned.add(place)
                    self._counterparts[word].add(counterpart)
        return len(self._learned) > before

    def parts(self, old: Any, new: Any, path: Path) -> Parts:
        old, new = opened(old), opened(new)
        if same(old, new):
            return []
        if type(old) is dict and type(new) is dict:
            return list(self._fields(old, new, path))
        if type(old) in (set, frozenset) and type(new) in (set, frozenset):
            old, new = sorted(old, key=repr), sorted(new, key=repr)
        elif not isinstance(old, list | tuple) or not isinstance(new, list | tuple):
            return [] if type(old) is type(new) is str and not changed_words(old, new) else None
        elif len(old) == len(new) and not all(isinstance(item, HOLDERS) for item in (*old, *new)):
            return list(zip(range(len(old)), old, new, strict=True))
        olds, news = dict(enumerate(old)), dict(enumerate(new))
        return [
            (other if at is ABSENT else at, olds.get(at, ABSENT), news.get(other, ABSENT))
            for at, other in self._partners(olds, news, path)
        ]

    def _fields(self, old: Rows, new: Rows, path: Path) -> Iterator[tuple[Any, Any, Any]]:
        gone, came = {}, {}
        for key, one, other in in_place(old, new, path) or ():
            if other is ABSENT:
                gone[key] = key, one
            elif one is ABSENT:
                came[key] = key, other
            else:
                yield key, one, other
        for key, other in self._partners(gone, came, path):
            if key is not ABSENT and other is not ABSENT:
                yield Key(key), key, other
            yield other if key is ABSENT else key, old.get(key, ABSENT), new.get(other, ABSENT)

    def _partners(self, old: Rows, new: Rows, path: Path) -> Iterator[tuple[Any, Any]]:
        """The keys of rows that differ, each with that of the row most like it, or with ABSENT."""
        old, new = _without_equal_rows(old, new)
        cells = {key: set(placed_words(row)) for key, row in new.items()}
        holders: dict[Hashable, dict[Any, None]] = defaultdict(dict)
        for key, its_cells in cells.items():
            for cell in its_cells:
                holders[cell][key] = None

        def likest(own: set[Any]) -> tuple[int, list[Any]]:
            rarest: list[Any] = sorted(filter(None, map(holders.get, own)), key=len)[:_RAREST_VALUES]
            candidates = (key for keys in rarest or [cells.keys()] for key in islice(keys, _MOST_CANDIDATES))
            likeness = {key: len(own & cells[key]) for key in candidates}
            most = max(likeness.values(), default=0)
            return most, [key for key in likeness if likeness[key] == most]

        ranked = []
        for key, row in old.items():
            likeness, best = likest(own := self._cells(row))
            ranked.append((-likeness, len(best), key, own))
            if len(best) > 1:
                self.tied[*path, key] = self.tied[*path, Key(key)] = len(best)
        # The surest pairs first, so that a row with no partner does not take another's.
        for _, _, key, own in sorted(ranked, key=lambda entry: entry[:2]):
            best = likest(own)[1] or [ABSENT]
            if len(best) > 1:
                links = self._links(old[key], 0)
                best.sort(key=lambda each: (self._links(new[each], 1) != links, each != key))
            for cell in cells.pop(best[0], ()):
                del holders[cell][best[0]]
            yield key, best[0]
        yield from ((ABSENT, other) for other in cells)

    def _cells(self, row: Any) -> set[Any]:
        return {
            (step, at, each)
            for step, at, word in placed_words(row)
            for each in (word, *self._counterparts.get(word, ()))
        }

    def _links(self, row: Any, side: int) -> list[int]:
        return [self._uses[side][word] for word in all_words(row)]

    @cached_property
    def _uses(self) -> list[Counter[str]]:
        """For each word that only one side has, a digest of the rest of the rows that hold it."""
        shared = set(all_words(self._values[0])).intersection(all_words(self._values[1]))
        uses: list[Counter[str]] = [Counter(), Counter()]
        for value, digests in zip(self._values, uses, strict=True):
            rows: dict[Path, list[str]] = defaultdict(list)
            for path, leaf in leaves(value, opening=True):
                rows[path[:-1]] += words_of(leaf)
            for words in rows.values():
                digest = hash(tuple(word if word in shared else "" for word in words))
                digests.update({word: digest for word in words if word not in shared})
        return uses


def _without_equal_rows(old: Rows, new: Rows) -> tuple[Rows, Rows]:
    equal: dict[Hashable, list[Any]] = defaultdict(list)
    for key in reversed(new):
        equal[value_key(new[key])].append(key)
    olds, news = {}, dict(new)
    for key, row in old.items():
        if twins := equal[value_key(row)]:
            del news[twins.pop()]
        else:
            olds[key] = row
    return olds, news
