"""Which of a trace's model calls and outputs are the user's message and the reply."""

import json

import pytest

from tests.formats.spans.building import CHAT, asks, calls, recording, says, span, user

SESSION = {"session.id": "s"}
LOAN = {"book": "B7", "days": 14}


def chat(number, messages, reply, **place):
    values = {"gen_ai.input.messages": json.dumps(messages), "gen_ai.output.messages": json.dumps([reply])}
    return span(number, CHAT | values, **place)


def step(number, kind, output=None, **place):
    written = {} if output is None else {"output.value": json.dumps(output)}
    return span(number, {"openinference.span.kind": kind} | SESSION | written, **place)


@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR"])
@pytest.mark.parametrize("verdict", [says("fine"), asks(("v1", "Verdict", {"fine": True}))])
def test_a_check_before_or_after_the_agent_is_not_its_words_or_its_call(kind, verdict):
    history = [
        user("Oak?"),
        asks(("c1", "stock", {})),
        {"role": "tool", "tool_call_id": "c1", "content": "4"},
    ]
    recorded = recording(
        step(1, "CHAIN"),
        step(2, kind, parent=1),
        step(3, "CHAIN", parent=2),
        chat(4, [user("Rate: Oak?")], verdict, parent=3),
        chat(5, history, says("Four."), parent=1),
        step(6, kind, parent=1),
        chat(7, [user("Rate this"), *history[1:]], verdict, parent=6),
    )
    assert (recorded.user_messages(), recorded.final_output()) == (["Oak?"], "Four.")
    assert (calls(recorded), recorded.warnings) == ([("stock", {}, "4")], [])


def test_a_check_beside_the_agents_span_does_not_hide_its_reply():
    recorded = recording(
        step(1, "CHAIN"), step(2, "AGENT", "Four.", parent=1), step(3, "EVALUATOR", "1", parent=1)
    )
    assert recorded.final_output() == "Four."


def test_an_evaluators_own_trace_is_no_turn():
    recorded = recording(
        step(1, "AGENT"),
        chat(2, [user("Oak?")], says("Four."), parent=1),
        step(1, "EVALUATOR", trace=2, name="tone"),
        chat(2, [user("Rate: Four.")], says("fine"), parent=1, trace=2),
    )
    assert [(turn.input, turn.output) for turn in recorded.traces] == [("Oak?", "Four.")]
    assert recorded.warnings == ["left out: the trace of the evaluator tone"]


@pytest.mark.parametrize("reply", [asks(("c1", "Loan", LOAN)), says(json.dumps(LOAN))])
@pytest.mark.parametrize("written", [LOAN, "Loan(book='B7', days=14)"])
def test_a_structured_response_is_the_reply_and_no_call(reply, written):
    state = {"messages": [user("Lend it"), reply], "structured_response": written}
    recorded = recording(step(1, "CHAIN", state), chat(2, [user("Lend it")], reply, parent=1))
    assert (recorded.final_output(), calls(recorded), recorded.warnings) == (LOAN, [], [])


def test_a_structured_response_with_no_model_call_traced():
    confirmed = {"role": "tool", "tool_call_id": "c1", "content": "Returning structured response: book='B7'"}
    state = {
        "messages": [user("Lend it"), asks(("c1", "Loan", LOAN)), confirmed],
        "structured_response": LOAN,
    }
    recorded = recording(step(1, "CHAIN", state))
    assert (recorded.final_output(), calls(recorded)) == (LOAN, [])


def test_a_paused_graph_does_not_reply_with_its_last_turns_response():
    asked = asks(("c1", "lend_book", LOAN))
    state = {"messages": [user("Lend it"), asked], "structured_response": LOAN, "__interrupt__": ["Sure?"]}
    recorded = recording(step(1, "CHAIN", state), chat(2, [user("Lend it")], asked, parent=1))
    assert recorded.final_output() != LOAN
    assert [call.name for call in recorded.tool_calls()] == ["lend_book"]
