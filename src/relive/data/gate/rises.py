"""Whether something happens more often across a whole suite.

The test is exact. If nothing changed, a case's events could as well have fallen in either run, so it counts
the ways of dealing them out again. Only rises add up, so that a case which improved pays for no other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import comb

from relive.data.findings import CaseBaseline
from relive.data.gate.cases import failures
from relive.data.gate.noise import Count

# The chance of a false alarm in a run: for failures, and again for all causes and writes together.
_LEVEL = 0.005
# A rise from never to always, in whole steps.
_STEPS = 12
_NEGLIGIBLE = 1e-12

Pair = tuple[CaseBaseline, CaseBaseline]


def rises(pairs: Sequence[Pair]) -> Iterator[str]:
    """A sentence for each. A pair is a case's baseline and its attempts in this run."""
    yield from _rise(
        "an attempt did not pass", [(failures(old), failures(new)) for old, new in pairs], _LEVEL
    )
    events = [(_events(old), _events(new)) for old, new in pairs]
    names = sorted({name for both in events for each in both for name in each})
    for name in names:
        counts = [
            (Count(was.get(name, 0), old.attempts), Count(now.get(name, 0), new.attempts))
            for (old, new), (was, now) in zip(pairs, events, strict=True)
        ]
        yield from _rise(name, counts, _LEVEL / len(names))


def _events(case: CaseBaseline) -> dict[str, int]:
    writes = case.extra_writes.items()
    return case.causes | {f"an optional or unrecorded call of {tool}": times for tool, times in writes}


def _rise(what: str, pairs: list[tuple[Count, Count]], level: float) -> Iterator[str]:
    seen = sum(_steps(*pair) for pair in pairs)
    totals = {0: 1.0}
    for pair in (each for each in pairs if seen and (each[0].times or each[1].times)):
        dealt: dict[int, float] = defaultdict(float)
        for steps, chance in _dealings(*pair):
            for total, so_far in totals.items():
                dealt[min(total + steps, seen)] += so_far * chance
        totals = {total: chance for total, chance in dealt.items() if chance > _NEGLIGIBLE}
    if seen and totals.get(seen, 0) <= level:
        before, now = (sum(each.rate for each in side) / len(pairs) for side in zip(*pairs, strict=True))
        yield f"{what}: {now:.0%} of the time, against {before:.0%} in the baseline"


def _steps(before: Count, now: Count) -> int:
    return max(0, round(_STEPS * (now.rate - before.rate)))


@cache
def _dealings(before: Count, now: Count) -> list[tuple[int, float]]:
    """Each rise that the events of both runs together could have given, with its chance."""
    times = before.times + now.times
    ways = comb(before.attempts + now.attempts, times)
    return [
        (
            _steps(Count(times - own, before.attempts), Count(own, now.attempts)),
            comb(now.attempts, own) * comb(before.attempts, times - own) / ways,
        )
        for own in range(max(0, times - before.attempts), min(now.attempts, times) + 1)
    ]
