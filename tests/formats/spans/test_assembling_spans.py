from itertools import permutations
from json import dumps

import pytest

from relive.formats.spans import assemble, otlp
from tests.formats.spans.building import asks, calls, chat, document, recording, says, span, told, tool, user

TOKENS = {"gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 1}
SESSION = {"session.id": "s"}


def read(*spans):
    return otlp.read_spans(document(*spans))


@pytest.mark.parametrize(("root", "child", "expected"), [("a", None, "a"), (None, "b", "b"), ("a", "b", "a")])
def test_the_roots_session_wins_in_any_arrival_order(root, child, expected):
    spans = read(span(3, {"session.id": root}), span(1, {"session.id": child}, parent=3), span(2, parent=3))
    for order in permutations(spans):
        [recorded] = assemble.recordings(order)
        assert (recorded.session_id, assemble.session_of(order)) == (expected, expected)
        assert len(recorded.select()) == 3


def test_a_missing_parent_leaves_one_turn_and_is_merged_when_it_comes():
    children = [chat(2, [user("hi")], says("hello"), parent=1), tool(3, "sky", "{}", "rain", parent=1)]
    assert (recording(*children).user_messages(), recording(*children).final_output()) == (["hi"], "hello")

    whole = recording(*children, span(1, {"input.value": "hi!"}, name="agent"))
    assert (whole.user_messages(), whole.turn(0).name, len(whole.select())) == (["hi!"], "agent", 3)


def test_a_span_sent_twice_counts_once_but_its_id_may_recur_in_another_trace():
    first, other = (chat(1, [user("hi")], says("a"), TOKENS | SESSION, trace=trace) for trace in (1, 2))
    recorded = recording(first, first, other)
    assert (len(recorded.turns()), recorded.summary["usage"]["totalTokens"]) == (2, 12)


def test_a_model_call_around_a_model_call_counts_once_and_lends_what_it_saw():
    request = asks(("c", "sky", {}))
    outer = chat(1, [says("ready"), user("hi")], request, TOKENS)
    recorded = recording(outer, chat(2, [user("hi")], "None", TOKENS, parent=1))

    [generation] = recorded.generations()
    assert recorded.summary["usage"]["totalTokens"] == 6
    assert (len(generation.input), generation.output) == (2, request)


def test_traces_of_a_session_are_turns_in_time_order_with_history_held_once():
    later = chat(1, [user("a"), says("b"), user("c")], says("d"), SESSION, trace=2)
    recorded = recording(later, chat(1, [user("a")], says("b"), SESSION))

    assert (recorded.user_messages(), recorded.final_output()) == (["a", "c"], "d")
    first, second = recorded.generations()
    assert first.input[0] is second.input[0]


def test_model_calls_traced_one_by_one_make_one_turn():
    request = asks(("c", "sky", {}))
    history = [user("a"), request, told("c", "rain")]
    recorded = recording(
        chat(1, [user("a")], request, SESSION),
        chat(1, history, says("b"), SESSION, trace=2),
        chat(1, [*history, says("b"), user("c")], says("d"), SESSION, trace=3),
    )
    assert [(turn.input, turn.output) for turn in recorded.turns()] == [("a", "b"), ("c", "d")]
    assert calls(recorded) == [("sky", {}, "rain")]


def test_ties_keep_the_sources_order_and_times_their_nanoseconds():
    spans = [tool(3, "b", at=0, parent=1), tool(2, "a", at=0, parent=1), span(1, name="root", at=0)]
    observations = recording(*spans).select()
    assert [each.name for each in observations] == ["root", "b", "a"]
    assert observations[0].start_time == "2025-06-15T15:06:40.123456789Z"


def test_a_model_call_inside_a_tool_is_not_the_reply():
    spans = [
        chat(1, [user("a")], says("b")),
        tool(2, "sum", "{}", "x"),
        chat(3, [user("y")], says("x"), parent=2),
    ]
    assert recording(*spans).final_output() == "b"


@pytest.mark.parametrize(
    ("sent", "received"),
    [
        (dumps({"args": ["hi"], "kwargs": {}}), repr({"role": "assistant", "text": "hello"})),
        (dumps({"args": ["order-7"], "kwargs": {}}), dumps({"raw": "hello", "token_usage": {}})),
        (dumps({"messages": [["user", "hi"]]}), dumps({"messages": [{"type": "ai", "content": "hello"}]})),
        (dumps({"task": "hi"}), dumps({"candidates": [{"content": {"role": "model", "parts": ["hello"]}}]})),
    ],
)
def test_the_words_are_found_in_what_a_framework_passes_around(sent, received):
    root = span(1, {"input.value": sent, "output.value": received})
    recorded = recording(root, chat(2, [user("hi")], says("Final Answer: hello"), parent=1))
    assert (recorded.user_messages(), recorded.final_output()) == (["hi"], "hello")


def test_what_an_author_set_on_the_trace_is_kept():
    sent, received = {"question": "hi", "shop": 3}, {"answer": "hello"}
    turn = recording(
        span(1, {"gateway.trace.input": dumps(sent), "gateway.trace.output": dumps(received)})
    ).turn(0)
    assert (turn.input, turn.output) == (sent, received)


def test_assembling_leaves_the_spans_as_they_are():
    wire = [chat(1, [user("a")], asks(("c", "sky", {"x": 1}))), span(2, {"input.value": "1"}, name="sky")]
    spans = read(*wire)
    assert assemble.turn_of(spans).tool_calls[0].name == "sky"
    assert spans == read(*wire)


def test_parents_in_a_circle_or_a_long_chain_are_read():
    assert len(recording(span(1, parent=2, at=0), span(2, parent=1, at=0)).select()) == 2
    assert len(recording(*(span(n, parent=n - 1, at=0) for n in range(3000, 0, -1))).select()) == 3000
