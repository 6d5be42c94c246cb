"""`relive model` in a process of its own, called by the real SDKs, and `relive run --model recorded`."""

import json
import re
import subprocess
import sys
from functools import partial

import anthropic
import httpx
import openai
import pytest

from tests.support.commands import relive
from tests.support.model_loops import SYSTEM, Loop, shop_model
from tests.support.scripted_model import says

TOOLS = {"get_order": lambda order_id: {"id": order_id}}


def conversation(*prompts):
    messages = [{"role": "system", "content": SYSTEM}]
    for prompt in prompts:
        messages.append({"role": "user", "content": prompt})
        messages.append(asked := shop_model(messages))
        for call in asked["tool_calls"]:
            answer = json.dumps(TOOLS["get_order"](**json.loads(call["function"]["arguments"])))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})
        messages.append(shop_model(messages))
    return messages


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "logs.jsonl"
    sessions = {"first": conversation("Order 1", "And 2"), "second": conversation("Order 3", "And 2 ")}
    path.write_text("".join(json.dumps({"id": id, "messages": each}) + "\n" for id, each in sessions.items()))
    return path


@pytest.fixture(scope="module")
def served(logs):
    command = [sys.executable, "-m", "relive", "model", logs, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield re.search(r"8 model calls of 2 sessions on (\S+)", process.stdout.readline())[1]
        finally:
            process.terminate()


@pytest.fixture
def url(served, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{served}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", served)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "any")
    return served


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("style", ["plain", "stream"])
def test_a_chat_log_is_served_through_every_api(url, api, style):
    loop = Loop(api, style)
    assert loop("Order 3", TOOLS) == 'This is what I found: {"id": "3"}'
    history = [{"role": "user", "content": "Order 1"}, says(loop("Order 1", TOOLS))]
    assert loop("And 2", TOOLS, history) == 'This is what I found: {"id": "2"}'


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("chat", openai.BadRequestError),
        ("responses", openai.BadRequestError),
        ("messages", anthropic.BadRequestError),
    ],
)
def test_a_changed_request_is_refused_with_the_difference(url, api, error):
    with pytest.raises(error) as refused:
        Loop(api, "stream", system=SYSTEM.replace("brief", "kind"))("Order 3", TOOLS)
    body = refused.value.response.json()["error"]
    assert body["type"] == "invalid_request_error"
    assert "session second, turn 1" in body["message"]
    assert body["message"].endswith(
        "the system prompt differs from the recording\n  - Be brief.\n  + Be kind."
    )


def test_a_chat_log_is_served_through_gemini_and_bedrock(url):
    said, system = [{"text": "Order 3"}], [{"text": SYSTEM}]
    gemini = {"contents": [{"parts": said}], "systemInstruction": {"parts": system}}
    converse = {"messages": [{"role": "user", "content": said}], "system": system}
    with httpx.Client(base_url=url, verify=False) as client:
        [candidate] = client.post("/v1beta/models/m:generateContent", json=gemini).json()["candidates"]
        message = client.post("/model/m/converse", json=converse).json()["output"]["message"]
    assert candidate["content"]["parts"][-1]["functionCall"]["args"] == {"order_id": "3"}
    assert message["content"][-1]["toolUse"]["input"] == {"order_id": "3"}


def test_going_on_past_the_end_gets_an_empty_reply(url):
    messages = [*conversation("Order 1", "And 2"), {"role": "user", "content": "Bye"}]
    [choice] = openai.OpenAI().chat.completions.create(model="m", messages=messages).choices
    assert (choice.message.content, choice.finish_reason) == ("", "stop")


def test_previous_response_id_goes_on_with_its_session(url):
    create = openai.OpenAI().responses.create
    first = create(model="m", instructions=SYSTEM, input="Order 3")
    answer = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": '{"id": "3"}'}
    second = create(model="m", instructions=SYSTEM, input=[answer], previous_response_id=first.id)
    assert second.output_text == 'This is what I found: {"id": "3"}'
    with pytest.raises(openai.BadRequestError, match="session second"):
        create(model="m", instructions=SYSTEM, input="Order 1", previous_response_id=second.id)


def test_a_thread_of_anthropics_goes_on_with_its_session(url):
    create = partial(anthropic.Anthropic().beta.messages.create, model="m", max_tokens=9)
    first = create(
        system=SYSTEM, messages=[{"role": "user", "content": "Order 3"}], thread={"type": "create"}
    )
    answer = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": '{"id": "3"}'}
    going_on = {"type": "continue", "previous_message_id": first.id}
    second = create(messages=[{"role": "user", "content": [answer]}], thread=going_on)
    assert second.content[0].text == 'This is what I found: {"id": "3"}'


@pytest.mark.parametrize(
    "content",
    ["", "{", "[]", '{"messages": 3}', '{"messages": ["hi"]}', '{"messages": []}', "[" * 10**5],
    ids=lambda content: content[:20],
)
@pytest.mark.parametrize(
    "path", ["chat/completions", "messages", "responses", "models/m:generateContent", "model/m/converse"]
)
def test_a_malformed_request_gets_a_400(url, path, content):
    response = httpx.post(f"{url}/v1/{path}", content=content, verify=False)
    assert response.status_code == 400
    assert response.json().get("error", response.json())["message"]


def test_a_chunked_request_is_read_and_other_routes_and_hosts_are_refused(url):
    body = json.dumps({"messages": conversation("Order 1")[:2]}).encode()
    with httpx.Client(base_url=url, verify=False) as client:
        assert client.post("/chat/completions", content=iter([body[:9], body[9:]])).status_code == 200
        assert (
            client.post("/chat/completions", content=body, headers={"host": "shop.test"}).status_code == 403
        )
        assert "/v1/chat/completions" in client.get("/v1/models").json()["error"]["message"]


def test_what_stops_it_from_starting_is_one_line(served, logs, tmp_path):
    (tmp_path / "silent.json").write_text('[{"role": "user", "content": "Hi"}]')
    for arguments, said in [
        ((logs, "--port", served.rpartition(":")[2]), "choose another with --port"),
        ((logs, "--session", "third"), "no session 'third'"),
        ((tmp_path / "silent.json",), "no model calls"),
    ]:
        done = relive("model", *arguments)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert said in done.stderr


AGENT = f"""
import json, openai

client = openai.OpenAI(base_url="http://model.invalid")

def answer(prompt, tools, history):
    messages = [dict(role="system", content={SYSTEM!r}), *history, dict(role="user", content=prompt)]
    while True:
        reply = client.chat.completions.create(model="m", messages=messages).choices[0].message
        messages.append(reply)
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            result = tools[call.function.name](json.loads(call.function.arguments))
            messages.append(dict(role="tool", tool_call_id=call.id, content=result))
"""


def test_a_client_made_at_import_needs_no_key(logs, tmp_path):
    (tmp_path / "shop.py").write_text(AGENT)
    assert relive("pin", logs, "--to", "cases", cwd=tmp_path).returncode == 0
    options = ["--agent", "shop:answer", "--model", "recorded", "--json", "report.json"]
    done = relive("run", "cases", *options, cwd=tmp_path, env={"OPENAI_API_KEY": ""})
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["passed"] == 2
