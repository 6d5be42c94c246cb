"""Which reads `pin` lets the sessions of a suite share, and which writes it lets them outlast."""

import pytest

import relive
from relive.authoring.learn.rules import RuleSurvey
from relive.authoring.learn.session import Session
from relive.authoring.pin import pin
from relive.data.settings import ToolSettings
from tests.support.sessions import call, codes, judge, session

MAIL, PAY = call("mail", "sent", to="kim"), call("pay", "ok", bill="B7")


def learned(setting, sessions, users=None):
    """The value of a setting for each tool that gets one."""
    reads = RuleSurvey()
    for number, calls in enumerate(sessions):
        recording = session(calls, id=f"s{number}")
        recording.metadata = {"userId": users(number)} if users else {}
        reads.add(Session(recording, {each.name: ToolSettings(each in (MAIL, PAY)) for each in calls}))
    return {name: found[setting].value for name, found in reads.for_tools().items() if setting in found}


@pytest.mark.parametrize("same_start", [True, False])
def test_reads_are_shared_only_from_one_starting_state(tmp_path, same_start):
    def reads(n):
        id = f"U{n % 2}"
        return [call("get_plan", "gold", id=id), call("get_usage", 3 if same_start else n, id=id)]

    tools = pin([session(reads(n), id=f"s{n}") for n in range(12)], tmp_path).new_tools
    assert ["shared" in each for each in tools.values()] == [same_start] * 2


@pytest.mark.parametrize(
    ("tool", "argument", "values"),
    [
        ("get_profile", None, [None]),
        ("get_profile", "user_id", ["me", "self"]),
        ("get_plan", "id", ["U1"]),
        ("list_orders", "status", ["open", "closed"]),
        ("list_orders", "limit", [100, 500]),
        ("get_statement", "period", ["2024-Q1", "2024-Q2"]),
        ("get_address", "address_id", [1, 2]),
        ("get_cart", "store_id", ["S100", "S200"]),
        ("get_my_card", "card_id", ["C100", "C200"]),
        ("get_order", "order_id", ["A100", "A200", None]),
    ],
)
def test_a_read_that_may_be_about_the_current_user_needs_different_users(tool, argument, values):
    sessions = [[call(tool, "the same", **({argument: value} if value else {}))] for value in values * 6]
    assert not learned("shared", sessions)
    assert not learned("shared", sessions, users=lambda _: "ann")
    assert learned("shared", sessions, users=str) == {tool: True}


@pytest.mark.parametrize("argument", ["order", "order_id", "orderNumber", "id", "customer_email"])
def test_a_read_that_names_its_record_is_shared(argument):
    sessions = [[call("get_order", n % 2, **{argument: f"A{n % 2}"})] for n in range(6)]
    assert learned("shared", sessions) == {"get_order": True}


def test_the_person_whom_a_session_looks_up_is_its_user():
    def sessions(argument):
        return [[call("look", n, **{argument: f"X{n}"}), call("list_plans", ["gold"])] for n in range(5)]

    assert learned("shared", sessions("user_id")) == {"list_plans": True}
    assert not learned("shared", sessions("order_id"))


def article(text="Ask us."):
    return call("help", text, topic="returns")


def test_an_exception_needs_equal_answers_with_and_without_the_write():
    assert learned("unchanged_by", [[article(), PAY], *[[MAIL, article(), PAY]] * 3]) == {"help": ["mail"]}
    assert learned("unchanged_by", [[article(), MAIL, PAY, article()]] * 3) == {"help": ["mail", "pay"]}


@pytest.mark.parametrize(
    "sessions",
    [
        [[article(), MAIL]] * 5,
        [[MAIL, article()]] * 5,
        [[article(), MAIL, *[article()] * 5]] * 2,
        [*[[article(), MAIL, article()]] * 5, [PAY, article("Closed.")]],
        [[article("Error: down"), MAIL, article("Error: down")]] * 5,
        [[article("[REDACTED-email-1]")], *[[MAIL, article("[REDACTED-email-1]")]] * 5],
    ],
    ids=["never after", "never without", "too seldom", "it once differed", "no answer", "masked"],
)
def test_no_exception_without_that_evidence(sessions):
    assert not learned("unchanged_by", sessions)


def test_pin_writes_the_exception_with_its_evidence_and_a_replay_follows_it(tmp_path):
    def calls():
        return [call("get_help", "Ask us.", topic="returns"), call("send_email", "sent", to="kim")]

    pin([session([*calls(), *calls()[: n % 2]], id=f"s{n}") for n in range(6)], tmp_path)
    written = (tmp_path / "suite.toml").read_text()
    assert 'unchanged_by = ["send_email"]' in written
    assert "3 after send_email" in written
    assert "stale" not in codes(judge(relive.suite(tmp_path)["s0"], *reversed(calls())))
