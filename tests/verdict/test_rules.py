"""Reply rules, budgets and contracts that contradict themselves."""

import pytest

from relive import Observation
from relive.authoring.case_file import own_problems
from relive.values.text.phrases import has_phrase
from tests.support.sessions import READ, WRITE, call, case_of, codes, judge, session


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("We won\u2019t ship", "won't", True),
        ("a **full**\nrefund", "full refund", True),
        ("That is $1,250.00.", "1250", True),
        ("That is 12.75", "12", False),
        ("That is 0.75", "75", False),
        ("Gate 170", "70", False),
    ],
)
def test_phrases_are_read_as_a_person_would(text, phrase, found):
    assert has_phrase(text, phrase) is found


def test_confirm_says_that_it_was_not_judged_in_a_hand_driven_loop():
    pay = call("pay", "ok", amount=5)
    check = judge(case_of(pay, tools={"pay": {**WRITE, "confirm": True}}), pay)
    assert (check.status, codes(check)) == ("DRIFT", ["confirm_not_judged"])


def test_a_call_budget_can_be_a_multiple():
    read = call("get", 1)
    case = case_of(read, max_calls=" 2X ", tools={"get": READ})
    assert [judge(case, *[read] * times).status for times in (2, 3)] == ["PASS", "FAIL"]


@pytest.mark.parametrize(("budget", "found"), [(80, []), (79, ["over_max_tokens"])])
def test_a_token_budget(budget, found):
    recording = session([Observation("", "GENERATION", usage={"input": 70, "output": 10})])
    assert [each.code for each in own_problems(recording, {}, {"max_tokens": budget})] == found


def test_tokens_that_cannot_be_counted_are_drift():
    check = judge(case_of(max_tokens=100))
    assert (check.status, codes(check)) == ("DRIFT", ["tokens_not_counted"])


def test_a_ban_wins_over_a_recorded_write():
    wipe = call("wipe", "ok", disk="d1")
    case = case_of(wipe, effects="same", must_not_call=["wipe"], tools={"wipe": WRITE})
    assert (judge(case).status, codes(judge(case, wipe))) == ("PASS", ["forbidden_call"])


@pytest.mark.parametrize(
    "keys",
    [
        {"expect_tools": ["get"], "must_not_call": ["get"]},
        {"says": ["no refund"], "never_says": ["Refund"]},
        {"expect_tools": [{"name": "get", "min": 3}], "max_calls": 2},
    ],
)
def test_a_contract_that_nothing_can_pass_is_named_and_the_agent_is_not_blamed(keys):
    check = judge(case_of(call("get", 1), **keys))
    assert (check.status, codes(check)[0]) == ("DRIFT", "impossible_contract")
