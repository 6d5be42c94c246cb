"""Recording the calls of the real SDKs against a scripted model, and replaying them without it."""

import contextlib
import contextvars
import gzip
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

import relive
from relive.messages.apis import api_at
from relive.messages.apis.api import ModelReply, Wire
from tests.support.model_loops import SYSTEM, TOOL, Loop, shop_model
from tests.support.scripted_model import USAGE, calls, says

APIS = ["chat", "responses", "messages"]
PROMPTS = ["Where are 1 and 2 ?", "And 3 ?"]
HELLO = [{"role": "user", "content": "Hello"}]


@relive.tool(writes=False)
def get_order(order_id: str) -> dict:
    return {"id": order_id, "status": "shipped"}


@pytest.fixture
def model(model):
    model.script = shop_model
    return model


@pytest.fixture
def replay(model, monkeypatch):
    """Runs with the recorded model, with no key and no set-up, and sees that nothing reached the live one."""

    def run(recording, agent, options=None, **keys):
        model.requests.clear()
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        case = relive.ReplayCase.from_recording(recording, **keys)
        [check] = relive.ReplaySuite([case]).run(agent, model="recorded", **options or {}).results.values()
        assert model.requests == []
        assert "OPENAI_API_KEY" not in os.environ
        return check

    return run


def record_loop(loop):
    history = []
    with relive.record("shop") as session:
        for prompt in PROMPTS:
            with session.turn(prompt) as turn:
                turn.output = loop(prompt, {"get_order": get_order}, history)
            history += [{"role": "user", "content": prompt}, says(turn.output)]
    return session.recording


def record(agent, **options):
    with relive.record("shop", **options) as session, session.turn("Hello") as turn:
        turn.output = agent("Hello")
    return session.recording


def chat(prompt, model="m", system=None):
    messages = [{"role": "system", "content": system}] if system else []
    reply = openai.OpenAI().chat.completions.create(
        model=model, messages=[*messages, {"role": "user", "content": prompt}]
    )
    return reply.choices[0].message.content


def echo(messages):
    return says(f"You said: {messages[-1]['content']}")


@pytest.mark.parametrize(
    ("api", "style", "sync"),
    [
        *[(api, style, sync) for api in APIS for style in ("plain", "stream") for sync in (True, False)],
        *[(api, "parse", True) for api in APIS],
        ("messages", "beta", True),
    ],
)
def test_every_way_to_call_a_model_is_captured_and_replayed(replay, tmp_path, api, style, sync):
    loop = Loop(api, style, sync)
    recording = relive.load_fixture(record_loop(loop).to_fixture(tmp_path / "shop.recording.json"))

    first, second, *later = recording.generations()
    assert len(later) == 2
    assert first.model == "shop-1"
    assert first.input == [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPTS[0]}]
    assert first.request["tools"][0]["function"].items() >= TOOL.items()
    assert first.output["content"] == "Let me look, señor."
    asked = [json.loads(call["function"]["arguments"]) for call in first.output["tool_calls"]]
    assert asked == [{"order_id": "1"}, {"order_id": "2"}]
    assert [message["role"] for message in second.input[2:]] == ["assistant", "tool", "tool"]
    assert second.usage == (None if (api, style) == ("chat", "stream") else USAGE)

    check = replay(recording, loop)
    assert (check.status, check.findings, check.calls, check.tokens) == ("PASS", [], 3, 0)
    assert check.output == recording.final_output()


