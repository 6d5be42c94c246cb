"""Where one replay stands in the recorded world, and so which answers are true now."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct

from relive.data.calls import Miss, RecordedCall
from relive.stubs.tools.matching import EqualCalls, same_answer
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.write_log import WriteLog
from relive.stubs.tools.writes import Write

Offer = tuple[Literal["next", "again", "varies", "used_up", "stale"], RecordedCall]
Standing = Literal["holds", "early", "lost"]
"""The writes that touch a call are the recorded ones; some are yet to come; or one came that it never saw."""

_MOST_NAMED = 25
_MOST_REMEMBERED = 1000


class Touching(Struct):
    """The writes that touch a call, as positions: the first `then_count` of `then` in its recording, and
    the first `now_count` of `now` in this replay. The two begin with `agreed` equal writes."""

    then: list[int]
    then_count: int
    now: list[int]
    now_count: int
    agreed: int


class WorldState:
    """A recording is named by its number, and the case's own is 0. A moment is a count of writes made."""

    def __init__(self, world: RecordedWorld, start_turn: int = 0) -> None:
        self._world = world
        self._start_turn = start_turn
        self.moment = 0
        self._used: set[RecordedCall | None] = set()
        # For each recording, how many of its first writes this replay made too, in the same order.
        self._in_step = [0] * len(world.sources)
        self._next: dict[RecordedCall, int] = {}
        self._repeats: dict[RecordedCall, tuple[tuple[int, int], Offer]] = {}
        self._agreed: dict[tuple[int, int], Touching] = {}
        for write in world.sources[0].writes.writes if start_turn else ():
            if write.recorded and write.recorded.turn < start_turn:
                self.apply(write)

    @cached_property
    def made(self) -> WriteLog:
        return WriteLog()

    def apply(self, write: Write) -> None:
        self.made.writes.append(write)
        self._used.add(write.recorded)
        self.moment += 1

    def offer(self, group: EqualCalls, number: int, moment: int) -> Offer:
        """Use up a recording's next true answer to a call."""
        calls = group.calls
        first = calls[0]
        position = self._next.get(first)
        if position is None:
            position = self._first_position(group, number) if self._start_turn else 0
        while position < len(calls):
            call = calls[position]
            standing = self._standing(group, call, number, moment)
            if standing == "holds":
                self._next[first] = position + 1
                return "next", call
            if standing == "early":
                break
            position += 1
        self._next[first] = position
        if first not in self._repeats or self._repeats[first][0] != (position, moment):
            self._repeats[first] = ((position, moment), self._repeat(group, number, position, moment))
        return self._repeats[first][1]

    def is_due(self, group: EqualCalls, number: int) -> bool:
        """Whether `offer` would give an answer that has not been used."""
        first = group.calls[0]
        position = self._position(group, number)
        kind, _ = self.offer(group, number, self.moment)
        self._next[first] = position
        return kind == "next"

    def is_used_up(self, group: EqualCalls, number: int) -> bool:
        return self._position(group, number) == len(group.calls)

    def fill_gap(
        self, groups: Sequence[EqualCalls | None], offers: dict[int, Offer]
    ) -> tuple[int, RecordedCall] | Miss:
        """The answer that the recordings agree on, with the number of the one that gives it."""
        number, (kind, call) = next(iter(offers.items()))
        usable = ("next",) if any(offer[0] == "varies" for offer in offers.values()) else ("next", "again")
        offered = [(each, offer[1]) for each, offer in offers.items() if offer[0] in usable]
        if answers := [each for each in offered if each[1].observation.captured]:
            agree = all(same_answer(answers[0][1], each) for _, each in answers)
            return answers[0] if agree else Miss("disagree")
        if offered:
            return Miss("not_captured", unanswered=offered[0][1])
        group = groups[number]
        assert group is not None
        if kind == "stale":
            return self._explain_stale(group, number, call)
        return Miss("used_up", times_recorded=len(group.calls))

    def paired_writes(
        self, group: EqualCalls, call: RecordedCall, number: int, most: int
    ) -> list[tuple[Write, Write]]:
        """The latest writes that touch an answer which holds: each as it was recorded, and as it was made."""
        touching = self._touching(group, call, number, self.moment)
        recorded, made = self._world.sources[number].writes.writes, self.made.writes
        ranks = range(max(0, touching.agreed - most), touching.agreed)
        return [(recorded[touching.then[rank]], made[touching.now[rank]]) for rank in ranks]

    def _position(self, group: EqualCalls, number: int) -> int:
        position = self._next.get(group.calls[0])
        return self._first_position(group, number) if position is None else position

    def _first_position(self, group: EqualCalls, number: int) -> int:
        return 0 if number else sum(call.turn < self._start_turn for call in group.calls)

    def _repeat(self, group: EqualCalls, number: int, position: int, moment: int) -> Offer:
        calls = group.calls
        last = calls[position - 1]
        if not position or self._standing(group, last, number, moment) != "holds":
            if position == len(calls) and last in self._used:
                return "used_up", last
            return "stale", calls[min(position, len(calls) - 1)]
        if last.writes is not False:
            return ("used_up", last) if position == len(calls) else ("stale", calls[position])
        for rank in reversed(range(position - 1)):
            if self._standing(group, calls[rank], number, moment) != "holds":
                break
            if not same_answer(calls[rank], last):
                return "varies", last
        return "again", last

    def _standing(self, group: EqualCalls, call: RecordedCall, number: int, moment: int) -> Standing:
        if call.writes is None or (
            call.writes_before == moment and (not moment or self._is_in_step(number, moment))
        ):
            return "holds"
        touching = self._touching(group, call, number, moment)
        if touching.agreed < touching.now_count:
            return "lost"
        return "holds" if touching.now_count == touching.then_count else "early"

    def _is_in_step(self, number: int, moment: int) -> bool:
        step, made, theirs = (
            self._in_step[number],
            self.made.writes,
            self._world.sources[number].writes.writes,
        )
        while step < moment and theirs[step].same_as(made[step]):
            step += 1
        self._in_step[number] = step
        return step >= moment

    def _touching(self, group: EqualCalls, call: RecordedCall, number: int, moment: int) -> Touching:
        source = self._world.sources[number]
        probe = source.probe(group, call)
        then = source.writes.positions(probe) if call.writes_before else []
        now = self.made.positions(probe) if moment else []
        if (sandboxed := self._world.sandboxed) and call.name not in sandboxed and probe.is_receipt:
            # An e-mail is sent just the same, by whichever writes the sandbox reached its state.
            then = [at for at in then if source.writes.writes[at].name not in sandboxed]
            now = [at for at in now if self.made.writes[at].name not in sandboxed]
        then_count, now_count = bisect_left(then, call.writes_before), bisect_left(now, moment)
        # Calls about one busy record share their lists, so the comparison goes on where it last stopped.
        earlier = self._agreed.get((id(then), id(now)))
        agreed, most = earlier.agreed if earlier else 0, min(then_count, now_count)
        while agreed < most and source.writes.writes[then[agreed]].same_as(self.made.writes[now[agreed]]):
            agreed += 1
        if agreed > _MOST_NAMED:
            if len(self._agreed) > _MOST_REMEMBERED:
                self._agreed.clear()
            self._agreed[id(then), id(now)] = Touching(then, then_count, now, now_count, agreed)
        return Touching(then, then_count, now, now_count, min(agreed, most))

    def _explain_stale(self, group: EqualCalls, number: int, call: RecordedCall) -> Miss:
        found, theirs, made = (
            self._touching(group, call, number, self.moment),
            self._world.sources[number].writes,
            self.made,
        )
        then, now = (
            _ends(found.then, found.agreed, found.then_count),
            _ends(found.now, found.agreed, found.now_count),
        )
        miss = Miss("stale")
        for write in (theirs.writes[at] for at in then):
            if write.recorded and not (now and made.has(write.recorded.key, now[0], self.moment)):
                miss.lacking.append(write.recorded)
        for write in (made.writes[at] for at in now):
            if write.attempt and not (
                then and write.recorded and theirs.has(write.recorded.key, then[0], call.writes_before)
            ):
                miss.surplus.append(write.attempt)
        return miss


def _ends(positions: list[int], start: int, stop: int) -> list[int]:
    """A range, or the two ends of a long one: they are enough to explain a miss."""
    if stop - start <= 2 * _MOST_NAMED:
        return positions[start:stop]
    return positions[start : start + _MOST_NAMED] + positions[stop - _MOST_NAMED : stop]
