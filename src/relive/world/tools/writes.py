"""The writes made so far, and which of them could have touched a call."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any

from relive.model.calls import Call, RecordedCall
from relive.values.keys import same
from relive.world.tools.mentions import Mentions, record_names, same_kind_ids, subjects


def same_answer(left: RecordedCall, right: RecordedCall) -> bool:
    one, other = left.observation, right.observation
    return one is other or (
        (one.captured, one.error) == (other.captured, other.error) and same(one.output, other.output)
    )


class Write:
    """A successful write. `recorded` is None if no recording knows what it did.

    `answers_about` gives what the recordings say of the records that some arguments name.
    """

    def __init__(
        self,
        fields: dict[str, Any],
        answers_about: Callable[[dict[str, Any]], list[Any]],
        recorded: RecordedCall | None = None,
        attempt: Call | None = None,
    ) -> None:
        self.fields = fields
        self.recorded = recorded
        self.attempt = attempt
        self._answers_about = answers_about
        self._answer_known = recorded is not None and recorded.observation.captured

    @cached_property
    def mentions(self) -> Mentions:
        """What it says of the records that it changed."""
        if self.recorded is None or not self._answer_known:
            return Mentions(*self._answers_about(self.fields), arguments=self.fields)
        return Mentions(self.recorded.observation.output, arguments=self.fields)

    @cached_property
    def reach(self) -> Mentions:
        """The same, but a bare "ok" says nothing, so what is known of its records stands in for it."""
        if self.recorded is None or not self._answer_known:
            return self.mentions
        answer = self.recorded.observation.output
        said = Mentions(answer)
        if any(subject in said for subject in subjects(self.fields)):
            return self.mentions
        return Mentions(answer, *self._answers_about(self.fields), arguments=self.fields)

    @property
    def unbounded(self) -> bool:
        """Nothing at all is known of what it changed."""
        return not self._answer_known and not self._answers_about(self.fields)

    def same_as(self, other: "Write") -> bool:
        mine, theirs = self.recorded, other.recorded
        if mine is None or theirs is None:
            return False
        return mine is theirs or (mine.key == theirs.key and same_answer(mine, theirs))


class Probe:
    """A recorded call, as something that writes may touch."""

    def __init__(self, call: RecordedCall, *, touched_by_all: bool = False) -> None:
        self.call = call
        self.names = set() if touched_by_all else record_names(call.fields, of_write=bool(call.writes))

    @cached_property
    def answer(self) -> Mentions:
        return Mentions(self.call.observation.output, self.call.observation.error)

    def is_sibling_of(self, write: Write) -> bool:
        """The write is about another record of this call's kind, which the answer does not name.

        Two orders that were paid with one card both name it, and neither changes the other.
        """
        own = same_kind_ids(write.fields, self.call.fields)
        return bool(own) and not any(name in self.answer for name in own)


class WriteLog:
    """Writes in order. The word index is built on first use; a faithful replay never needs it."""

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self._indexed = 0
        self._by_word: dict[str, list[int]] = {}
        self._by_subject_word: dict[str, dict[str, list[int]]] = {}
        self._unbounded: list[int] = []

    def touching(self, probe: Probe, start: int, stop: int) -> list[Write]:
        """The writes in a range that name the call's records, or whose own records its answer names."""
        if not probe.names or start >= stop:
            return self.writes[start:stop]
        self._index(stop)

        def within(positions: list[int]) -> list[int]:
            return positions[bisect_left(positions, start) : bisect_left(positions, stop)]

        found = set() if probe.call.writes else set(within(self._unbounded))
        for name in probe.names:
            rarest = min((self._by_word.get(word, []) for word in name.split()), key=len)
            for at in within(rarest):
                if name in (self.writes[at].mentions if probe.call.writes else self.writes[at].reach):
                    found.add(at)
        for word in probe.answer.words:
            for subject, positions in self._by_subject_word.get(word, {}).items():
                if subject in probe.answer:
                    found.update(at for at in within(positions) if not probe.is_sibling_of(self.writes[at]))
        return [self.writes[position] for position in sorted(found)]

    def _index(self, stop: int) -> None:
        for position in range(self._indexed, stop):
            write = self.writes[position]
            for word in write.reach.words:
                self._by_word.setdefault(word, []).append(position)
            for subject in subjects(write.fields):
                # Ids tend to end in what tells them apart.
                last_word = subject.rpartition(" ")[2]
                self._by_subject_word.setdefault(last_word, {}).setdefault(subject, []).append(position)
            if write.unbounded:
                self._unbounded.append(position)
        self._indexed = max(self._indexed, stop)
