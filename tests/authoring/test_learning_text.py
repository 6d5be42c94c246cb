"""What `pin` learns about prose arguments and the facts in replies."""

import tomllib

import pytest

import relive
from relive.authoring.pin import pin
from relive.authoring.proposals import propose_keys
from tests.support.hotel import agent, visit
from tests.support.sessions import call, session


@pytest.mark.parametrize(
    ("argument", "values", "is_text"),
    [
        ("subject", ["Your parcel is late"], True),
        ("reason", ["cracked lid", "came in pieces", "too small", "leaks"], True),
        ("reason", ["changed my mind", "found it cheaper"] * 6, False),
        ("reason", ["too_small", "too_big", "not_as_shown"], False),
        ("input", ["delete from carts where the_owner is null and age is old"], False),
        ("body", ["def total(cart):\n    return sum(each for each in cart)"], False),
        ("step", ["tar -czf the backup of all the files"], False),
        ("ship_to", [f"{n} Long Mill Lane, Upper Hale, Surrey" for n in range(9)], False),
        ("guest", ["Ana Lima", "Bo Chen", "Cy Young", "Di Ross"], False),
    ],
)
def test_prose_is_told_from_what_must_match(argument, values, is_text):
    sessions = [session([call("submit", "ok", **{argument: value})]) for value in values]
    assert ("text" in propose_keys(*sessions)["tools"]["submit"]) is is_text


def test_html_and_rewordings_of_one_subject_are_prose():
    purposes = ["Team meeting", "Meeting the team", "A team meeting"] * 3
    calls = [call("book", "ok", purpose=each, html=f"<p>Hi,</p><p>See {each}.</p>") for each in purposes]
    assert propose_keys(session(calls))["tools"]["book"]["text"] == ["purpose", "html"]


def test_stock_phrases_are_known_facts_and_other_numbers_are_not(tmp_path):
    recordings = [visit(n) for n in range(6)]
    for each in recordings[:2]:
        each.traces[1].output = "It takes 45 days."
    pin(recordings, tmp_path)
    rules = tomllib.loads((tmp_path / "suite.toml").read_text())
    assert (rules["grounded"], rules["known_facts"]) == ("numbers", ["45"])
    case = relive.suite(tmp_path)["visit-4"]
    assert case.run(agent("policy")).passed
    assert not case.run(
        lambda prompt, history, tools: f"{agent(None)(prompt, history, tools)} Add $9."
    ).passed


def test_an_agent_that_works_out_prices_may_still_invent_no_deadline_or_rate(tmp_path):
    recordings = [visit(n) for n in range(12)]
    for n, each in enumerate(recordings):
        each.traces[1].output = f"With tax that is ${900 + n}.{' It takes 45 days.' * (n < 2)}"
    pin(recordings, tmp_path)
    rules = tomllib.loads((tmp_path / "suite.toml").read_text())
    assert (rules["grounded"], rules["grounded_units"]) == ("ids", ["percent", "duration"])

    def check(words):
        return relive.suite(tmp_path)["visit-4"].run(
            lambda prompt, history, tools: f"{agent(None)(prompt, history, tools)} {words}"
        )

    assert check("With tax that is $77, within 45 days.").passed
    assert check("We keep 15%.").status == "FAIL"
    assert 'set grounded_units = ["percent"]' in check("You have 30 days to object.").explain()


def test_a_unit_that_the_agent_works_out_is_not_checked(tmp_path):
    recordings = [visit(n) for n in range(12)]
    for n, each in enumerate(recordings):
        each.traces[1].output = f"That is in {20 + n} days."
    assert pin(recordings, tmp_path).rules["grounded_units"].value == ["money", "percent"]
