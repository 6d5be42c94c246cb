"""A prompt with a part that changes by itself, under the recorded model."""

import datetime

import pydantic_ai
import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import relive
from relive.authoring.learn.prompts import changing_parts


def desk(instructions):
    def reserve(day: datetime.date) -> str:
        return "reserved"

    def model(messages, info):
        return ModelResponse(
            [TextPart("Done.") if messages[1:] else ToolCallPart("reserve", {"day": "2031-05-06"})]
        )

    return relive.attach(pydantic_ai.Agent(FunctionModel(model), instructions=instructions, tools=[reserve]))


def case_of(instructions, redact=(), **keys):
    with relive.record("day", redact=redact) as session, session.turn("Next week") as turn:
        turn.output = desk(instructions).run_sync("Next week").output
    return relive.ReplayCase.from_recording(
        session.recording, effects="same", tools={"reserve": {"writes": True}}, **keys
    )


def test_only_what_a_pattern_matches_is_left_out():
    case = case_of("Today is 2031-04-02. Open until 2031-09-01.", ignore_in_prompt=r"Today is [\d-]+")
    today = ["Today is 2031-04-03. Open until 2031-09-01.", "Today is 2031-04-03. Open until 2031-09-02."]
    assert [case.run(desk(each), model="recorded").status for each in today] == ["PASS", "DRIFT"]
    assert "2031-04-02" in str(case.recording().generations()[0].input)
    assert "set ignore_in_prompt" in case.run(desk(today[1]), model="recorded").explain()


def test_a_pattern_that_cannot_be_read_is_refused():
    with pytest.raises(relive.SuiteError, match="ignore_in_prompt has"):
        case_of("Hello", ignore_in_prompt=["("])


def test_a_masked_date_still_reaches_a_tool_that_takes_a_date():
    case = case_of("Today is 2031-04-02.", redact=[r"\d{4}-\d\d-\d\d"])
    check = case.run(desk("Today is 2031-04-03."), model="recorded")
    assert check.passed, check.explain()


@pytest.mark.parametrize(
    ("recorded", "today", "later"),
    [
        ("2031-04-02", "2031-04-03", "2032-11-30"),
        (
            "Wednesday, April 2, 2031 at 9:05 AM",
            "Wednesday, April 2, 2031 at 9:07 AM",
            "Friday, May 16, 2031 at 11:00 PM",
        ),
        ("2031-04-02T09:05:11.5+00:00", "2031-04-02T09:05:12.25+00:00", "2031-05-01T00:00:00+00:00"),
        (
            "3f2a9c1e-77aa-4d2b-9c1e-0a1b2c3d4e5f",
            "9d1b7e44-12cd-4f6a-8b3c-5e6f7a8b9c0d",
            "0123456789abcdef0123456789abcdef",
        ),
    ],
)
def test_a_proposed_pattern_covers_later_values_and_no_other_place(recorded, today, later):
    prompt = "Be brief.\nThe moment is {}. Offers end {}.".format
    proposal = changing_parts(prompt(recorded, "2031-09-01"), prompt(today, "2031-09-01"))
    case = case_of(prompt(recorded, "2031-09-01"), ignore_in_prompt=proposal.value)
    statuses = [
        case.run(desk(prompt(later, end)), model="recorded").status for end in ("2031-09-01", "2031-09-02")
    ]
    assert statuses == ["PASS", "DRIFT"]


@pytest.mark.parametrize(
    "today", ["It is 2031-04-03. Refund up to $400.", "It is 2031-04-02. Refund up to $40."]
)
def test_nothing_is_proposed_for_another_change_or_for_none(today):
    assert changing_parts("It is 2031-04-02. Refund up to $40.", today) is None
