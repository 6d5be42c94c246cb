"""The gate on simulated suites, unchanged and worse. Each run measures a baseline of its own first."""

import random
from collections import Counter
from functools import partial

from relive.data.findings import AttemptNote, ReplayCheck
from relive.data.gate.baseline import counted
from relive.data.gate.cases import CaseGate, Noise
from relive.data.gate.verdict import GateVerdict

HEADER = [
    "| Cases | Noise | Unchanged | Attempts | A case breaks | A wrong write | Hand-overs rise |",
    "|---|---|---|---|---|---|---|",
]
MEASURED = 5
# Each case's chance to fall short, by its number.
NOISES = {
    "None": lambda number: 0,
    "Every attempt fails 10% of the time": lambda number: 0.1,
    "One case in five fails 50% of the time": lambda number: 0.5 * (number % 5 == 1),
    "Cases fail from 0% to 40% of the time": lambda number: 0.1 * (number % 5),
}
SLIPS = [AttemptNote("FAIL", ["a write was not made"]), AttemptNote("DRIFT", ["a read was not recorded"])]
WRONG_WRITE = AttemptNote("FAIL", ["a write has other values"], ["changed_write"])


def attempt(draw, chance, number, *, fault=None, hand_overs=0.1):
    """The broken case fails as noise does, so only its persistence shows it."""
    if (fault, number) == ("breaks", 0) or draw.random() < chance(number):
        return draw.choice(SLIPS)
    if (fault, number) == ("wrong write", 1):
        return WRONG_WRITE
    return AttemptNote("PASS", extra_writes=["hand_over"] * (draw.random() < hand_overs))


def gated(size, before, now, measured=MEASURED):
    """The gate's verdict and its number of attempts. `before(number)` and `now(number)` make an attempt."""
    return held_to({n: counted([before(n) for _ in range(measured)]) for n in range(size)}, now)


def held_to(baseline, now):
    noise, results = Noise.of(baseline.values()), {}
    for number, case in baseline.items():
        gate, notes = CaseGate(case, noise), [now(number)]
        while gate.wants_another(notes):
            notes.append(now(number))
        results[str(number)] = ReplayCheck(
            str(number),
            notes[-1].status,
            notes=notes,
            reruns=len(notes) - 1,
            against_baseline=gate.judge(notes),
        )
    return GateVerdict.of(results), sum(len(each.notes) for each in results.values())


def simulate(size, chance, runs, measured=MEASURED, **change):
    """The share of runs with each answer, and the attempts for a case."""
    draw, answers, attempts = random.Random(size), Counter(), 0
    for _ in range(runs):
        verdict, made = gated(
            size, partial(attempt, draw, chance), partial(attempt, draw, chance, **change), measured
        )
        answers[verdict.answer] += 1 / runs
        attempts += made
    return answers, attempts / runs / size


def measure(data, quick):
    for size, runs in ((5, 1000), (60, 500), (500, 200)):
        for name, chance in NOISES.items():
            run = partial(simulate, size, chance, 10 if quick else runs)
            answers, attempts = run()
            changes = [{"fault": "breaks"}, {"fault": "wrong write"}, {"hand_overs": 0.5}]
            caught = " | ".join(f"{run(**change)[0]['worse']:.1%}" for change in changes)
            yield f"| {size} | {name} | {answers['not worse']:.1%} | {attempts:.2f} | {caught} |"
