"""The gate on real variation: an agent plays a good run of its task at random, and a worse one bad runs."""

import random
from collections import Counter
from itertools import product

from benchmarks.regression_gate import held_to
from benchmarks.whole_conversations import AS_PINNED, DATA_SETS, OPTIONAL, is_good, verdicts
from relive.data.gate.baseline import counted, note_of

HEADER = [
    "| Suite | Baseline | Data | Unchanged: exit 0 | Red for a case that never passed "
    "| Red for an unseen violation | Attempts | Worse: caught | Without cases that never passed |",
    "|---|---|---|---|---|---|---|---|---|",
]
WORSE_TASKS = 5
SUITES = (AS_PINNED, OPTIONAL)


def judged(data, domain):
    """What each run of a task came to, by kind of suite, pinned trial, case, and whether it was good."""
    notes = {suite: {} for suite in SUITES}
    for suite, pinned, played, check in verdicts(data, domain, SUITES, with_own=True):
        cases = notes[suite].setdefault(pinned["metadata"]["trial"], {})
        cases.setdefault(pinned["id"], {True: [], False: []})[is_good(played)].append(note_of(check))
    return notes


def trial(draw, cases, baseline):
    """What became of both agents under this baseline, as counts."""
    verdict, attempts = held_to(baseline, lambda name: draw.choice(cases[name][True]))
    counts = Counter(runs=1, cases=len(baseline), attempts=attempts, green=verdict.answer == "not worse")
    counts["never passed"] = verdict.answer == "undecided" and not verdict.undecided
    counts["unseen"] = any("kind of violation" in why for why in verdict.worse.values())
    # One suite has no task with a bad run, and so no worse agent.
    if with_bad_runs := [name for name in baseline if cases[name][False]]:
        broken = set(draw.sample(with_bad_runs, min(WORSE_TASKS, len(with_bad_runs))))
        verdict, _ = held_to(baseline, lambda name: draw.choice(cases[name][name not in broken]))
        counts.update(worse=1, caught=verdict.answer == "worse")
    return counts


def totals(suites, measured, runs):
    """With all cases, and without those that never passed. Each run measures a baseline of its own."""
    draw, whole, sound = random.Random(0), Counter(), Counter()
    for cases, _ in product(suites, range(runs)):
        baseline = {name: counted(draw.choices(each[True], k=measured)) for name, each in cases.items()}
        passing = {name: entry for name, entry in baseline.items() if entry.passes}
        whole.update(counts := trial(draw, cases, baseline))
        sound.update(counts if passing == baseline else trial(draw, cases, passing))
    return whole, sound


def _cells(whole, sound):
    shares = (f"{whole[key] / whole['runs']:.1%}" for key in ("green", "never passed", "unseen"))
    without = f"{sound['green'] / sound['runs']:.1%} and {sound['caught'] / sound['worse']:.1%}"
    return (
        *shares,
        f"{whole['attempts'] / whole['cases']:.2f}",
        f"{whole['caught'] / whole['worse']:.1%}",
        without,
    )


def measure(data, quick):
    notes = {domain: judged(data, domain) for domain in (["telecom"] if quick else DATA_SETS)}
    for suite, measured in product(SUITES, (5, 10)):
        rows = {
            name: totals(each[suite].values(), measured, 2 if quick else 100) for name, each in notes.items()
        }
        rows["all three"] = [sum(side, Counter()) for side in zip(*rows.values(), strict=True)]
        for name, row in rows.items():
            yield f"| {suite} | {measured} attempts | {name} | {' | '.join(_cells(*row))} |"
