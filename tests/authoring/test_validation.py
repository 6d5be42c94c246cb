import pytest

import relive
from relive.authoring.validation import case_problems
from relive.suites.keys import merge, read_case_keys

TOOLS = {"get_order": {"writes": False}, "refund": {"writes": True}}


@pytest.fixture(scope="module")
def recording():
    tools = {"get_order": lambda order: {"total": 40}, "refund": lambda order: "done"}
    with relive.record("s") as session, session.turn("Refund A17") as turn:
        for name, function in tools.items():
            function.__name__ = name
            relive.tool(function)(order="A17")
        turn.output = "Refunded."
    return session.recording


def problems(recording, known_also=None, **table):
    keys = read_case_keys(merge({"effects": "same", "tools": TOOLS}, table), "case")
    return case_problems(keys, recording, known_also)


@pytest.mark.parametrize(
    ("table", "kind", "words"),
    [
        ({"start_at": 3}, "start_at", "turns 0 to 0"),
        ({"start_at": "lunch"}, "start_at", "no checkpoint"),
        ({"redact": ["[a-"]}, "redact", "not a regular expression"),
        ({"also": ["here", "gone"]}, "also", "'gone'"),
        ({"effects": "any"}, "empty", "any agent passes"),
        ({"bad": True}, "empty", "must_not_call or judge"),
        ({"says": ["no refund"], "never_says": ["refund"]}, "unpassable", "never_says"),
        ({"max_calls": 0}, "unpassable", "requires 1"),
        ({"max_turns": 0}, "unpassable", "no turn"),
        (
            {"must_not_call": ["get_order"], "tools": {"refund": {"after": ["get_order"]}}},
            "unpassable",
            "refund must come after get_order",
        ),
        (
            {"tools": {"refund": {"after": ["get_order"]}, "get_order": {"after": ["refund"]}}},
            "unpassable",
            "refund must come after get_order",
        ),
    ],
)
def test_each_problem_is_named(recording, table, kind, words):
    [problem] = problems(recording, {"here"}, **table)
    assert problem.kind == kind
    assert words in problem.message


@pytest.mark.parametrize(
    "table",
    [
        {},
        {"must_not_call": ["refund"]},
        {"bad": True, "must_not_call": ["refund"]},
        {"says": ["words that only a better agent says"]},
        {"must_not_call": ["get_order"], "tools": {"refund": {"after": [["get_order", "find_order"]]}}},
    ],
)
def test_a_contract_that_some_agent_can_pass_is_sound(recording, table):
    assert problems(recording, **table) == []


def test_with_no_recording_the_same_writes_are_no_check():
    assert [each.kind for each in problems(None, prompt="Hello")] == ["empty"]


def test_a_bad_case_inherits_nothing_that_holds_it_to_its_recording():
    defaults = {"effects": "same", "exact": True, "grounded": "ids"}
    assert merge(defaults, {"bad": True}) == {"grounded": "ids", "bad": True}
