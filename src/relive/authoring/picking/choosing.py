"""Which of some sessions add most to what a suite covers."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Sequence
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from relive.authoring.picking.behaviours import WORDINGS, Behaviour, Kind

_WORTH: dict[Kind, float] = {
    "write": 2,
    "error": 1,
    "message": 1,
    "tool": 2,
    "pair": 1,
    "writes": 0.4,
    "ending": 0.4,
    "request": 0.2,
}
_MOST_COUNTED = 100_000
_RAREST_WORDING = 1 / 500
_FEW_MESSAGES = 8


class Frequencies:
    """How many sessions have each behaviour, in bounded memory."""

    def __init__(self) -> None:
        self.sessions = 0
        self.of: Counter[Behaviour] = Counter()
        self._messages_of_tool: Counter[str] = Counter()

    def add(self, found: Collection[Behaviour]) -> None:
        self.sessions += 1
        for each in found:
            if each.kind == "message" and each not in self.of:
                self._messages_of_tool[each.names[0]] += 1
        self.of.update(found)
        if len(self.of) > _MOST_COUNTED:
            # Free text has no end of words, and the rare ones say least.
            kept = heapq.nlargest(_MOST_COUNTED // 2, self.of, key=self._rank)
            self.of = Counter({each: self.of[each] for each in kept})

    def matters(self, behaviour: Behaviour) -> bool:
        """Free text, in a request or in the errors of a tool that has many, counts only where it recurs."""
        is_free = behaviour.kind == "request" or (
            behaviour.kind == "message" and self._messages_of_tool[behaviour.names[0]] > _FEW_MESSAGES
        )
        return self.of[behaviour] >= (max(2, self.sessions * _RAREST_WORDING) if is_free else 1)

    def worth(self, behaviour: Behaviour) -> float:
        """What many sessions do counts for more, but never so much that it hides what few do."""
        return _WORTH[behaviour.kind] * (1 + math.log10(self.of[behaviour])) if self.matters(behaviour) else 0

    def gaps(self, covered: AbstractSet[Behaviour]) -> list[Behaviour]:
        """The behaviours that are not covered, most frequent first."""
        gaps = (each for each in self.of if each not in covered and self.matters(each))
        return sorted(gaps, key=lambda each: (-self.of[each], -_WORTH[each.kind], each))

    def _rank(self, behaviour: Behaviour) -> tuple[bool, int]:
        return behaviour.kind not in WORDINGS, self.of[behaviour]


class Choice(NamedTuple):
    position: int
    """Among the candidates."""
    adds: list[Behaviour]
    """What neither the suite nor an earlier choice does, the weightiest first."""


def choose(
    candidates: Sequence[frozenset[Behaviour]],
    frequencies: Frequencies,
    covered: AbstractSet[Behaviour],
    most: int,
) -> list[Choice]:
    """Take the candidate that adds most, again and again, until `most` are taken or none adds anything."""
    worth = {each: frequencies.worth(each) for each in frequencies.gaps(covered)}
    # Of equals the simpler session wins, and then the earlier.
    queue = [(-_gain(found, worth), len(found), position) for position, found in enumerate(candidates)]
    heapq.heapify(queue)
    chosen: list[Choice] = []
    while queue and len(chosen) < most:
        known, size, position = heapq.heappop(queue)
        found = candidates[position]
        # A gain only ever shrinks, so a candidate whose gain still holds is the best.
        if (gain := _gain(found, worth)) < -known:
            heapq.heappush(queue, (-gain, size, position))
        elif gain:
            chosen.append(Choice(position, news(found, worth)))
            for each in found:
                worth.pop(each, None)
    return chosen


def news(found: frozenset[Behaviour], worth: dict[Behaviour, float]) -> list[Behaviour]:
    """Those of a session's behaviours that have a worth. It has one request, so one word stands for it."""
    new = sorted((each for each in found if each in worth), key=lambda each: (-worth[each], each))
    request = [each for each in new if each.kind == "request"][:1]
    return [each for each in new if each.kind != "request"] + request


def _gain(found: frozenset[Behaviour], worth: dict[Behaviour, float]) -> float:
    return math.fsum(worth[each] for each in news(found, worth))


def without_repeats(listed: list[Behaviour]) -> list[Behaviour]:
    """For people: a tool that is said to write or fail need not also be said to be called."""
    implied = {Behaviour("tool", each.names) for each in listed if each.kind in ("write", "error")}
    implied |= {Behaviour("error", each.names[:1]) for each in listed if each.kind == "message"}
    return [each for each in listed if each not in implied]
