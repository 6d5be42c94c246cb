"""The writes of a recording or of a replay, in order."""

import heapq
import threading
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from relive.data.calls import Arguments, Call, RecordedCall
from relive.stubs.tools.matching import same_answer
from relive.stubs.tools.rewording import Rewording, reworded
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.touching import Link, Mark, Values, marks_of
from relive.values.keys import same
from relive.values.text.rewording.changes import compare_facts


class Write:
    """A successful write. `recorded` is None if no recording knows what it did."""

    def __init__(self, rules: ToolRules, recorded: RecordedCall | None, attempt: Call | None = None) -> None:
        call = recorded or attempt
        assert call is not None
        self.name = call.name
        self.fields: Arguments = call.fields or {}
        self.recorded = recorded
        self.attempt = attempt
        self.ran_locally = attempt is not None and attempt.served == "local"
        self._rules = rules

    @cached_property
    def values(self) -> Values:
        answer = self.recorded.observation.output if self.recorded else self.attempt and self.attempt.answer
        return Values(self._rules, self.fields, answer)

    @cached_property
    def marks(self) -> set[Mark]:
        return marks_of(self.values)

    @cached_property
    def texts(self) -> list[str]:
        """Its prose, as it was recorded."""
        return list(self._rules.prose(self.fields).values())

    @cached_property
    def wording(self) -> Arguments:
        """Its fields with the prose that the agent wrote."""
        call = self.attempt
        if call is None or not call.reworded:
            return self.fields
        return self._rules.fields(call.arguments or {}, call.defaults or {})

    @property
    def key_without_prose(self) -> Hashable:
        return self._rules.key(self._rules.without_prose(self.fields))

    def rewordings(self, made: Arguments) -> list[Rewording]:
        """From each of its texts to the one that a write with these fields has in that place."""
        pairs = self._rules.prose_pairs(self.fields, made)
        return [Rewording(old, new, self.values.own) for _, old, new in pairs]

    def same_as(self, other: "Write") -> bool:
        """Two recordings made one write, be it in other words, and got one answer."""
        mine, theirs = self.recorded, other.recorded
        if mine is None or theirs is None:
            return False
        if mine is theirs or mine.key == theirs.key:
            return same_answer(mine, theirs)
        if not self._rules.has_prose or self.key_without_prose != other.key_without_prose:
            return False
        rewordings = self.rewordings(theirs.fields)
        return (
            not any(compare_facts(each.old, each.new).replaced for each in rewordings)
            and mine.observation.captured == theirs.observation.captured
            and same(reworded(mine.observation.output, rewordings), theirs.observation.output)
        )


class WriteLog:
    """It only grows. The index of marks is built on first use, which plain `strict` never comes to."""

    def __init__(self, writes: Iterable[Write] = ()) -> None:
        self.writes = list(writes)
        self._lock = threading.Lock()
        self._indexed = 0
        self._by_mark: dict[Mark, list[int]] = {}
        self._without_exempt: dict[Link, tuple[list[int], int]] = {}

    def touching(
        self, links: Iterable[Link], start: int, stop: int, *, backwards: bool = False
    ) -> Iterator[int]:
        """The positions in a range of the writes that touch a call with these links."""
        runs = (within(found, start, stop, backwards) for found in map(self.positions, links) if found)
        return (position for position, _ in groupby(heapq.merge(*runs, reverse=backwards)))

    def positions(self, link: Link) -> Sequence[int]:
        with self._lock:
            marked = range(len(self.writes)) if link.is_to_any_write else self._marked(link.mark)
            if not (marked and link.exempt):
                return marked
            kept, read = self._without_exempt.get(link, ([], 0))
            kept += [at for at in marked[read:] if self.writes[at].name not in link.exempt]
            self._without_exempt[link] = kept, len(marked)
            return kept

    def _marked(self, mark: Mark) -> Sequence[int]:
        while self._indexed < len(self.writes):
            for each in self.writes[self._indexed].marks:
                self._by_mark.setdefault(each, []).append(self._indexed)
            self._indexed += 1
        return self._by_mark.get(mark, ())


def within(positions: Sequence[int], start: int, stop: int, backwards: bool = False) -> Iterator[int]:
    """The sorted positions from `start` up to `stop`. Nothing is copied, as most callers want only one."""
    ranks = range(bisect_left(positions, start), bisect_left(positions, stop))
    return map(positions.__getitem__, reversed(ranks) if backwards else ranks)
