"""Pass rates of a noisy agent."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist, fmean, stdev

from msgspec import Struct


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
