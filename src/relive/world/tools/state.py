"""Where one replay stands in the recorded world, and so which answers are true now."""

from typing import Literal

from relive.model.calls import Call, Miss, RecordedCall
from relive.world.tools.matching import EqualCalls
from relive.world.tools.recorded import RecordedWorld
from relive.world.tools.writes import Write, WriteLog, same_answer

Offer = tuple[Literal["next", "again", "varies", "used_up", "stale"], RecordedCall]
Standing = Literal["holds", "early", "lost"]
"""The writes that touch a call are the recorded ones; some are yet to come; or one came that it never saw."""


class WorldState:
    def __init__(self, world: RecordedWorld, start_turn: int = 0) -> None:
        self._world = world
        self._start_turn = start_turn
        self.made = WriteLog()
        # For each recording, how many of its first writes this replay made too, in the same order.
        self._in_step = [0] * len(world.sources)
        self._next: dict[RecordedCall, int] = {}
        self._repeats: dict[RecordedCall, tuple[tuple[int, int], Offer]] = {}
        for write in world.sources[0].writes.writes if start_turn else ():
            if write.recorded and write.recorded.turn < start_turn:
                self.apply(write)

    def apply(self, write: Write) -> None:
        position = len(self.made.writes)
        self.made.writes.append(write)
        for number, source in enumerate(self._world.sources):
            theirs = source.writes.writes
            if self._in_step[number] == position < len(theirs) and theirs[position].same_as(write):
                self._in_step[number] += 1

    def answer(self, groups: list[EqualCalls | None]) -> RecordedCall | Miss:
        """Use up the next true answer to a call. `groups` has its equals in each recording."""
        # Every recording moves on with each call, so that a gap is filled with the answer of the same rank.
        own = groups[0] and self._offer(groups[0], 0)
        others = self._pooled_offers(groups) if len(groups) > 1 else ()
        if own and own[0] in ("next", "again") and own[1].observation.captured:
            return own[1]
        return self._fill_gap(groups, [(0, own), *others] if own else [*others])

    def _pooled_offers(self, groups: list[EqualCalls | None]) -> list[tuple[int, Offer]]:
        return [(number, self._offer(each, number)) for number, each in enumerate(groups) if number and each]

    def _fill_gap(
        self, groups: list[EqualCalls | None], offers: list[tuple[int, Offer]]
    ) -> RecordedCall | Miss:
        number, (kind, call) = offers[0]
        usable = ("next",) if any(offer[0] == "varies" for _, offer in offers) else ("next", "again")
        offered = [offer[1] for _, offer in offers if offer[0] in usable]
        if answers := [each for each in offered if each.observation.captured]:
            return answers[0] if all(same_answer(answers[0], each) for each in answers) else Miss("disagree")
        if offered:
            return Miss("not_captured", unanswered=offered[0])
        group = groups[number]
        assert group is not None
        if kind == "stale":
            return self._explain_stale(group, number, call)
        return Miss("used_up", times_recorded=len(group.calls))

    def _offer(self, group: EqualCalls, number: int) -> Offer:
        calls = group.calls
        first = calls[0]
        position = self._next.get(first)
        if position is None:
            skipping = self._start_turn and number == 0
            position = sum(call.turn < self._start_turn for call in calls) if skipping else 0
        while position < len(calls):
            call = calls[position]
            standing = self._standing(group, call, number)
            if standing == "holds":
                self._next[first] = position + 1
                return "next", call
            if standing == "early":
                break
            position += 1
        self._next[first] = position
        moment = (position, len(self.made.writes))
        if first not in self._repeats or self._repeats[first][0] != moment:
            self._repeats[first] = (moment, self._repeat(group, number, position))
        return self._repeats[first][1]

    def _repeat(self, group: EqualCalls, number: int, position: int) -> Offer:
        calls = group.calls
        last = calls[position - 1]
        if not position or self._standing(group, last, number) != "holds":
            made_before = last.writes and any(write.recorded is last for write in reversed(self.made.writes))
            if position == len(calls) and made_before:
                return "used_up", last
            return "stale", calls[min(position, len(calls) - 1)]
        if last.writes is not False:
            return ("used_up", last) if position == len(calls) else ("stale", calls[position])
        for earlier in reversed(calls[: position - 1]):
            if self._standing(group, earlier, number) != "holds":
                break
            if not same_answer(earlier, last):
                return "varies", last
        return "again", last

    def _standing(self, group: EqualCalls, call: RecordedCall, number: int) -> Standing:
        if call.writes is None or call.writes_before == self._in_step[number] == len(self.made.writes):
            return "holds"
        then, now = self._touching(group, call, number)
        if len(now) > len(then) or not all(map(Write.same_as, then, now)):
            return "lost"
        return "holds" if len(now) == len(then) else "early"

    def _touching(
        self, group: EqualCalls, call: RecordedCall, number: int
    ) -> tuple[list[Write], list[Write]]:
        """The writes that touch a call in its recording and in this replay, since the two parted."""
        start = min(self._in_step[number], call.writes_before)
        probe = group.probe(call, self._world.strict)
        return (
            self._world.sources[number].writes.touching(probe, start, call.writes_before),
            self.made.touching(probe, start, len(self.made.writes)),
        )

    def _explain_stale(self, group: EqualCalls, number: int, call: RecordedCall) -> Miss:
        then, now = self._touching(group, call, number)
        recorded = [write.recorded for write in then if write.recorded]
        recorded_keys = {each.key for each in recorded}
        made_keys = {write.recorded.key for write in now if write.recorded}
        surplus: list[Call] = [
            write.attempt
            for write in now
            if write.attempt and not (write.recorded and write.recorded.key in recorded_keys)
        ]
        return Miss(
            "stale", lacking=[each for each in recorded if each.key not in made_keys], surplus=surplus
        )
