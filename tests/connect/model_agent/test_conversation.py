"""A model in a loop over the stubs, and what its endpoint's failures do to the verdict."""

import json
import pickle
import threading
from contextlib import contextmanager
from functools import partial

import pytest

import relive
from relive.authoring.pin import pin
from relive.formats.chats.chat_log import from_chat
from relive.messages.apis.api import Wire
from tests.connect.model_agent.shop import PROMPT, TOOLS, answered, case, clerk, codes, log, user
from tests.support.logged_replies import logged_replies
from tests.support.scripted_model import calls, says
from tests.support.server import free_port

KEY = "plain-words-as-a-key"


def in_second_turn(reply):
    return lambda messages: reply if messages[-1]["content"] == "Refund it" else clerk(messages)


def completion(message, reason):
    body = {"choices": [{"message": message, "finish_reason": reason}]}
    return Wire(200, {}, json.dumps(body | {"usage": {"prompt_tokens": 1, "completion_tokens": 1}}).encode())


def test_the_model_gets_the_recorded_prompt_and_tools_and_its_own_traffic(model, agent):
    check = case().run(agent)
    assert (check.status, check.findings, check.tokens, check.output) == ("PASS", [], 60, "I refunded 40.")
    last = model.requests[-1]
    assert (last["model"], last["tools"], last["messages"][0]["content"]) == ("small", TOOLS, PROMPT)
    roles = " ".join(each["role"] for each in last["messages"])
    assert roles == "system user assistant tool assistant user assistant tool"


def test_a_wrong_amount_fails(model, agent):
    model.script = partial(clerk, factor=100)
    check = case().run(agent)
    assert (check.status, codes(check)[0]) == ("FAIL", "changed_write")


def test_a_model_that_needs_no_tool_passes_a_case_that_asks_for_none(model, agent):
    model.script = lambda _: says("It is lost.")
    assert case(log(messages=log()["messages"][:5])).run(agent).status == "PASS"
    assert case().run(agent).status == "FAIL"


def test_parallel_calls_get_an_answer_a_miss_and_a_recorded_error(model, agent):
    recording = from_chat(log(messages=[*log()["messages"][:4], *answered("get_order", {"id": "B2"}, "")]))
    recording.tool_calls()[1].output, recording.tool_calls()[1].error = None, "no such order"
    asking = calls(*(("get_order", {"id": each}) for each in ("A1", "B2", "C3")))
    model.script = lambda messages: says("Lost.") if messages[-1]["role"] == "tool" else asking
    assert case(recording).run(agent).status == "DRIFT"
    answers = model.requests[-1]["messages"][-3:]
    assert [each["tool_call_id"] for each in answers] == [each["id"] for each in asking["tool_calls"]]
    assert [each["content"] for each in answers[:2]] == ['{"total": 40}', "Error: no such order"]
    assert answers[2]["content"].startswith("Error: ") and "C3" in answers[2]["content"]


@pytest.mark.parametrize("arguments", ['{"id": "A1"', '["A1"]', "null", '{"a":' * 3000 + "1" + "}" * 3000])
def test_arguments_that_are_no_object_are_logged_and_never_pass(model, agent, arguments):
    broken = calls(("get_order", arguments))
    model.script = lambda messages: says("Lost.") if messages[-1]["role"] == "tool" else broken
    short = log(messages=log()["messages"][:5])
    check = case(short, tools={"get_order": {"writes": False, "returns": "ok"}}).run(agent)
    assert (check.status, check.calls, codes(check)) == ("DRIFT", 1, ["unreadable_call"])
    asked, answer = model.requests[-1]["messages"][-2:]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"input": arguments}
    assert "not a JSON object" in answer["content"]
    assert case(short, must_not_call=["get_order"]).run(agent).status == "FAIL"


def test_a_model_that_never_stops_is_stopped_and_fails(model, agent):
    model.script = lambda _: calls(("get_order", {"id": "A1"}))
    check = case().run(agent)
    assert (check.status, len(model.requests)) == ("FAIL", 22)
    assert "still calling tools after 22 replies" in check.explain()


def test_what_a_model_only_thought_is_not_said(model, agent):
    model.script = lambda _: says("<think>Say that it is lost.</think> It is here.")
    check = case(log(messages=log()["messages"][:5]), says=["lost"]).run(agent)
    assert (check.status, check.output) == ("FAIL", "It is here.")


@pytest.mark.parametrize(
    ("reply", "cause", "tries"),
    [
        (Wire(401, {}, f"bad key {KEY}".encode()), "401: bad key ...; check RELIVE_AGENT_KEY", 1),
        (Wire(429, {"Retry-After": "0"}, b"slow down"), "429: slow down", 3),
        (Wire(200, {}, b"<html>"), "no chat completion: <html>", 1),
        (Wire(200, {}, json.dumps({"error": {"message": f"{KEY} has no credit"}}).encode()), "no credit", 1),
        (completion(calls(("refund", {"id": "A1", "amount": 4})), "length"), '"length"', 1),
        (completion(says(None), "content_filter"), '"content_filter"', 1),
    ],
)
def test_a_providers_failure_is_drift_with_its_cause(model, agent, monkeypatch, reply, cause, tries):
    monkeypatch.setenv("RELIVE_AGENT_KEY", KEY)
    model.script = in_second_turn(reply)
    strict = case(says=["refunded"], output_exact=True, expect_tools=["refund"], max_tokens=1000)
    check = strict.run(agent, scorers=[lambda **_: 0])
    assert (check.status, codes(check)[0], len(model.requests)) == ("DRIFT", "provider_failed", 2 + tries)
    assert cause in check.findings[0].message
    assert KEY.encode() not in pickle.dumps([check, agent])


