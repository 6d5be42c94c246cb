"""How often something happens by chance in one case, learned from all the cases of a baseline.

A few attempts say little about a case. The other cases say how such rates are spread in this suite: among
steady cases, five passes mean a steady one, and among flaky cases they do not.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from math import comb, fsum
from typing import Self

from msgspec import Struct

_RATES = (0, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1)
_EDGES = (0, *((low + high) / 2 for low, high in pairwise(_RATES)), 1)
# One imagined case, of any rate, keeps a small or steady suite from claiming to know them all.
_IMAGINED = tuple(high - low for low, high in pairwise(_EDGES))
_ROUNDS = 60


class Count(Struct, frozen=True):
    """In how many of a case's attempts something happened."""

    times: int
    attempts: int

    @property
    def rate(self) -> float:
        return self.times / self.attempts

    def chance_at(self, rate: float) -> float:
        return rate**self.times * (1 - rate) ** (self.attempts - self.times)


class Spread(Struct, frozen=True):
    """The share of cases at each rate."""

    shares: tuple[float, ...]
    size: int
    """How many counts it was learned from, and so how many chances there are of a false alarm."""

    @classmethod
    def of(cls, counts: Counter[Count]) -> Self:
        """The most likely one, by expectation and maximisation."""
        spread = cls(tuple(1 / len(_RATES) for _ in _RATES), counts.total())
        for _ in range(_ROUNDS):
            weighted = [[cases * each for each in spread._given(count)] for count, cases in counts.items()]
            spread = cls(_as_shares(map(fsum, zip(_IMAGINED, *weighted, strict=True))), spread.size)
        return spread

    def chance(self, before: Count, now: Count) -> float:
        """That it happens at least as often as `now`, in an unchanged case."""
        return fsum(
            share * comb(now.attempts, times) * Count(times, now.attempts).chance_at(rate)
            for rate, share in zip(_RATES, self._given(before), strict=True)
            for times in range(now.times, now.attempts + 1)
        )

    def _given(self, count: Count) -> tuple[float, ...]:
        return _as_shares(
            share * count.chance_at(rate) for rate, share in zip(_RATES, self.shares, strict=True)
        )


def _as_shares(weights: Iterable[float]) -> tuple[float, ...]:
    # The floor keeps a count of thousands of attempts from making every weight zero.
    listed = [max(each, 1e-300) for each in weights]
    total = fsum(listed)
    return tuple(each / total for each in listed)
