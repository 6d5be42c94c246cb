"""Edit the support agent's prompt and accept it once: as it is, and with each regression seeded."""

import shutil
import tempfile
from pathlib import Path

import relive
from benchmarks.lifecycle import (
    EDITED_PROMPT,
    REGRESSIONS,
    Behaviour,
    pin_suite,
    record_sessions,
    support_agent,
)
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.plan import Named, review_suite
from relive.run.agents import Agent
from relive.run.options import RunOptions
from relive.suites.suite import open_suite

HEADER = [
    "| Agent, with an edited prompt | Cases | Before `accept` | Accepted | After | Target |",
    "|---" * 6 + "|",
]


def measure(data, quick):
    with tempfile.TemporaryDirectory() as scratch:
        pinned = Path(scratch, "pinned")
        pin_suite(record_sessions(12 if quick else 200), pinned, live=True)
        for label, seed, fetch in [
            ("The same replies", 1, False),
            ("Other words and reads", 2, False),
            ("Other words and reads, with `--fetch`", 2, True),
        ]:
            folder = shutil.copytree(pinned, Path(scratch, label))
            cases, before, accepted, after = prompt_edit(folder, Behaviour(seed), fetch=fetch)
            yield f"| {label} | {cases} | {before} PASS | {accepted} | {after} PASS | all PASS offline |"
        for name, label in REGRESSIONS.items():
            folder = shutil.copytree(pinned, Path(scratch, name))
            cases, before, accepted, after = regression(folder, Behaviour(3, regression=name))
            yield f"| {label} | {cases} | {before} FAIL | {accepted} | {after} FAIL | as many FAIL |"


def accept(folder, agent, *, fetch=False):
    """`relive accept --yes`. Returns the names of the cases that changed."""
    store, options = SuiteFolder(folder), RunOptions("passthrough" if fetch else "error")
    accepted = [
        each for each in review_suite(open_suite(folder), Agent(agent), options, Named()) if each.recording
    ]
    store.write(accepted)
    return {each.name for each in accepted}


def prompt_edit(folder, behaviour, *, fetch=False):
    """The cases; those that pass under the recorded model before; those accepted; those that pass after."""
    agent = support_agent(behaviour, EDITED_PROMPT)
    before = relive.suite(folder).run(agent, model="recorded")
    accepted = accept(folder, agent, fetch=fetch)
    after = relive.suite(folder).run(agent, model="recorded")
    return len(before.results), before.passed, len(accepted), after.passed


def regression(folder, behaviour):
    """The same for the cases in which a regression shows, counting those that fail with the live model."""
    agent = support_agent(behaviour, EDITED_PROMPT)
    suite = relive.suite(folder)
    before = suite.run(agent).results
    touched = {case.name for case in suite if case.recording().traces[0].input in behaviour.touched}
    accepted = accept(folder, agent)
    after = relive.suite(folder).run(agent).results
    failing = [sum(results[name].status == "FAIL" for name in touched) for results in (before, after)]
    return len(touched), failing[0], len(accepted & touched), failing[1]
