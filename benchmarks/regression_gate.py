"""How often `--fail-on-regression` trips on simulated suites, unchanged and worse."""

import random

from relive.data.statistics import Pair, Tally, regressed_cases, suite_regressed

HEADER = ["| Suite | Change | Repeats | Trips | Target |", "|---|---|---|---|---|"]
UNCHANGED = {
    "100 cases that pass 90%": [0.9] * 100,
    "100 cases that pass 50%": [0.5] * 100,
    "97 steady cases, 3 that pass 50%": [1] * 97 + [0.5] * 3,
    "20 cases from 5% to 100%": [number / 20 for number in range(1, 21)],
}


def trip_rate(before, now, repeats, runs):
    """`before` and `now` hold each case's chance to pass."""
    draw = random.Random(1).random

    def tally(chance):
        return Tally(sum(draw() < chance for _ in range(repeats)), repeats)

    def trips():
        pairs = [Pair(tally(old), tally(new)) for old, new in zip(before, now, strict=True)]
        return suite_regressed(pairs) or bool(regressed_cases(pairs))

    return sum(trips() for _ in range(runs)) / runs


def measure(data, quick):
    runs = 200 if quick else 2000
    for name, chances in UNCHANGED.items():
        for repeats in (1, 3, 10):
            rate = trip_rate(chances, chances, repeats, runs)
            yield f"| {name} | none | {repeats} | {rate:.1%} | at most 5% |"
    fall = trip_rate([0.9] * 100, [0.7] * 100, 3, runs)
    yield f"| 100 cases that pass 90% | to 70% | 3 | {fall:.1%} | at least 95% |"
    for repeats in (3, 5):
        broken = trip_rate([0.98] * 100, [0] + [0.98] * 99, repeats, runs)
        yield f"| 100 cases that pass 98% | one always fails | {repeats} | {broken:.1%} | |"
