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
from relive.authoring.mend.changes import Approval
from relive.authoring.mend.engine import Mender
from relive.authoring.mend.folder import SuiteFolder
from relive.run.agents.function import Agent
from relive.run.options import RunOptions

# In other words, the agent's e-mails leave out ids that the recorded ones have.
DROPPED_IDS = "send_email left out a recorded fact (id)"
# It is a cause only where the sessions are too few for `may_omit`.
DROPPED_DATE = "body (dropped date)"
DROPPED = [DROPPED_IDS, "send_email left out a recorded fact (place)", DROPPED_DATE]
HEADER = [
    "| Agent, with an edited prompt | Cases | Before `accept` | Accepted | After | Target |",
    "|---" * 6 + "|",
]


def measure(data, quick):
    with tempfile.TemporaryDirectory() as scratch:
        pinned = Path(scratch, "pinned")
        pin_suite(record_sessions(12 if quick else 200), pinned, live=True)
        for label, seed, fetch, causes in [
            ("The same replies", 1, False, ()),
            ("Other words and reads, with no `--cause`", 2, False, ()),
            ("Other words and reads", 2, False, DROPPED),
            ("Other words and reads, with `--fetch`", 2, True, DROPPED),
        ]:
            folder = shutil.copytree(pinned, Path(scratch, label))
            cases, before, accepted, after = prompt_edit(folder, Behaviour(seed), fetch=fetch, causes=causes)
            target = "all PASS offline" if causes or seed == 1 else "none that drops an id"
            yield f"| {label} | {cases} | {before} PASS | {accepted} | {after} PASS | {target} |"
        for name, label in REGRESSIONS.items():
            folder = shutil.copytree(pinned, Path(scratch, name))
            cases, before, accepted, after = regression(folder, Behaviour(3, regression=name))
            yield f"| {label} | {cases} | {before} FAIL | {accepted} | {after} FAIL | as many FAIL |"


def accept(folder, agent, *, fetch=False, causes=()):
    """`relive accept --yes`. Returns the names of the cases that changed."""
    store, options = SuiteFolder(folder), RunOptions("passthrough" if fetch else "error")
    plan = Mender(store, Agent(agent), options, Approval(renews=True, causes=causes)).plan()
    store.write(plan.edits)
    return {plan.reviews[id].name for id in plan.edits.recordings}


def prompt_edit(folder, behaviour, *, fetch=False, causes=()):
    """The cases; those that pass under the recorded model before; those accepted; those that pass after."""
    agent = support_agent(behaviour, EDITED_PROMPT)
    before = relive.suite(folder).run(agent, model="recorded")
    accepted = accept(folder, agent, fetch=fetch, causes=causes)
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
