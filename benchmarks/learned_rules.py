"""Whether the rules that `pin` learns hold for its own sessions, and for good runs that it never saw."""

import random
import tempfile
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from relive.authoring.case_file import own_problems
from relive.authoring.pin import pin
from relive.authoring.playback import play
from relive.cli.sources import Sources
from relive.suites.case import Case
from relive.suites.folder import read_cases, read_defaults

DATA_SETS = {
    "airline": "airline/conversations.jsonl",
    "retail": "tau2/retail.jsonl",
    "telecom": "tau2/telecom.jsonl",
}
HEADER = [
    "| Data set | Pass their own case | Cases let off a rule | Unseen good runs that break one | Which |",
    "|---|---|---|---|---|",
]


def own_verdicts(recordings):
    """How many pinned recordings pass their case, and how many cases had a rule switched off."""
    with tempfile.TemporaryDirectory() as folder:
        pinned = pin(recordings, Path(folder))
        passed = sum(play(case, case.recording()).passed for case in read_cases(Path(folder)))
    return passed, sum("switches off" in warning for warning in pinned.warnings)


def held_out(recordings, seed):
    """Learn from half the tasks and judge the other half's good runs, both ways round.

    Gives the finding codes of each good run.
    """
    tasks = sorted({str(each.metadata["task"]) for each in recordings})
    half = set(random.Random(seed).sample(tasks, len(tasks) // 2))
    for learned_from in (half, set(tasks) - half):
        with tempfile.TemporaryDirectory() as folder:
            pin([each for each in recordings if str(each.metadata["task"]) in learned_from], Path(folder))
            rules = read_defaults(Path(folder))
        for each in recordings:
            if str(each.metadata["task"]) not in learned_from and each.metadata["reward"] == 1:
                yield {finding.code for finding in own_problems(each, rules, {})} | unsourced(each, rules)


def unsourced(recording, rules):
    """A case's recorded replies are a source of facts, so only without them can a run break `grounded`."""
    silent = replace(recording, traces=[replace(turn, output=None) for turn in recording.traces])
    findings = play(Case.of_recording(silent, None, rules), recording).findings
    return {finding.code for finding in findings} & {"ungrounded_fact"}


def measure(data, quick):
    for name, path in DATA_SETS.items():
        recordings = list(Sources([str(data / path)]))
        passed, let_off = own_verdicts(recordings)
        runs = [codes for seed in range(1 if quick else 5) for codes in held_out(recordings, seed)]
        broken = sum(map(bool, runs))
        codes = ", ".join(f"{code} ({n})" for code, n in Counter(c for each in runs for c in each).items())
        share = f"{broken} of {len(runs)} ({broken / len(runs):.1%})"
        yield f"| {name} | {passed} of {len(recordings)} | {let_off} | {share} | {codes or '-'} |"
