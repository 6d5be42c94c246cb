"""Binding the values that a sandbox generated to their counterparts in another run, one to one.

A value is generated where two plays of the same calls differ, and is known by the pair of words that they
made. Every place that holds it must hold one and the same counterpart in the other run.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.sandbox.changes import column
from relive.stubs.sandbox.period import Moment, Period, have_one_offset, moment_in
from relive.stubs.sandbox.words import HOLDERS, are_of_one_kind, occurrences, spelled, words_of
from relive.values.diff import Difference
from relive.values.paths import walk

SEGMENT = re.compile(r"[^\W_]+")
# Random numbers lie further apart than a counter moves in one play.
_MOST_COUNTED = 1000


class Generated(NamedTuple):
    """What each of the two plays made."""

    first: str
    second: str

    @property
    def counted(self) -> int | None:
        """For a serial number: how far its counter moved from one play to the next."""
        if all(word.isdecimal() and len(word) < 20 for word in self):
            moved = int(self.second) - int(self.first)
            return moved if 0 < moved <= _MOST_COUNTED else None
        return None


class Use(Struct):
    value: Generated
    counterpart: str
    change: Difference


class Binding:
    """Compares a run with the first play. This one is for the recording, whose clock is not known."""

    def __init__(self, plays: tuple[Period, Period]) -> None:
        self.uses: list[Use] = []
        self._plays = plays

    def explains(self, change: Difference, second: Any) -> bool:
        """Whether only generated values changed. `second` is what the second play has in that place."""
        if not are_of_one_kind(change.old, change.new) or not are_of_one_kind(change.old, second):
            return False
        sides = [words_of(each) for each in (change.old, second, change.new)]
        if len(sides[0]) == 1 or len(sides[0]) != len(sides[1]):
            sides = [[spelled(each)] for each in (change.old, second, change.new)]
        return len(sides[0]) == len(sides[2]) and all(
            first == word or self._fits(Generated(first, other), word, change)
            for first, other, word in zip(*sides, strict=True)
        )

    def conflicts(self) -> Iterator[tuple[Difference, bool]]:
        """The changes that break one to one, and whether each surely does."""
        bound: dict[Generated, str] = {}
        owners: dict[Hashable, Generated] = {}
        for use in self.uses:
            value, word = use.value, use.counterpart
            earlier = bound.setdefault(value, word)
            if {owners.setdefault((word, scope), value) for scope in self._scopes(use)} != {value}:
                yield use.change, True
            elif word != earlier:
                yield use.change, not (value.counted and self._may_be_two_counters(word, earlier))
        yield from ((change, True) for change in self._wrong_parts(bound))

    def _wrong_parts(self, bound: dict[Generated, str]) -> Iterator[Difference]:
        """A name such as `invoice-8f3a.pdf` must hold the counterpart of the id in it."""
        by_word: dict[str, list[Generated]] = defaultdict(list)
        for value in bound:
            by_word[value.first].append(value)
        lengths = set(map(len, by_word))
        for use in self.uses:
            first, second = use.value
            for _, word in occurrences(first, by_word, (each for each in lengths if each < len(first))):
                inner = {bound[each] for each in by_word[word] if each.second in second}
                if inner and not any(occurrences(use.counterpart, inner, map(len, inner))):
                    yield use.change

    def _fits(self, value: Generated, word: str, change: Difference) -> bool:
        if PLACEHOLDER.fullmatch(word) or self._is_reading(value) or self._offset(value):
            return True
        self.uses += [Use(value, word, change)] if value.first != value.second else []
        return value.first != value.second

    def _scopes(self, use: Use) -> list[Hashable]:
        """Where no other value may have the same counterpart. Two tables may count up to one number."""
        return [column(use.change.path) if use.counterpart.isdecimal() else None]

    def _may_be_two_counters(self, one: str, other: str) -> bool:
        """Counters that ran in step in both plays look like one value."""
        return True

    def _is_reading(self, value: Generated) -> bool:
        """Two plays can read the same second or day."""
        return (moment := moment_in(value.first)) is not None and self._plays[0].has_reading(moment)

    def _offset(self, value: Generated) -> list[tuple[Moment, Period]]:
        """The times that the plays made, if they moved with the clock."""
        first, second = map(moment_in, value)
        # Longer numbers that grow with time are ids.
        if first is None or second is None or first == second or first.form in ("16 digits", "19 digits"):
            return []
        made = [(first, self._plays[0]), (second, self._plays[1])]
        return made if have_one_offset(*made) else []


class StateBinding(Binding):
    """For the state that the agent left. `given` are the segments of the recorded arguments."""

    def __init__(self, plays: tuple[Period, Period], state: Any, own: Period, given: Collection[str]) -> None:
        super().__init__(plays)
        self.late: list[Use] = []
        """Times that were the same in both plays, and are later by just the time that has passed."""
        self._state = state
        self._own = own
        self._given = given

    def _fits(self, value: Generated, word: str, change: Difference) -> bool:
        first, moment = moment_in(value.first), moment_in(word)
        is_time = self._is_reading(value) or self._offset(value)
        if not is_time and value.first != value.second:
            self.uses.append(Use(value, word, change))
            return self._fixed_segments(value) <= set(SEGMENT.findall(word))
        if first is None or moment is None or first.form != moment.form:
            return False
        if self._is_reading(value):
            return self._own.has_reading(moment._replace(step=min(first.step, moment.step)))
        self.late += [] if is_time else [Use(value, word, change)]
        return have_one_offset(*(self._offset(value) or [(first, self._plays[0])]), (moment, self._own))

    def _fixed_segments(self, value: Generated) -> set[str]:
        """What is not generated in a word such as `refund-A1-8f3a`. Other digits may be those of a clock."""
        first, second = (set(SEGMENT.findall(word)) for word in value)
        return {each for each in first & second if each.isalpha() or each in self._given}

    def _scopes(self, use: Use) -> list[Hashable]:
        # Counters that move at the same pace never catch up with each other.
        return [column(use.change.path), use.value.counted]

    def _may_be_two_counters(self, one: str, other: str) -> bool:
        """Not if one of the numbers is that of another row."""
        values = {use.value for use in self.uses if use.counterpart in (one, other)}
        return len(values) == 1 and self._columns[one].isdisjoint(self._columns[other])

    @cached_property
    def _columns(self) -> dict[str, set[str]]:
        columns = defaultdict(set)
        for path, part in walk(self._state, opening=True):
            for each in part if type(part) is dict else () if isinstance(part, HOLDERS) else [part]:
                for word in words_of(each):
                    columns[word].add(column(path))
        return columns