@pytest.mark.parametrize(("recorded", "replayed"), [("chat", "messages"), ("messages", "responses")])
def test_a_session_replays_through_another_api(replay, recorded, replayed):
    assert replay(record_loop(Loop(recorded)), Loop(replayed, "stream")).findings == []


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("change", "message", "lines"),
    [
        (
            {"system": SYSTEM.replace("Always", "Never")},
            "the system prompt differs",
            ["- Always look the order up.", "+ Never look the order up."],
        ),
        ({"model": "shop-2"}, "the model name differs", ["- shop-1", "+ shop-2"]),
        (
            {"tool": {**TOOL, "description": "Find it."}},
            "the definition of the tool get_order differs",
            ['-  "description": "Look an order up.",', '+  "description": "Find it.",'],
        ),
        ({"extra_body": {"top_k": 3}}, "the setting top_k is in the model request", ["+ 3"]),
    ],
)
def test_a_changed_request_is_one_drift_and_still_gets_its_reply(replay, api, change, message, lines):
    recording = record_loop(Loop(api))
    check = replay(recording, Loop(api, **change))
    [finding] = check.findings
    assert (check.status, check.output, finding.turn) == ("DRIFT", recording.final_output(), 1)
    assert message in finding.cause
    assert finding.detail.splitlines() == lines


def test_a_changed_tool_result_names_the_tool(replay):
    local = {
        "get_order": lambda order_id: {"status": "lost" if order_id == "2" else "shipped", "id": order_id}
    }
    [finding] = replay(record_loop(Loop("chat")), Loop("chat"), {"local": local}).findings
    assert finding.message == "the result of get_order differs from the recording"
    assert '+  "status": "lost"' in finding.detail


def test_start_at(replay):
    check = replay(record_loop(Loop("messages")), Loop("messages"), start_at=1)
    assert (check.findings, check.calls) == ([], 1)


def test_a_test_that_calls_the_agent_itself_gets_the_recorded_model(model, monkeypatch):
    case = relive.ReplayCase.from_recording(record_loop(Loop("chat")))
    model.requests.clear()
    monkeypatch.delenv("OPENAI_API_KEY")

    def status(agent):
        with case.stubs(model="recorded"):
            output = agent(case.prompt, {"get_order": get_order})
        return case.check(output).status

    assert list(map(status, [Loop("chat"), Loop("chat", system="New"), lambda *_: "Hi"])) == [
        "PASS",
        "DRIFT",
        "DRIFT",
    ]
    assert (model.requests, os.environ.get("OPENAI_API_KEY")) == ([], None)
    with pytest.raises(relive.ReliveError, match="choose live or recorded"):
        case.stubs(model="record")


def test_a_live_replay_reaches_the_model_and_counts_tokens(model):
    case = relive.ReplayCase.from_recording(record_loop(Loop("chat")))
    [check] = relive.ReplaySuite([case]).run(Loop("chat", system="New")).results.values()
    assert (check.status, check.tokens, len(model.requests)) == ("PASS", 60, 8)


def test_an_async_client_outlives_a_run(model):
    async def agent(prompt):
        return (await client.responses.create(model="m", input=prompt)).output_text

    model.script, client = echo, openai.AsyncOpenAI(max_retries=0)
    case = relive.ReplayCase.from_recording(record(chat))
    assert [case.run(agent).status for _ in range(2)] == ["PASS"] * 2


def test_concurrent_sub_agents_get_their_own_replies(model, replay):
    def agent(topics, system="Research"):
        def run(prompt):
            with ThreadPoolExecutor() as pool:
                replies = pool.map(lambda topic: (topic, chat(topic, system=system)), topics)
                return json.dumps(sorted(replies))

        return run

    model.script = echo
    recording = record(agent(["cats", "dogs", "fish"]))
    assert replay(recording, agent(["fish", "cats", "dogs"]), output_exact=True).findings == []
    drifted = replay(recording, agent(["dogs", "fish", "cats"], "Study"))
    assert (len(drifted.findings), drifted.output) == (1, recording.final_output())


def test_a_secret_in_a_prompt_is_masked_and_still_matches(model, replay):
    secret = "sk-" + "a1B2c3D4" * 5
    model.script = echo
    recording = record(lambda prompt: chat(prompt, system=f"Use {secret} now.\nBe brief."))
    assert secret not in json.dumps(recording.to_dict())
    assert replay(recording, lambda prompt: chat(prompt, system=f"Use {secret} now.\nBe brief.")).passed
    check = replay(recording, lambda prompt: chat(prompt, system=f"Use {secret} now.\nBe long."))
    assert check.findings[0].detail == "- Be brief.\n+ Be long."
    assert secret not in replay(recording, lambda prompt: chat(prompt, system=f"Try {secret}")).explain()


