"""A turn may span several traces, and a trace hold several turns. Lists, pages and forms count turns."""

import random

import pytest

from tests.support.otlp_requests import ok, send, span, trace_id


def bare_turn(number):
    """Three traces, as an agent with no span around its loop makes them. Its tool call fails."""
    user = {"role": "user", "content": f"Refund A{number}"}
    call = {"id": f"c{number}", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    answer = {"role": "tool", "tool_call_id": f"c{number}", "content": "Error: too late"}
    reply = {"role": "assistant", "content": f"Sorry, pumpkin{number}x"}
    steps = [
        {"type": "generation", "input": [user], "output": asking},
        {"type": "tool", "name": "refund", "input": {}, "output": answer["content"]},
        {"type": "generation", "input": [user, asking, answer], "output": reply},
    ]
    return [span(at, at, session="s", at=at * 10, **step) for at, step in enumerate(steps, 3 * number)]


def whole_chat(trace=1):
    """A script's `main` around two exchanges."""
    one = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi there"}]
    two = [*one, {"role": "user", "content": "Any news?"}, {"role": "assistant", "content": "None so far"}]
    calls = [
        span(trace, at, 1, at=at, type="generation", input=chat[:-1], output=chat[-1])
        for at, chat in ((2, one), (3, two))
    ]
    return [span(trace, 1, name="main", session="s"), *calls]


def counts(api):
    (listed,) = ok(api.get("/sessions"))["data"]
    return listed["traceCount"], listed["errorCount"], listed["observationCount"]


def test_a_session_of_over_200_traces_is_counted_as_it_is_read(visitor):
    api = visitor.project.api
    send(api, *(each for number in range(1, 70) for each in bare_turn(number)))
    for each in bare_turn(70):
        send(api, each)
    assert counts(api) == (70, 70, 210) and len(ok(api.get("/sessions/s"))["traces"]) == 70
    assert "Found in turn 70" in visitor.read("/sessions", q="pumpkin70x").text


@pytest.mark.parametrize("seed", range(2))
def test_the_count_holds_in_any_order_of_arrival(visitor, seed):
    api, spans = visitor.project.api, [*whole_chat(), *bare_turn(1), *bare_turn(2), *bare_turn(3)]
    random.Random(seed).shuffle(spans)
    send(api, whole_chat()[0])
    for each in spans:
        send(api, each)
        turns = ok(api.get("/sessions/s"))["traces"]
        assert counts(api)[::2] == (len(turns), sum(len(turn["observations"]) for turn in turns))


def test_a_trace_that_holds_a_whole_chat_is_two_turns(visitor):
    api = visitor.project.api
    send(api, *whole_chat())
    assert [turn["input"] for turn in ok(api.get("/sessions/s/recording"))["turns"]] == ["Hello", "Any news?"]
    assert counts(api)[0] == 2
    first, second = (visitor.read(link) for link in visitor.read("/session", id="s").links("/trace?"))
    assert "Hi there" in visitor.read("/trace", id=trace_id(1)).text and "None so far" not in first.text
    assert "None so far" in visitor.read(second.links("/observation?")[-1]).text
    document = ok(api.get("/sessions/s/recording"))
    ok(api.put("/sessions/s/recording", json=document))
    assert ok(api.get("/sessions/s/recording"))["turns"] == document["turns"]


def test_an_evaluators_trace_is_no_turn(visitor):
    api = visitor.project.api
    send(api, span(1, 1, session="s", input="Hello", output="Hi"))
    send(api, span(2, 1, session="s", at=9, type="evaluator", input="Hi", output="polite"))
    assert counts(api)[0] == len(ok(api.get("/sessions/s"))["traces"]) == 1


def test_the_form_starts_a_case_at_the_turn_that_the_page_shows(visitor):
    api = visitor.project.api
    send(api, *bare_turn(1), *bare_turn(2))
    form = {"set": "shop", "name": "a", "says": "Sorry"}
    assert "has no turn 3" in visitor.submit("/session/add?id=s", form | {"turn": "3"}).text
    assert visitor.submit("/session/add?id=s", form | {"turn": "2"}).status_code == 303
    assert ok(api.get("/dataset-items"))["data"][0]["metadata"]["startAt"] == 1
