"""The writes made so far, and which of them could have touched a call."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from relive.model.calls import Call, RecordedCall
from relive.values.keys import same
from relive.world.mentions import Mentions, record_names, subjects


def same_answer(left: RecordedCall, right: RecordedCall) -> bool:
    one, other = left.observation, right.observation
    return one is other or (
        (one.captured, one.error) == (other.captured, other.error) and same(one.output, other.output)
    )


class Write:
    """A successful write. `recorded` is None if no recording knows what it did."""

    def __init__(
        self,
        fields: dict[str, Any],
        answers: Sequence[Any],
        recorded: RecordedCall | None = None,
        attempt: Call | None = None,
    ) -> None:
        self.fields = fields
        self.answers = answers
        self.recorded = recorded
        self.attempt = attempt

    @classmethod
    def of(cls, recorded: RecordedCall, attempt: Call | None = None) -> "Write":
        observation = recorded.observation
        return cls(recorded.fields, [observation.output] if observation.captured else [], recorded, attempt)

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(*self.answers, arguments=self.fields)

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


class WriteLog:
    """Writes in order. The word index is built on first use; a faithful replay never needs it."""

    def __init__(self, writes: Sequence[Write] = ()) -> None:
        self.writes = list(writes)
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
            found.update(position for position in within(rarest) if name in self.writes[position].mentions)
        for word in probe.answer.words:
            for subject, positions in self._by_subject_word.get(word, {}).items():
                if subject in probe.answer:
                    found.update(within(positions))
        return [self.writes[position] for position in sorted(found)]

    def _index(self, stop: int) -> None:
        for position in range(self._indexed, stop):
            write = self.writes[position]
            for word in write.mentions.words:
                self._by_word.setdefault(word, []).append(position)
            for subject in subjects(write.fields):
                # Ids tend to end in what tells them apart.
                last_word = subject.rpartition(" ")[2]
                self._by_subject_word.setdefault(last_word, {}).setdefault(subject, []).append(position)
            if not write.answers:
                self._unbounded.append(position)
        self._indexed = max(self._indexed, stop)
