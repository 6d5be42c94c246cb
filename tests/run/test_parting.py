"""Where two conversations part, and which of their turns stand side by side."""

import pytest

import relive
from relive.reports.templating import turn_pairs
from tests.support.sessions import READ, call, session

SCRIPT = {
    "Hello": "Hi. Which order is it?",
    "It is A1": "Order A1 cost $40.",
    "Cancel it": "It is cancelled.",
    "Thanks": "Goodbye.",
}
REWORDED = {"Hello": "Good day! What is the order?", "It is A1": "The total of A1 was $40.00."}


def replay(replies, looks_up=True, **options):
    recording = session([], [call("get", "ok", id="A1")], [], [])
    for turn, (message, reply) in zip(recording.traces, SCRIPT.items(), strict=True):
        turn.input, turn.output = message, reply

    def agent(prompt, tools):
        if prompt == "It is A1" and looks_up:
            tools["get"](id="A1")
        return (SCRIPT | REWORDED | replies)[prompt]

    return (
        relive.ReplayCase.from_recording(recording, tools={"get": READ}).run(agent, **options).conversations
    )


def pairs(conversations):
    return [tuple(turn and turn.message for turn in pair) for pair in turn_pairs(conversations)]


@pytest.mark.parametrize(
    ("replies", "looks_up", "turn"),
    [
        ({}, True, None),
        ({}, False, 2),
        ({"It is A1": "The total of A1 was $45."}, True, 2),
        ({"Cancel it": "It is not cancelled."}, True, 3),
        ({"Cancel it": "Are you sure?"}, True, 3),
    ],
)
def test_other_calls_facts_and_questions_part_them_and_other_words_do_not(replies, looks_up, turn):
    assert replay(replies, looks_up).parted_at == turn


@pytest.mark.parametrize("thanks", ["Thanks", "Many thanks"])
def test_the_turns_after_an_added_question_stand_beside_their_own(thanks):
    messages = iter(["It is A1", "Cancel it", "Yes", thanks])
    replies = {"Cancel it": "Are you sure?", "Yes": "It is cancelled.", thanks: "Bye."}
    shown = replay(replies, user=lambda case, history: next(messages, None))
    assert shown.parted_at == 3
    assert pairs(shown)[2:] == [("Cancel it", "Cancel it"), (None, "Yes"), ("Thanks", thanks)]


def test_a_turn_that_was_left_out_stands_alone():
    messages = iter(["It is A1", "Thanks"])
    shown = replay({}, user=lambda case, history: next(messages, None))
    assert (shown.parted_at, pairs(shown)[2:]) == (3, [("Cancel it", None), ("Thanks", "Thanks")])
