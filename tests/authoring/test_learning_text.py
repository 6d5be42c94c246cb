"""What `pin` learns about prose arguments and the facts in replies."""

import tomllib

import pytest

import relive
from relive.authoring.pin import pin
from relive.authoring.proposer import propose_keys
from tests.support.hotel import agent, visit
from tests.support.sessions import call, session


@pytest.mark.parametrize(
    ("argument", "values", "is_text"),
    [
        ("subject", ["Your parcel is late"], True),
        ("body", ["Guten Abend Herr Roth,\n\nIhr Paket liegt bereit."], True),
        ("guest", ["Prof. Dr. Hans Peter von Berg"], False),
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


def test_html_is_prose_and_three_purposes_that_come_back_are_not():
    purposes = ["Team meeting", "Meeting the team", "A team meeting"] * 3
    letters = (f"<p>Hi,</p><p>See you in room {n} for {each}.</p>" for n, each in enumerate(purposes))
    calls = [call("book", "ok", purpose=each, html=next(letters)) for each in purposes]
    assert propose_keys(session(calls))["tools"]["book"]["text"] == ["html"]


def test_stock_phrases_are_known_facts_and_other_numbers_are_not(tmp_path):
    recordings = [visit(n) for n in range(6)]
    for each in recordings[:2]:
        each.traces[1].output = "It takes 45 days."
    pin(recordings, tmp_path)
    rules = tomllib.loads((tmp_path / "suite.toml").read_text())
    assert (rules["grounded"], rules["known_facts"]) == ("numbers", ["45 days"])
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


def settings_for(argument, values):
    return propose_keys(*(session([call("submit", "ok", **{argument: each})]) for each in values))["tools"][
        "submit"
    ]


@pytest.mark.parametrize("argument", ["text", "body", "response", "comment"])
@pytest.mark.parametrize(
    "values",
    [
        ["make deploy to staging"],
        ["Accept offer"],
        ["accept offer", "decline offer"] * 5,
        ["Your claim was approved.", "Sorry, we cannot pay this claim."] * 5,
        [f"Claim C{n} was {['approved', 'denied'][n % 2]}." for n in range(10)],
        [f"kubectl delete pod {name}" for name in ("web", "db", "cache", "queue")],
    ],
)
def test_a_name_alone_makes_nothing_prose(argument, values):
    assert "text" not in settings_for(argument, values)


@pytest.mark.parametrize(
    "letter",
    [
        "Ihre Bestellung A17 wurde storniert.",
        "Мы вернули вам деньги.",
        "我们已经为您退款。",
        "हमने आपका पैसा लौटा दिया है।",
    ],
)
def test_one_letter_in_any_script_is_prose(letter):
    assert settings_for("letter", [letter])["text"] == ["letter"]


@pytest.mark.parametrize(
    ("without", "may_omit"),
    [
        ("Your refund for order A{} is on its way.", {"body": ["amount"]}),
        ("Order A{} has a new address.", None),
    ],
)
def test_an_amount_may_go_only_where_like_texts_lack_one(without, may_omit):
    letters = [f"We refunded ${n} for order A{n}." if n % 2 else without.format(n) for n in range(10, 20)]
    settings = settings_for("body", letters)
    assert (settings["text"], settings.get("may_omit")) == (["body"], may_omit)


def test_the_few_subjects_of_freely_worded_letters_are_prose():
    subjects = ["Your refund", "We have paid you back", "About your order"] * 3
    letters = [call("send", "ok", subject=each, body=f"We refunded ${n}.") for n, each in enumerate(subjects)]
    assert propose_keys(session(letters))["tools"]["send"]["text"] == ["subject", "body"]
    assert "text" not in settings_for("subject", subjects)


@pytest.mark.parametrize("choices", [5, 9])
def test_any_number_of_choices_that_keep_coming_back_is_no_prose(choices):
    faults = ["late", "broken", "dirty", "small", "large", "wrong", "old", "loud", "wet"]
    reasons = [f"{faults[n]} and {faults[n - 1]} item" for n in range(choices)]
    assert "text" in settings_for("reason", reasons)
    assert "text" not in settings_for("reason", reasons * 4)


def test_a_code_may_go_only_where_like_texts_lack_one():
    def settings(lacks):
        sessions = []
        for n in range(10):
            body = "Your room is ready for you." if lacks(n) else f"Your room is ready, use {7000 + n}."
            sessions.append(session([call("get", {"pin": 7000 + n}), call("send", "ok", body=body)]))
        return propose_keys(*sessions)["tools"]["send"]

    assert settings(lambda n: n % 2)["may_omit"] == {"body": ["code"]}
    assert "may_omit" not in settings(lambda n: False)


def test_a_command_is_no_prose_however_well_it_reads():
    recording = session([call("run_command", "ok", text="Restart the staging server now.")])
    assert "text" not in propose_keys(recording)["tools"]["run_command"]
