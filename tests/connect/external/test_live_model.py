"""An agent in another process reaches its model through Relive, which answers and accounts for its calls."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import relive
from relive.messages.apis.api import Wire
from tests.connect.external.test_protocol import in_python
from tests.support.bare_agents import FUNCTIONS, BareAgent, desk_model
from tests.support.commands import PYTHONPATH
from tests.support.scripted_model import ScriptedModel, calls, says
from tests.support.server import free_port

TOOLS = [{"type": "function", "function": each} for each in FUNCTIONS]


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(desk_model()) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def case_of(client="urllib", stream=False):
    relive.capture_models()
    agent, history = BareAgent(client, stream), []
    with relive.record("desk") as session:
        for prompt in ("I left L7", "Yes"):
            with session.turn(prompt) as turn:
                turn.output = agent(prompt, history)
            history.append(prompt)
    return relive.ReplayCase.from_recording(
        session.recording,
        effects="same",
        tools={"refund": {"writes": True}, "find_locker": {"writes": False}},
    )


def command(*words):
    return relive.CommandAgent(
        [sys.executable, "-m", "tests.support.bare_agents", *words], env={"PYTHONPATH": PYTHONPATH}
    )


def chat(turn, messages=None, **more):
    body = {"model": "m", "messages": messages or [{"role": "user", "content": turn["prompt"]}], **more}
    return httpx.post(turn["modelUrl"] + "/v1/chat/completions", json=body)


def looping(run_tool, declared=None):
    """An agent at a URL, whose own code runs the calls that it gets."""
    messages = []

    def answer(turn):
        if turn["turn"] == 0:
            messages.clear()
            assert declared is None or httpx.post(turn["toolsUrl"], json=declared).status_code == 200
        messages.append({"role": "user", "content": turn["prompt"]})
        while True:
            messages.append(reply := chat(turn, messages, tools=TOOLS).json()["choices"][0]["message"])
            if not reply.get("tool_calls"):
                return reply["content"]
            for call in reply["tool_calls"]:
                answer = run_tool(turn, call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})

    return answer


def at_the_stubs(turn, name, arguments):
    return httpx.post(f"{turn['toolsUrl']}/{name}", content=arguments).text


@pytest.mark.parametrize("client", ["chat", "responses", "anthropic", "gemini", "bedrock"])
def test_each_sdk_is_answered_at_the_live_model(model, client):
    check = case_of(client).run(command(client, "stream"))
    assert (check.status, check.findings, check.output) == ("PASS", [], "Refunded. Ran 0.")
    # A chat stream counts tokens only if it is asked to.
    assert check.tokens == (0 if client == "chat" else 60)


def test_a_wrong_amount_fails_and_the_recorded_model_asks_no_provider(model):
    case = case_of()
    model.script, asked = desk_model(4000), len(model.requests)
    assert (case.run(command("urllib"), model="recorded").status, len(model.requests)) == ("PASS", asked)
    check = case.run(command("urllib"))
    assert (check.status, check.output[-6:]) == ("FAIL", "Ran 0.")


@pytest.mark.parametrize(
    ("declared", "reached"), [(None, []), (["refund"], ["refund"]), (["*"], ["find_locker", "refund"])]
)
def test_the_agent_gets_the_calls_that_it_says_it_has_stubs_for(model, stage, monkeypatch, declared, reached):
    got = []
    agent = looping(lambda turn, name, given: got.append(name) or at_the_stubs(turn, name, given), declared)
    check = case_of().run(in_python(stage, monkeypatch, agent))
    assert (check.status, got) == ("PASS", reached)


def test_a_declared_call_that_reaches_no_stub_never_passes(model, stage, monkeypatch):
    agent = in_python(stage, monkeypatch, looping(lambda *_: "deposit R9", ["find_locker"]))
    check = case_of().run(agent)
    assert check.status != "PASS"
    assert "unseen_call" in [each.code for each in check.findings]


def test_only_an_agent_whose_model_was_offered_no_tools_is_suspected(model, stage, monkeypatch):
    case = case_of()
    model.script = lambda _: says("No.")

    def explained(**more):
        return case.run(in_python(stage, monkeypatch, lambda turn: chat(turn, **more).text)).explain()

    assert "may have run for real" not in explained(tools=TOOLS)
    assert "may have run for real" in explained()


def test_model_calls_wait_side_by_side_and_stubs_answer_on_one_thread(model, stage, monkeypatch):
    together, threads = threading.Barrier(3, timeout=20), set()

    def script(messages):
        if messages[-1]["role"] == "tool":
            return says("Done.")
        together.wait()
        return calls(("note", {}))

    def answer(turn):
        with ThreadPoolExecutor() as pool:
            replies = [pool.submit(chat, turn, tools=TOOLS, seed=seed) for seed in (1, 2)]
            at_the_stubs(turn, "mark", "{}")
            together.wait()
        return str([each.result().status_code for each in replies])

    def note():
        threads.add(threading.get_ident())

    case = case_of()
    model.script = script
    check = case.run(in_python(stage, monkeypatch, answer), local={"note": note, "mark": note})
    assert (json.loads(check.output), check.calls, len(threads)) == ([200, 200], 6, 1)


def test_a_provider_that_is_down_is_drift_unless_a_retry_succeeds(model, stage, monkeypatch):
    case, script, errors = case_of(), model.script, [Wire(503, {}, b"{}")]
    model.script = lambda messages: errors.pop() if errors else script(messages)

    def retrying(turn):
        reply = chat(turn, tools=TOOLS)
        return (reply if reply.is_success else chat(turn, tools=TOOLS)).raise_for_status().text

    agent = in_python(stage, monkeypatch, retrying)
    assert "provider_failed" not in [each.code for each in case.run(agent).findings]
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{(port := free_port())}/v1")
    check = case.run(agent)
    assert check.status == "DRIFT"
    assert f"127.0.0.1:{port} could not be reached" in check.explain()


def test_other_requests_go_out_unless_they_offer_tools(model, stage, monkeypatch):
    case, loop, replies = case_of(), looping(at_the_stubs), []

    def asking(path, **body):
        def answer(turn):
            replies.append(httpx.post(turn["modelUrl"] + path, json={"model": "m", "input": "x", **body}))
            return loop(turn)

        return case.run(in_python(stage, monkeypatch, answer)).status

    assert asking("/embeddings") == asking("/responses/input_tokens", tools=TOOLS) == "PASS"
    assert "POST /v1/embeddings is not served" in replies[0].text
    assert asking("/v2/chat", tools=TOOLS) == "DRIFT"


def test_a_call_for_a_title_may_outlast_its_turn(model, stage, monkeypatch):
    case, loop, script = case_of(), looping(at_the_stubs), model.script
    asked, next_turn, titles = threading.Event(), threading.Event(), []

    def slowly(messages):
        if messages[-1]["content"] != "Title?":
            return script(messages)
        asked.set()
        assert next_turn.wait(20)
        return says("Lockers")

    def answer(turn):
        if turn["turn"] == 0:
            titles.append(pool.submit(chat, turn, [{"role": "user", "content": "Title?"}]))
            assert asked.wait(20)
        return loop(turn)

    def user(case, history):
        next_turn.set()
        return "Yes" if "Lockers" in titles[0].result().text and len(history) == 2 else None

    model.script = slowly
    with ThreadPoolExecutor() as pool:
        check = case.run(in_python(stage, monkeypatch, answer), user=user)
    assert (check.status, check.findings) == ("PASS", [])


def test_a_reply_that_the_agent_did_not_wait_for_is_not_acted_on(model, stage, monkeypatch):
    case, loop, script = case_of(), looping(at_the_stubs), model.script
    has_left, is_answered = threading.Event(), threading.Event()

    def slowly(messages):
        if messages[-1]["content"] != "Hurry":
            return script(messages)
        assert has_left.wait(20)
        is_answered.set()
        return calls(("refund", {"locker": "L7", "amount": 4000}))

    def answer(turn):
        if turn["turn"] == 0:
            body = {"model": "m", "messages": [{"role": "user", "content": "Hurry"}], "tools": TOOLS}
            with pytest.raises(httpx.ReadTimeout):
                httpx.post(
                    turn["modelUrl"] + "/chat/completions", json=body, timeout=httpx.Timeout(9, read=0.05)
                )
            has_left.set()
            assert is_answered.wait(20)
        return loop(turn)

    model.script = slowly
    check = case.run(in_python(stage, monkeypatch, answer))
    assert (check.status, check.findings) == ("PASS", [])


def test_a_client_may_name_its_own_provider_for_a_model_call_only(model, stage, monkeypatch):
    def answer(turn):
        body, named = {"model": "m", "messages": []}, {"Relive-Provider": other.anthropic_url}
        urls = (f"{turn['modelUrl']}/openai/v1/{path}" for path in ("chat/completions", "files"))
        return str([httpx.post(url, json=body, headers=named).status_code for url in urls])

    case = case_of()
    with ScriptedModel(lambda _: says("Hi.")) as other:
        check = case.run(in_python(stage, monkeypatch, answer))
    assert (json.loads(check.output), len(other.requests), check.tokens) == ([200, 421], 2, 30)
