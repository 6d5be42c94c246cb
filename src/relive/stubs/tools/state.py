"""Where one replay stands in the recorded world, and so which answers are true now."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from relive.data.calls import Call, Miss, RecordedCall
from relive.stubs.tools.matching import EqualCalls, same_answer
from relive.stubs.tools.progress import Progress, Validity
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.writes import Write, WriteLog

Offer = tuple[Literal["next", "again", "varies", "used_up", "stale"], RecordedCall]


class WorldState:
    """A recording is named by its number, and the case's own is 0."""

    def __init__(self, world: RecordedWorld, start_turn: int = 0) -> None:
        self.world = world
        self.start_turn = start_turn
        self.writes_made = 0
        self._in_step = True
        """The writes so far are the first ones of the case's own recording, so they need no comparing."""
        self._used: set[RecordedCall | None] = set()
        self._progress: dict[int, Progress] = {}
        self._next: dict[RecordedCall, int] = {}
        self._repeats: dict[RecordedCall, tuple[tuple[int, int], Offer]] = {}
        self._owed: dict[RecordedCall, Iterator[RecordedCall]] = {}
        for write in world.own.writes.writes if start_turn else ():
            if write.recorded and write.recorded.turn < start_turn:
                self.apply(write)

    @cached_property
    def made(self) -> WriteLog:
        return WriteLog()

    def apply(self, write: Write) -> None:
        recorded, position = self.world.own.recorded.writes, self.writes_made
        self._in_step &= position < len(recorded) and recorded[position] is write.recorded
        self.made.writes.append(write)
        self._used.add(write.recorded)
        self.writes_made += 1

    def writes_before(self, read: Call, *, strict: bool | None = None) -> Iterator[Write]:
        """The writes of this replay that may have changed what a real tool answers to a read."""
        touching = self.made.touching(self.world.links(read, strict=strict), 0, read.writes_before)
        return map(self.made.writes.__getitem__, touching)

    def unchanged_since(self, group: EqualCalls, number: int) -> int:
        """How many writes had been made when the last one that touches these calls was."""
        call = group.calls[0]
        links = [] if call.writes is None else self.world.sources[number].links_in(group, call)
        return next(self.made.touching(links, 0, self.writes_made, backwards=True), -1) + 1

    def offer(self, group: EqualCalls, number: int) -> Offer:
        """Use up a recording's next true answer to a call."""
        calls = group.calls
        first = calls[0]
        position = self.position(group, number) if self.start_turn else self._next.get(first, 0)
        while position < len(calls):
            validity = self._validity(group, calls[position], number)
            if validity == "holds":
                self._next[first] = position + 1
                return "next", calls[position]
            if validity == "not yet":
                break
            position += 1
        self._next[first] = position
        asked = (position, self.writes_made)
        if first not in self._repeats or self._repeats[first][0] != asked:
            self._repeats[first] = (asked, self._repeat(group, number, position))
        return self._repeats[first][1]

    def is_due(self, group: EqualCalls, number: int) -> bool:
        """Whether `offer` would give an answer that has not been used."""
        position = self.position(group, number)
        kind, _ = self.offer(group, number)
        self._next[group.calls[0]] = position
        return kind == "next"

    def put_back(self, group: EqualCalls, position: int) -> None:
        """Undo an `offer`."""
        self._next[group.calls[0]] = position

    def holds(self, group: EqualCalls, call: RecordedCall) -> bool:
        """Whether the answer to a call of the case's own recording is true now."""
        return self._validity(group, call, 0) == "holds"

    def is_used_up(self, group: EqualCalls, number: int) -> bool:
        return self.position(group, number) == len(group.calls)

    def stale(self, group: EqualCalls, number: int, call: RecordedCall) -> Miss:
        miss = self._progress_in(number).stale(call, self.world.sources[number].links_in(group, call))
        only_out_of_turn = all(write.miss and write.miss.out_of_turn for write in miss.surplus)
        # Where an equal write failed, the writes in between are what made it work.
        if call.writes and not number and only_out_of_turn and not group.has_failure:
            owed = self._owed.setdefault(group.calls[0], iter(group.calls))
            miss.out_of_turn = next((each for each in owed if each not in self._used), None)
        return miss

    def echoed_writes(
        self, group: EqualCalls, call: RecordedCall, number: int, most: int
    ) -> list[tuple[Write, Write]]:
        """The latest writes whose words an answer may repeat: each as it was recorded, and as it was made."""
        links = self.world.sources[number].links_in(group, call, strict=False)
        return self._progress_in(number).latest_pairs(call, links, most)

    def position(self, group: EqualCalls, number: int) -> int:
        position = self._next.get(group.calls[0])
        if position is None and self.start_turn and not number:
            return sum(call.turn < self.start_turn for call in group.calls)
        return position or 0

    def _repeat(self, group: EqualCalls, number: int, position: int) -> Offer:
        calls = group.calls
        last = calls[position - 1]
        if not position or self._validity(group, last, number) != "holds":
            if position == len(calls) and last in self._used:
                return "used_up", last
            return "stale", calls[min(position, len(calls) - 1)]
        if last.writes is not False:
            return ("used_up", last) if position == len(calls) else ("stale", calls[position])
        for rank in reversed(range(position - 1)):
            if self._validity(group, calls[rank], number) != "holds":
                break
            if not same_answer(calls[rank], last):
                return "varies", last
        return "again", last

    def _validity(self, group: EqualCalls, call: RecordedCall, number: int) -> Validity:
        is_in_step = not self.writes_made or (self._in_step and not number)
        if call.writes is None or (is_in_step and call.writes_before == self.writes_made):
            return "holds"
        return self._progress_in(number).validity(call, self.world.sources[number].links_in(group, call))

    def _progress_in(self, number: int) -> Progress:
        if number not in self._progress:
            self._progress[number] = Progress(self.world.sources[number], self.made)
        return self._progress[number]
