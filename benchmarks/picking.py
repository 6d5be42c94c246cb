"""What 20 picked sessions cover and catch beside 20 at random, and what picking and checking cost."""

import json
import random
import statistics
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import relive
from benchmarks import trials
from benchmarks.processes import seconds_and_megabytes
from relive.authoring.checking.check import check_case
from relive.authoring.picking.coverage import Covered
from relive.authoring.picking.picker import picking
from relive.authoring.pin import pin
from relive.suites.suite import open_suite

SETS = {
    "airline": ("airline/conversations.jsonl", 90),
    "telecom": ("tau2/telecom.jsonl", 90),
    "retail": ("tau2/retail.jsonl", 80),
}
SUITE_SIZE = 20
READ_ONLY = "import relive, sys\nfor _ in relive.import_sessions(sys.argv[1]): pass"


def measure(data, quick):
    # First, since a child's peak memory starts at its parent's.
    yield cost_of_picking(data, 1000 if quick else 100_000)
    for name, (file, target) in SETS.items():
        picked, at_random = covered_shares(data / file)
        work = f"Tools, errors and pairs that 20 picked {name} sessions cover"
        yield f"| {work} | {picked:.0%} | {at_random:.0%} at random | {target}% |"
    for name, (file, _) in SETS.items():
        yield from breaks_caught(name, data / file, 5 if quick else None)
    yield from regressions_caught(40 if quick else 200, 1 if quick else 5)


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def things_done(trial):
    """Counted from the raw log, and not by the code that picks."""
    calls = trials.calls_of(trial)
    names = [name for name, _, _ in calls]
    errors = [("error", name) for name, _, answer in calls if str(answer).startswith("Error")]
    return {*names, *errors, *pairwise(names)}


def covered_shares(path):
    """The share that the picked sessions cover, and the mean share of 200 random draws."""
    done = {trial["id"]: things_done(trial) for trial in read_lines(path)}

    def share(ids):
        return len(set().union(*map(done.get, ids))) / len(set().union(*done.values()))

    with picking(relive.import_sessions(path), Covered(), SUITE_SIZE) as picker:
        picked = [each.session_id for each in picker.picks]
    draws = (random.Random(seed).sample(sorted(done), SUITE_SIZE) for seed in range(200))
    return share(picked), statistics.mean(map(share, draws))


def break_verdicts(path, most=None):
    """Pin all the sessions with no edit, and check the suite, or its first cases."""
    with tempfile.TemporaryDirectory() as folder:
        pin(relive.import_sessions(path), Path(folder, "suite"))
        checks = [check_case(case, case.name) for case in open_suite(Path(folder, "suite")).cases[:most]]
    # A session with no call at all is a case that checks nothing, and has no break of a call either.
    faults = [fault for each in checks for fault in each.faults if "does nothing" not in fault]
    assert not [*faults, *(problem for each in checks for problem in each.broken)], faults
    assert all(survivor.excuse or survivor.rule for each in checks for survivor in each.survivors)
    return sum((each.verdicts for each in checks), Counter())


def breaks_caught(name, path, most):
    verdicts = break_verdicts(path, most)
    for label, kinds, target in [
        ("writes dropped, doubled or changed", ("dropped", "doubled", "changed"), "no PASS"),
        ("writes moved before their check", ("moved",), "no PASS"),
        ("writes swapped, by another tool or less an argument", ("swapped", "tool", "argument"), "no PASS"),
        ("changes of a write's prose", ("prose",), "-"),
        ("reads dropped or changed", ("read",), "-"),
        ("facts changed in a reply", ("reply",), "-"),
    ]:
        tally = {
            status: sum(verdicts[kind, status] for kind in kinds) for status in ("FAIL", "DRIFT", "PASS")
        }
        figures = ", ".join(f"{number} {status}" for status, number in tally.items())
        yield f"| `check` on {name}: {sum(tally.values())} {label} | {figures} | - | {target} |"


def regressions_caught(sessions, draws):
    """A suite catches a regression if a case in which it showed is FAIL. The customers never change."""
    from benchmarks.lifecycle import REGRESSIONS, Behaviour, edit_suite, record_sessions, replay

    def outcome(folder):
        edit_suite(folder, live=True)
        suite = relive.suite(folder)
        caught = sum(
            any(each.status == "FAIL" for each in replay(suite, Behaviour(seed, regression=regression)))
            for seed, regression in enumerate(REGRESSIONS, 10)
        )
        return caught, sum(each.status == "FAIL" for each in replay(suite, Behaviour(2)))

    recordings = record_sessions(sessions)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(2 + draws)]
        with picking(recordings, Covered(), SUITE_SIZE) as picker:
            pin(picker.picked(), folders[0], witnesses=picker.sample)
            pin(picker.picked(), folders[1])
        for seed, folder in enumerate(folders[2:]):
            pin(random.Random(seed).sample(recordings, SUITE_SIZE), folder)
        picked, alone, *at_random = map(outcome, folders)
    works = (f"Regressions caught, of {len(REGRESSIONS)}", "Cases that fail the unchanged agent")
    for column, work in enumerate(works):
        beside = ", ".join(str(each[column]) for each in at_random)
        figure = f"{picked[column]}; {alone[column]} with rules from the picked alone"
        yield f"| {work}, with {len(picker.picks)} of {sessions} picked | {figure} | {beside} at random | - |"


def cost_of_picking(data, sessions):
    """The real conversations of all three sets, again and again under new ids."""
    real = [trial for file, _ in SETS.values() for trial in read_lines(data / file)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        with log.open("w", encoding="utf-8") as file:
            for number in range(sessions):
                print(json.dumps({**real[number % len(real)], "id": f"copy-{number}"}), file=file)
        reading, _ = seconds_and_megabytes("-c", READ_ONLY, log)
        seconds, peak = seconds_and_megabytes(
            "-m", "relive", "pin", log, "--pick", SUITE_SIZE, "--to", Path(folder, "suite")
        )
    figure = f"{seconds:.0f} s of CPU, {peak:.0f} MB"
    work = f"`pin --pick 20` of {sessions:,} sessions"
    return f"| {work} | {figure} | {reading:.0f} s to read them | twice the reading, under 300 MB |"
