"""Pass rates of a noisy agent, and whether a change in them is more than noise.

The tests are exact. If nothing changed, each case's passes could as well have fallen in either run, so they
count the ways of dealing them out again. That assumes nothing about how flaky any case is.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import comb, sqrt
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

# The suite's test and the cases' test share a false alarm rate of 5%.
_SUITE_LEVEL = 0.02
_CASE_LEVEL = 0.02
# Three passes, then three failures, is 1 dealing in 20; yet no flaky case does it more often than 1 in 64.
_COLLAPSE_LEVEL = 0.05 + 1e-9
_NEGLIGIBLE = 1e-15


class Tally(Struct, frozen=True):
    """One case in one run."""

    passes: int
    attempts: int

    @property
    def rate(self) -> float:
        return self.passes / self.attempts


class Pair(Struct, frozen=True):
    before: Tally
    now: Tally


def pass_hat_k(tallies: Sequence[Tally]) -> dict[int, float]:
    """For each k, the chance that k attempts at a case all pass, averaged over the cases."""
    most = min((each.attempts for each in tallies), default=0)
    return {
        k: fmean(comb(each.passes, k) / comb(each.attempts, k) for each in tallies)
        for k in range(1, most + 1)
    }


def change_interval(pairs: Sequence[Pair]) -> tuple[float, float]:
    """A 95% interval for the mean change of a case's pass rate."""
    changes = [pair.now.rate - pair.before.rate for pair in pairs]
    # One imagined case each way keeps a small or steady sample from claiming to be exact.
    margin = NormalDist().inv_cdf(0.975) * stdev([*changes, 1, -1]) / sqrt(len(changes) + 2)
    return max(-1, fmean(changes) - margin), min(1, fmean(changes) + margin)


def suite_regressed(pairs: Sequence[Pair]) -> bool:
    """Whether this run has fewer passes than dealing them out at random would plausibly give it."""
    totals = {0: 1.0}
    for pair in pairs:
        dealt: dict[int, float] = defaultdict(float)
        for passes, chance in _dealings(pair).items():
            for total, so_far in totals.items():
                dealt[total + passes] += so_far * chance
        totals = {total: chance for total, chance in dealt.items() if chance > _NEGLIGIBLE}
    seen = sum(pair.now.passes for pair in pairs)
    return sum(chance for total, chance in totals.items() if total <= seen) <= _SUITE_LEVEL


def regressed_cases(pairs: Sequence[Pair]) -> list[int]:
    """The positions of cases whose own fall is beyond noise, given how many could have fallen as far."""
    least_chances = [_dealings(pair)[min(_dealings(pair))] for pair in pairs]
    found = []
    for position, pair in enumerate(pairs):
        chance = sum(each for passes, each in _dealings(pair).items() if passes <= pair.now.passes)
        level = _COLLAPSE_LEVEL if (pair.before.rate, pair.now.rate) == (1, 0) else _CASE_LEVEL
        if chance <= level and chance * sum(least <= level for least in least_chances) <= level:
            found.append(position)
    return found


@cache
def _dealings(pair: Pair) -> dict[int, float]:
    """The chance of each number of passes in this run, given the passes of both runs together."""
    before, now, passes = pair.before.attempts, pair.now.attempts, pair.before.passes + pair.now.passes
    ways = comb(before + now, passes)
    possible = range(max(0, passes - before), min(now, passes) + 1)
    return {own: comb(now, own) * comb(before, passes - own) / ways for own in possible}