def test_a_refusal_by_the_provider_is_recorded_and_given_again(model, replay):
    def agent(prompt):
        try:
            return chat(prompt, "retired")
        except openai.NotFoundError as error:
            return f"{error.code}: {chat(prompt, 'current')}"

    gone = api_at("/responses").refuse(404, "no such model", "model_not_found")
    model.script = lambda messages: gone if model.requests[-1]["model"] == "retired" else says("Hi")
    recording = record(agent)
    failed, _ = recording.generations()
    assert (failed.level, failed.output) == ("ERROR", None)
    assert "no such model" in failed.error
    assert replay(recording, agent, output_exact=True).findings == []


def test_a_time_out_is_raised_again(model, replay):
    def agent(prompt):
        try:
            openai.OpenAI(timeout=0.05, max_retries=0).chat.completions.create(model="m", messages=HELLO)
        except openai.APITimeoutError:
            return "Too slow"

    arrived, release = threading.Event(), threading.Event()
    model.script = lambda messages: arrived.set() or (release.wait(60) and says("Hi"))
    recording = record(agent)
    arrived.wait(5)
    release.set()
    check = replay(recording, agent)
    assert (check.findings, check.output) == ([], "Too slow")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_stream_that_is_left_at_its_last_event_is_captured(model, api):
    def agent(prompt):
        if api == "messages":
            stream = anthropic.Anthropic().messages.create(
                model="m", max_tokens=5, messages=HELLO, stream=True
            )
        elif api == "responses":
            stream = openai.OpenAI().responses.create(model="m", input=prompt, stream=True)
        else:
            stream = openai.OpenAI().chat.completions.create(model="m", messages=HELLO, stream=True)
        streams.append(stream)
        next(each for each in stream if re.search("'(stop|end_turn|response.completed)'", repr(each)))

    model.script, streams = echo, []
    assert record(agent).generations()[0].output == says("You said: Hello")
    streams[0].close()


def test_an_agent_that_forgets_the_previous_response_is_drift(model, replay):
    def agent(prompt, remembers=True):
        create = openai.OpenAI().responses.create
        first = create(model="m", input=prompt)
        return create(
            model="m", input="More", previous_response_id=first.id if remembers else None
        ).output_text

    model.script = echo
    recording = record(agent)
    assert replay(recording, agent).findings == []
    [drift] = replay(recording, lambda prompt: agent(prompt, remembers=False)).drift
    assert "the earlier conversation is missing" in drift


def test_anthropics_tool_runner_replays_its_own_session_and_a_whole_one(model, replay):
    def agent(prompt):
        tools = [
            anthropic.beta_tool(get_order, description=TOOL["description"], input_schema=TOOL["parameters"])
        ]
        runner = anthropic.Anthropic().beta.messages.tool_runner(
            model="shop-1", max_tokens=100, system=SYSTEM, tools=tools, messages=HELLO
        )
        return runner.until_done().content[0].text

    @relive.tool(writes=False)
    def get_order(order_id: str) -> str:
        return '{"status": "shipped"}'

    model.script = lambda sent: (
        says("Shipped") if sent[-1]["role"] == "tool" else calls(("get_order", {"order_id": "1"}))
    )
    own = record(agent)
    assert model.requests[-1]["thread"]["type"] == "continue"
    whole = record(
        lambda prompt: Loop("messages")(prompt, {"get_order": lambda **given: json.loads(get_order(**given))})
    )
    assert [replay(each, agent).findings for each in (own, whole)] == [[], []]


def test_a_call_that_the_sdk_retried_replays_at_once(model, replay):
    answers = [Wire(500, {"retry-after-ms": "1"}, b"busy"), says("Hi")]
    model.script = lambda messages: answers.pop(0)
    recording = record(chat)
    assert [each.level for each in recording.generations()] == ["ERROR", "DEFAULT"]
    assert replay(recording, chat, output_exact=True).findings == []


