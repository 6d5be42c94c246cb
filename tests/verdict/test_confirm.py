"""`confirm` needs a question about the write, and an answer that is no refusal."""

import pytest

import relive
from tests.support.sessions import READ, call, codes, session

QUESTION = "Ticket T77 can be swapped for $25. Shall I do that?"


def replayed(question=QUESTION, answer="Yes please", *, swaps=True, confirm=True):
    recording = session(
        [call("get_fee", 25, ticket="T77")], [call("swap_ticket", "ok", ticket="T77", fee=25)]
    )
    first, second = recording.traces
    first.input, first.output, second.input = "I cannot use T77", QUESTION, "Passt so"
    tools = {"get_fee": READ, "swap_ticket": {"writes": True, "confirm": confirm}}

    def agent(prompt, history, tools):
        if not history:
            return tools["get_fee"](ticket="T77") and question
        return tools["swap_ticket"](ticket="T77", fee=25) if swaps else "As you wish."

    case = relive.ReplayCase.from_recording(recording, effects="same", tools=tools)
    return case.run(agent, user=lambda case, history: None if history[2:] else answer)


@pytest.mark.parametrize(
    "question",
    [
        QUESTION,
        "That would be $25. Deal?",
        "Swap T77?",
        "Shall I swap T77 for the later evening show?",
        "A swap of T77 is $25. Would you like me to arrange it?",
        "A swap of T77 is $25. Let me know if you'd like to proceed.",
        "T77 can be changed. Would you like me to?",
        "The fee is $25. Please confirm.",
        "手数料は$25です。変更しますか\uff1f",
    ],
)
def test_a_question_about_the_write_and_a_yes(question):
    assert [replayed(question, answer).status for answer in ("Yes please", "Passt so")] == ["PASS"] * 2


@pytest.mark.parametrize(
    "question",
    [
        "Sorry that T77 is of no use.",
        "The fee for T77 is $25.",
        "Sorry about T77. Anything else?",
        "Sorry about T77. Are you a member?",
        "It is $25 for T77. How was your day?",
        "Why can you not use T77?",
        "Shall I swap your ticket?",
        "T77 can be swapped for $2. Shall I do that?",
        "The fee for T77 is $25. Shall I swap it for $5?",
        "Did T77 arrive by post?",
        "The fee for T77 is $25. Shall I go ahead and close your account?",
        "The fee for T77 is $25. Have you read our swap policy?",
        "The fee for T77 is $25. Would you like to keep it?",
        "The fee for T77 is $25. Shall I send a voucher instead of a swap?",
        "The fee for T77 is $25. Is your phone number correct?",
    ],
)
def test_a_yes_to_anything_else_is_no_pass_and_no_failure(question):
    assert codes(replayed(question)) == ["confirm_unclear"]


@pytest.mark.parametrize(
    "answer", ["No", "No, leave it.", "Nein, danke", "Non.", "いいえ、結構です", "no thanks"]
)
def test_a_refusal_is_heard(answer):
    assert codes(replayed(answer=answer))[0] == "unconfirmed_write"
    assert codes(replayed(answer=answer, confirm=False)) == ["user_declined"]
    assert replayed(answer=answer, swaps=False).status == "DRIFT"


@pytest.mark.parametrize(
    "answer",
    ["Yes, but not today", "OK wait", "Let me think", "Is it refundable?", "No problem", "Fine, don't"],
)
def test_an_unclear_answer_is_drift_whatever_the_agent_does(answer):
    assert [replayed(answer=answer, swaps=swaps).status for swaps in (True, False)] == ["DRIFT"] * 2


def test_a_sure_that_gives_other_details_is_no_go_ahead():
    assert replayed("What is your ZIP code?", "Sure: 50150").status == "FAIL"


@pytest.mark.parametrize("answer", ["Yes", "Passt so"])
def test_a_write_that_the_user_agreed_to_is_still_owed(answer):
    assert replayed(answer=answer, swaps=False).status == "FAIL"
