"""Pass rates of a noisy agent."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist, fmean, stdev

from relive.data.findings import ReplayCheck
from relive.data.gate.noise import Count


def passes(check: ReplayCheck) -> Count:
    attempts = check.planned_attempts
    return Count(attempts.count("PASS"), len(attempts))


def pass_hat_k(cases: Sequence[Count]) -> dict[int, float]:
    """For each k, the chance that k attempts at a case all pass, averaged over the cases."""
    most = min((each.attempts for each in cases), default=0)
    return {
        k: fmean(comb(each.times, k) / comb(each.attempts, k) for each in cases) for k in range(1, most + 1)
    }


def change_interval(changes: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean change of a case's pass rate."""
    # One imagined case each way keeps a small or steady sample from claiming to be exact.
    margin = NormalDist().inv_cdf(0.975) * stdev([*changes, 1, -1]) / sqrt(len(changes) + 2)
    return max(-1, fmean(changes) - margin), min(1, fmean(changes) + margin)
