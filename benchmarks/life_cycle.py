"""Record a support agent, pin it, and replay it with other seeds: unchanged, and with each regression."""

import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import relive
from benchmarks.lifecycle import (
    EDITED_PROMPT,
    REGRESSIONS,
    Behaviour,
    customer,
    edit_suite,
    pin_suite,
    record_sessions,
    replay,
    sandbox,
    support_agent,
)
from benchmarks.lifecycle.harness import calling

HEADER = ["| Suite | Agent | Cases | PASS | FAIL | DRIFT | Target |", "|---|---|---|---|---|---|---|"]
WRONG_VALUES = ("wrong_amount", "wrong_recipient", "wrong_amount_in_email")
OTHER_DATA = "UPDATE orders SET total = total + 1"


def measure(data, quick):
    count = 30 if quick else 200
    with tempfile.TemporaryDirectory() as scratch:
        yield from same_questions(record_sessions(count), Path(scratch))
        yield from other_questions(record_sessions(count, Behaviour(questions=True)), Path(scratch))


def same_questions(recordings, scratch):
    """The model rewords and reads more, and the user's messages are the recorded ones."""
    folder = scratch / "plain"
    pin_suite(recordings, folder)
    suite = relive.suite(folder)
    yield row("As pinned", "Unchanged", replay(suite, Behaviour(2)), "no FAIL")
    for name, agent, target in [
        ("Unchanged", support_agent(), "all PASS"),
        ("An edited prompt", support_agent(prompt=EDITED_PROMPT), "all DRIFT"),
    ]:
        yield row("Recorded model", name, suite.run(agent, model="recorded").results.values(), target)
    pin_suite(recordings, scratch / "masked", live=True, redact=["email"])
    edit_suite(folder, live=True)
    for name, path in [("Live searches", folder), ("Live searches, masked", scratch / "masked")]:
        suite = relive.suite(path)
        yield row(name, "Unchanged", replay(suite, Behaviour(3)), "98% PASS")
        for each in WRONG_VALUES:
            yield row(name, REGRESSIONS[each], replay(suite, Behaviour(4, regression=each)), "all FAIL")
    edit_suite(folder, live=False, effects="state")
    suite = relive.suite(folder)
    for name, behaviour, target in [
        ("Unchanged", Behaviour(5), "no DRIFT"),
        ("Refunds in two parts", Behaviour(6, split_refunds=True), "all PASS"),
        (REGRESSIONS["wrong_amount"], Behaviour(7, regression="wrong_amount"), "all FAIL"),
    ]:
        yield row("Sandbox", name, replay(suite, behaviour, sandbox=sandbox), target)
    results = replay(calling(suite, "get_order"), Behaviour(8), sandbox=partial(sandbox, change=OTHER_DATA))
    named = sum("total" in result.explain() for result in results)
    yield row("Sandbox with other totals", f"Unchanged ({named} findings name `total`)", results, "all DRIFT")


def other_questions(recordings, scratch):
    """The model also adds and drops questions, and a function plays the user."""
    pin_suite(recordings, scratch / "questions", live=True)
    suite, name = relive.suite(scratch / "questions"), "Other questions"
    yield row(name, "Unchanged", replay(suite, Behaviour(9, questions=True), user=customer), "98% PASS")
    for seed, (regression, label) in enumerate(REGRESSIONS.items(), 10):
        behaviour = Behaviour(seed, questions=True, regression=regression)
        results = replay(suite, behaviour, user=customer)
        yield row(name, label, results, "95% FAIL")
        if behaviour.looped:
            yield from loop_profile(suite, behaviour.looped, results)
            going_on = Behaviour(seed, questions=True, regression=regression)
            results = replay(suite, going_on, user=customer, miss_policy="reuse")
            yield row(f"{name}, `--miss-policy reuse`", label, results, "95% FAIL")
    results = replay(suite, Behaviour(20, questions=True, regression="loop"), user=customer, sandbox=sandbox)
    yield row(f"{name}, sandbox", REGRESSIONS["loop"], results, "95% FAIL")


def loop_profile(suite, looped, results):
    """The same results, by how far the loop got."""
    kinds = defaultdict(list)
    for result in results:
        kinds[min(looped[suite[result.name].recording().traces[0].input], 3)].append(result)
    for answered, found in sorted(kinds.items(), reverse=True):
        yield row("", f"Of those, with {answered}{' or more' * (answered == 3)} calls answered", found, "-")


def row(suite, agent, results, target):
    tally = Counter(result.status for result in results)
    cells = [suite, agent, tally.total(), tally["PASS"], tally["FAIL"], tally["DRIFT"], target]
    return f"| {' | '.join(map(str, cells))} |"
