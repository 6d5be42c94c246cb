"""The `ignore_in_prompt` that `pin` proposes, and where a proposed pattern starts and ends."""

import re
import tomllib
from datetime import date, timedelta

import openai
import pytest

import relive
from relive import Observation
from relive.authoring.learn.own_dates import OwnDates
from relive.authoring.learn.prompts import changing_parts
from relive.authoring.learn.session import Session
from relive.authoring.pin import pin
from tests.support.sessions import session

MOMENT = "2031-04-02T09:05:11Z"


def recorded(prompt, moment=MOMENT):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "message 0"}]
    reply = {"role": "assistant", "content": "reply 0"}
    recording = session([Observation("", "GENERATION", model="gpt-4o", input=messages, output=reply)])
    recording.traces[0].start_time = moment
    return recording


def proposed(*recordings):
    learner = OwnDates()
    for each in recordings:
        learner.add(Session(each, {}))
    return [pattern for each in learner.for_suite().values() for pattern in each.value]


def left_out(patterns, prompt):
    return [found[0] for pattern in patterns for found in re.finditer(pattern, prompt)]


def test_a_pinned_case_passes_the_next_day_but_not_with_another_deadline(tmp_path):
    prompt = "You are an agent. Today is {}. Claims close on {}.".format
    pin([recorded(prompt("2031-04-02", "2031-06-01"))], tmp_path)
    text = (tmp_path / "suite.toml").read_text()
    assert tomllib.loads(text)["ignore_in_prompt"] == [r"Today is \d{4}-\d\d-\d\d"]
    assert "own date or time there in 1 session, such as 2031-04-02" in text
    [case] = relive.suite(tmp_path)

    def status(*days):
        def agent(message):
            messages = [{"role": "system", "content": prompt(*days)}, {"role": "user", "content": message}]
            reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages)
            return reply.choices[0].message.content

        return case.run(agent, model="recorded").status

    assert [status("2031-04-03", end) for end in ("2031-06-01", "2031-06-02")] == ["PASS", "DRIFT"]


@pytest.mark.parametrize(
    "spelled",
    [
        "Current time: {:%A, %B %d, %Y} 09:05:11 AM",
        "Today is {:%Y-%m-%d (%A)}",
        "Today is {:%a %b %d %Y}",
        "Today is {:%d/%m/%Y}",
        "<today>{:%Y/%m/%d}",
        "Today, {:%d %B %Y}",
    ],
)
def test_the_pattern_covers_the_value_and_its_label_on_any_day(spelled):
    day = date(2031, 4, 2)
    patterns = proposed(recorded(f"Be kind. {spelled.format(day)}. We open at 9:05."))
    for days in range(0, 400, 37):
        phrase = spelled.format(day + timedelta(days))
        assert left_out(patterns, f"Be kind. Be brief! {phrase}. We open at 9:05.") == [phrase]


def test_a_time_alone_must_be_called_the_present_and_fit_the_clock():
    prompt = "It is now {}. We open at 9:05.".format
    assert left_out(proposed(recorded(prompt("14:35"))), prompt("7:00")) == ["It is now 7:00"]
    assert not proposed(recorded(prompt("14:41")))


@pytest.mark.parametrize("moment", [None, "yesterday", "0001-01-01T00:00:00Z", "2031-04-04T09:00:00Z"])
def test_nothing_is_proposed_for_a_date_that_is_not_known_to_be_the_sessions(moment):
    assert not proposed(recorded("Today is 2031-04-02.", moment))


def test_a_place_that_holds_another_day_in_any_session_is_business_data():
    assert not proposed(*(recorded(f"Ordered on {day}.") for day in ("2031-04-02", "2031-03-11")))


@pytest.mark.parametrize(
    ("prompt", "label"),
    [
        ("You are an agent. Today is {}.", "Today is "),
        ("You help Ann, today is {}.", "today is "),
        ("Date: {}\nDue Date: 2031-09-01", "Date: "),
        ("Be kind. {} is today. 2031-09-01 is the deadline.", ""),
        ("Be kind. {}. Offers end 2031-09-01.", ""),
        ("{}\nOffers end 2031-09-01.", ""),
        ("Today the date is {}. At the end the date is 2031-09-01.", "Today the date is "),
    ],
)
def test_pin_and_update_propose_one_pattern_that_spares_other_dates(prompt, label):
    patterns = proposed(recorded(prompt.format("2031-04-02")))
    assert changing_parts(prompt.format("2031-04-02"), prompt.format("2031-04-03")).value == patterns
    edited = prompt.replace("agent. ", "agent. Be brief. ").replace("kind. ", "kind. Be brief. ")
    assert left_out(patterns, edited.format("2032-11-30")) == [f"{label}2032-11-30"]


def test_nothing_is_proposed_where_no_pattern_tells_the_date_from_a_deadline():
    prompt = "Days:\n- {}\n- 2031-09-01".format
    assert not proposed(recorded(prompt("2031-04-02")))
    assert changing_parts(prompt("2031-04-02"), prompt("2031-04-03")) is None