def test_a_fault_before_the_providers_failure_still_fails(model, agent):
    model.script = in_second_turn(Wire(400, {}, b"too long"))
    assert case(must_not_call=["get_order"]).run(agent).status == "FAIL"


def test_an_endpoint_that_is_down_or_late_is_drift(model, agent):
    down = case().run(relive.ModelAgent("small", f"http://127.0.0.1:{free_port()}/v1"))
    assert (down.status, codes(down)[0]) == ("DRIFT", "provider_failed")
    released = threading.Event()
    model.script = lambda messages: released.wait() and clerk(messages)
    late = case().run(agent, timeout_seconds=0.5)
    released.set()
    assert (late.status, codes(late)[0]) == ("DRIFT", "provider_failed")


def test_the_key_goes_in_the_header_and_nowhere_else(model, monkeypatch):
    from relive.connect.listener import HttpRequest

    seen, read = [], HttpRequest.read_body
    monkeypatch.setattr(
        HttpRequest, "read_body", lambda it: seen.append(it.headers["Authorization"]) or read(it)
    )
    monkeypatch.setenv("RELIVE_AGENT_KEY", "from-the-environment")
    model.script = lambda _: Wire(403, {}, seen[-1].encode())
    for key in (None, KEY):
        agent = relive.ModelAgent("small", model.openai_url, key=key)
        report = relive.ReplaySuite([case()]).run(agent)
        assert seen[-1] == f"Bearer {key or 'from-the-environment'}"
        assert seen[-1][7:].encode() not in pickle.dumps([report, repr(agent)])


def test_a_later_start_gives_the_earlier_turns_with_their_calls(model, agent):
    assert case(start_at=1).run(agent).status == "PASS"
    assert [each["role"] for each in model.requests[0]["messages"]][1:4] == ["user", "assistant", "tool"]


def test_a_simulated_user_answers_the_models_question(model, agent, monkeypatch):
    monkeypatch.setenv("RELIVE_LLM_CACHE", "off")
    model.script = in_second_turn(says("Are you sure?"))
    assert case().run(agent).status == "FAIL"
    answer = json.dumps({"action": "say", "message": "Yes. Refund it, please."})
    check = case().run(
        agent,
        user="simulated",
        llm=lambda asked: '{"action": "end"}' if "I refunded" in str(asked) else answer,
    )
    assert (check.status, check.tokens) == ("PASS", 75)


def test_the_recorded_model_needs_no_endpoint_and_notices_another_prompt(model, agent):
    assert case(log(temperature=0.3)).run(agent, model="recorded").status == "PASS"
    changed = relive.ModelAgent("small", model.openai_url, system_prompt="Be brief.")
    assert codes(case().run(changed, model="recorded")) == ["model_request"]
    assert model.requests == []


def test_a_sandbox_answers_the_models_calls(model, agent):
    @contextmanager
    def shop(case):
        refunds = []
        tools = {
            "get_order": lambda id: '{"total": 40}',
            "refund": lambda id, amount: refunds.append(amount) or "done",
        }
        yield relive.Sandbox(tools=tools, state=lambda: refunds)

    assert case(effects="state").run(agent, sandbox=shop).status == "PASS"
    model.script = in_second_turn(Wire(400, {}, b"too long"))
    assert case(effects="state").run(agent, sandbox=shop).status == "DRIFT"


def test_a_picture_reaches_the_model(model, agent):
    parts = [
        {"type": "text", "text": "Broken"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
    ]
    model.script = lambda _: says("Sorry.")
    assert case(log(messages=[user(parts), says("Sorry.")])).run(agent).status == "PASS"
    assert model.requests[0]["messages"] == [user(parts)]


def test_airline_conversations_pass_as_recorded_and_fail_with_a_wrong_amount(
    model, agent, shared_data, tmp_path
):
    lines = (shared_data / "airline" / "conversations.jsonl").read_text(encoding="utf-8").splitlines()
    logs = {str(each["id"]): each for each in map(json.loads, lines[::16])}
    pin([from_chat(each) for each in logs.values()], tmp_path / "suite")
    suite = relive.suite(tmp_path / "suite")
    for each in suite:
        model.script = logged_replies(logs[each.recording().session_id])
        assert each.run(agent).status == each.run(agent, model="recorded").status == "PASS"
    offered = {json.dumps(each["tools"]) for each in model.requests}
    assert (len(suite), len(offered)) == (7, 1)

    first = next(iter(logs))
    wrong = json.dumps(logs[first]).replace('\\"amount\\":', '\\"amount\\":1')
    model.script = logged_replies(json.loads(wrong))
    check = next(each for each in suite if each.recording().session_id == first).run(agent)
    assert check.status == "FAIL" and "amount" in str(check.findings[0])