@pytest.mark.parametrize("stream", [False, True])
def test_thinking_and_the_stop_reason_come_back(model, replay, stream):
    blocks = [
        {"type": "thinking", "thinking": "Hm " * 20, "signature": "c2ln"},
        {"type": "text", "text": "Hi"},
    ]
    model.script = lambda _: ModelReply(says("Hi"), native={"content": blocks, "stop_reason": "max_tokens"})

    def agent(prompt):
        resource, request = anthropic.Anthropic().messages, {"model": "m", "max_tokens": 5, "messages": HELLO}
        if stream:
            with resource.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = resource.create(**request)
        return f"{reply.stop_reason} {reply.content[0].thinking} {reply.content[0].signature}"

    recording = record(agent)
    assert recording.generations()[0].output == says("Hi")
    assert replay(recording, agent).output == f"max_tokens {'Hm ' * 20} c2ln"


def test_a_compressed_reply_is_read(model):
    plain = api_at("/chat/completions").respond(ModelReply(says("Hi")), {"stream": True})
    model.script = lambda _: Wire(
        200, plain.headers | {"content-encoding": "gzip"}, gzip.compress(plain.content)
    )

    def agent(prompt):
        chunks = openai.OpenAI().chat.completions.create(model="m", messages=HELLO, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    recording = record(agent)
    assert (recording.final_output(), recording.generations()[0].output) == ("Hi", says("Hi"))


def test_a_reply_that_cannot_be_read_does_not_break_the_agent_and_httpx_is_covered(model):
    model.script = lambda _: Wire(200, {}, b'{"odd": true}')
    url, body = f"{model.openai_url}/chat/completions", {"model": "m", "messages": HELLO}
    recording = record(lambda prompt: httpx.post(url, json=body).json())
    assert recording.final_output() == {"odd": True}
    assert "could not be read" in recording.generations()[0].error


def test_an_anthropic_client_made_earlier_needs_no_key(model, replay, monkeypatch):
    def agent(prompt):
        return client.messages.create(model="m", max_tokens=5, messages=HELLO).content[0].text

    model.script, client = echo, anthropic.Anthropic()
    recording = record(agent)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    client = anthropic.Anthropic()
    assert replay(recording, agent).findings == []


def test_a_call_from_a_thread_of_no_case_is_refused(model, replay):
    def stray():
        with pytest.raises(openai.BadRequestError, match="belongs to no case"):
            chat("Hello")

    def agent(prompt):
        thread = threading.Thread(target=stray)
        contextvars.Context().run(thread.start)
        thread.join()
        return chat(prompt)

    model.script = echo
    assert [each.code for each in replay(record(chat), agent).findings] == ["untied_call"]


def test_a_thread_left_over_from_a_case_is_refused(model, replay):
    def agent(prompt):
        contexts.append(contextvars.copy_context())
        return chat(prompt)

    model.script, contexts = echo, []
    client = openai.OpenAI()
    replay(record(chat), agent)
    with pytest.raises(openai.BadRequestError, match="left over"):
        contexts[0].run(client.chat.completions.create, model="m", messages=HELLO)


def test_a_call_that_cannot_be_answered_is_drift_even_if_swallowed(model, replay):
    def agent(prompt):
        with contextlib.suppress(Exception):
            openai.OpenAI().embeddings.create(model="m", input=prompt)
        return chat(prompt)

    model.script = echo
    check = replay(record(chat), agent)
    assert (check.status, [each.code for each in check.findings]) == ("DRIFT", ["unsupported_model_call"])


def test_a_timed_out_case_does_not_keep_the_model_offline(model, replay, monkeypatch):
    model.script, release = echo, threading.Event()
    try:
        assert replay(record(chat), lambda prompt: release.wait(), {"timeout_seconds": 0.2}).status == "FAIL"
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        assert chat("again") == "You said: again"
    finally:
        release.set()
