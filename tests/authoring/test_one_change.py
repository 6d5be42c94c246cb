"""Green means tested: one small change to a pinned agent passes only by a line that `pin` gave evidence for.

The changes are those of `relive check`. `RELIVE_TEST_SEEDS=1000` tries more sets of sessions.
"""

import os
import random
import re
from contextlib import suppress

import pytest
import tomlkit

import relive
from relive.authoring.checking.breaks import breaks
from relive.authoring.checking.check import BreakTrial
from relive.authoring.pin import pin
from relive.suites.suite import open_suite
from tests.support.trades import Trade

SEEDS = int(os.environ.get("RELIVE_TEST_SEEDS", 40))
CASES_OF_A_SET = 2
CHANGES_OF_A_CALL = 16


def acting(session):
    """An agent that does what a session shows, and hides a miss as well as it can."""
    turns = iter(session.traces)

    def agent(prompt, tools):
        turn = next(turns)
        for call in turn.tool_calls:
            with suppress(LookupError):
                tools[call.name](call.input)
        return turn.output

    return agent


def is_harmless(broken, trade, record):
    """By the truth that the generator knows, and not by anything that `pin` wrote."""
    if broken.call.name not in trade.writes:
        return broken.other is None or broken.other.name not in trade.writes
    if broken.change is None:
        return False
    how, argument = broken.change.how, broken.change.path[0]
    varies = trade.may_vary(broken.call.name, argument)
    if varies == "words" and how == "a fact less":
        old, new = broken.call.arguments[argument], broken.change.value[argument]
        if trade.day_in(old) != trade.day_in(new) and trade.needs_no_day(broken.call.name, argument):
            return True
        # The call names its record anyway, and a day is the same without its year.
        return new in (old.replace(record, ""), old.replace("2031", ""))
    return varies == "all" or (varies, how) in {("order", "another order"), ("words", "another word")}


def evidence_for(line, folder):
    key, tool = re.fullmatch(r"(\w+) = .* under \[tools\.(.*)\]", line).groups()
    return tomlkit.parse((folder / "suite.toml").read_text())["tools"][tool].item(key).trivia.comment


def wrong_passes(case, replayed, trade, folder):
    record, trial = trade.records[case.name], BreakTrial(case)
    for broken in breaks(case.loaded(), CHANGES_OF_A_CALL):
        # No rule covers the other facts of a reply, nor any of them where the sessions are few.
        if broken.fact and not (case.keys.grounded and broken.fact == record):
            continue
        if replayed.run(acting(broken.session)).status != "PASS":
            continue
        excuse = trial.excuse(broken)
        if broken.fact or not (
            is_harmless(broken, trade, record) and excuse and evidence_for(excuse, folder)
        ):
            values = broken.change and (broken.call.arguments, broken.change.value)
            sides = [each.get(broken.change.path[0]) for each in values or ()]
            yield f"{case.name}: {broken.what} {sides}, excused by {excuse}"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_change_passes_unless_it_is_harmless_and_a_line_with_evidence_excuses_it(seed, tmp_path):
    trade = Trade(seed)
    pin(trade.sessions, tmp_path)
    suite, cases = relive.suite(tmp_path), open_suite(tmp_path).cases
    for session in trade.sessions:
        check = suite[session.session_id].run(acting(session))
        assert check.status == "PASS", check.explain()
    for case in cases:
        # A write that is taken for a failure gets no break, so none would show that mistake.
        assert {
            call.observation.id for call in case.loaded().world().own.calls if call.failed
        } <= trade.failed
    tried = random.Random(seed).sample(cases, min(len(cases), CASES_OF_A_SET))
    wrong = [each for case in tried for each in wrong_passes(case, suite[case.name], trade, tmp_path)]
    assert not wrong, "\n".join(wrong)


def test_the_sets_get_every_kind_of_change(tmp_path):
    seen = set()
    for seed in range(25):
        pin(Trade(seed).sessions, tmp_path / str(seed))
        for case in open_suite(tmp_path / str(seed)).cases[:CASES_OF_A_SET]:
            for broken in breaks(case.loaded(), CHANGES_OF_A_CALL):
                seen |= {broken.kind, broken.change and broken.change.how}
    assert seen >= {"dropped", "doubled", "swapped", "moved", "tool", "argument", "read", "reply"}
    assert seen >= {"an item less", "a fact less", "a negation"}
    others = ("value", "sign", "order", "digit", "unit", "currency", "scale", "name", "word")
    assert seen >= {f"another {each}" for each in others}
