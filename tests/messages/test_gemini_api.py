"""Gemini's wire format, with the real SDK."""

import asyncio
import base64
import json
import random

import pytest
import requests
from google import genai
from google.genai import errors, types

from relive.messages.apis.api import Wire
from relive.messages.apis.gemini import Gemini
from relive.messages.apis.traffic import ChatRequest, outcome_of
from relive.messages.message import ChatMessage, calls_in
from tests.support.model_loops import shop_model
from tests.support.replaying_server import replay_exchanges
from tests.support.scripted_model import says

API = Gemini()
SIGNATURE = base64.b64encode(random.Random(0).randbytes(300)).decode()
HELLO = {"model": "m", "stream": True, "contents": [{"parts": [{"text": "Hi"}]}]}
FOUND = "This is what I found: {'result': 'order 2'}"


def get_order(order_id: str) -> str:
    """Look an order up."""
    return f"order {order_id}"


CONFIG = {"tools": [get_order], "system_instruction": "Be brief.", "temperature": 0.5}


def call(name, **arguments):
    return {"functionCall": {"name": name, "args": arguments}}


def answer(name, **response):
    return {"functionResponse": {"name": name, "response": response}}


def chunk(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def sse(*chunks):
    return "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks).encode()


def outcome(content):
    return outcome_of(ChatRequest.of(API, HELLO), 200, content)


@pytest.fixture
def client(model):
    with genai.Client() as client:
        yield client


def ask(client, style, config=CONFIG):
    request = {"model": "gemini-3", "contents": "Orders 1 2", "config": config}

    async def ask_async():
        async with client.aio as aio:
            if style == "async":
                return [await aio.models.generate_content(**request)]
            return [each async for each in await aio.models.generate_content_stream(**request)]

    if style.startswith("async"):
        return asyncio.run(ask_async())
    if style == "stream":
        return list(client.models.generate_content_stream(**request))
    return [client.models.generate_content(**request)]


def text_in(responses):
    return "".join(part.text or "" for each in responses for part in each.parts or () if not part.thought)


@pytest.mark.parametrize("style", ["plain", "stream", "async", "async stream"])
@pytest.mark.parametrize("vertex", [False, True])
def test_the_sdk_runs_its_tool_loop(model, style, vertex):
    model.script = shop_model
    with genai.Client(vertexai=vertex, api_key="test") as client:
        responses = ask(client, style)
    assert text_in(responses).endswith(FOUND)
    assert responses[-1].usage_metadata.total_token_count == 15
    asked = ChatRequest.of(API, model.requests[-1])
    system, _, reply, *results = asked.messages
    assert (asked.model, system["content"], reply["content"]) == (
        "gemini-3",
        "Be brief.",
        "Let me look, señor.",
    )
    assert [each["tool_call_id"] for each in results] == [each["id"] for each in reply["tool_calls"]]
    [tool] = asked.rest["tools"]
    assert (tool["function"]["name"], asked.rest["temperature"]) == ("get_order", 0.5)
    assert tool["function"]["parameters"]["properties"]["order_id"]["type"] == "string"


def test_a_stream_without_alt_is_a_json_array(model):
    model.script = lambda _: says("A reply that is long enough for several chunks.")
    url = f"{model.gemini_url}/v1beta/models/m:streamGenerateContent"
    chunks = requests.post(url, json={"contents": {"parts": {"text": "Hi"}}}, timeout=10).json()
    texts = [each["candidates"][0]["content"]["parts"][0]["text"] for each in chunks]
    assert len(texts) > 1 and "".join(texts) == "A reply that is long enough for several chunks."
    assert API.read_request(model.requests[0])[0] == [{"role": "user", "content": "Hi"}]
    assert outcome(json.dumps(chunks, indent=2).encode()).message["content"] == "".join(texts)


def thinking_model(messages):
    """Its calls have no id, and its chunks are not those of a replay."""
    if messages[-1]["role"] == "tool":
        chunks = [chunk({"text": "Both "}), chunk({"text": "are on their way to you now."})]
        chunks.append(chunk({"text": "", "thoughtSignature": SIGNATURE}, finishReason="STOP"))
    else:
        first = call("get_order", order_id="1") | {"thoughtSignature": SIGNATURE}
        chunks = [
            chunk({"text": "Two orders.", "thought": True}),
            chunk({"text": "I "}),
            chunk({"text": "look."}),
        ]
        chunks.append(chunk(first, call("get_order", order_id="2"), finishReason="STOP"))
    chunks[-1]["usageMetadata"] = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}
    return Wire(200, {"content-type": "text/event-stream"}, sse(*chunks))


def test_a_recorded_chat_with_no_ids_is_replayed_as_it_came(model, client, tmp_path):
    def chat(config=CONFIG):
        session = client.chats.create(model="gemini-3", config=config)
        return [text_in(session.send_message_stream(prompt)) for prompt in ("Orders 1 2", "Again")]

    model.script = thinking_model
    said, live = chat(), [outcome(each.content) for each in model.responses]
    misses = replay_exchanges(model, API, tmp_path / "chat.json")
    assert chat() == said and not misses
    assert [outcome(each.content).body for each in model.responses[4:]] == [each.body for each in live]
    assert live[0].fields["usage"] == {"input": 9, "output": 7, "total": 16}
    assert [each.id for each in calls_in(live[0].message)] == [None, None]
    native = json.dumps(live[0].fields["metadata"])
    assert "I look" not in native and "order_id" not in native
    with pytest.raises(errors.ClientError, match="the setting top_k") as refused:
        chat(CONFIG | {"top_k": 3})
    assert (refused.value.code, refused.value.status, len(misses)) == (400, "INVALID_ARGUMENT", 1)


def test_an_error_in_a_stream_is_raised_again(model, client, tmp_path):
    error = {"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}}
    model.script = lambda _: Wire(200, {}, sse(chunk({"text": "Hm"})) + json.dumps(error, indent=2).encode())
    with pytest.raises(errors.ServerError, match="overloaded"):
        ask(client, "stream")
    replay_exchanges(model, API, tmp_path / "error.json")
    with pytest.raises(errors.ServerError, match="overloaded"):
        ask(client, "stream")


def test_another_route_is_refused_in_geminis_words(client):
    with pytest.raises(errors.ClientError, match=r"404 NOT_FOUND.*is not served"):
        client.models.count_tokens(model="m", contents="Hi")


@pytest.mark.parametrize(
    "body",
    [
        {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 4}},
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "print(x"}]},
        {"candidates": [{"content": {}, "finishReason": "SAFETY"}]},
        {"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]},
        chunk(finishReason="STOP"),
        chunk({}, {"thoughtSignature": SIGNATURE}, finishReason="STOP"),
        chunk({"inlineData": {"mimeType": "image/png", "data": "AAAA"}}, finishReason="STOP"),
    ],
)
def test_a_reply_with_no_words_is_read_and_given_back(body):
    for content in (json.dumps(body).encode(), sse(body), sse(body).rstrip()):
        read = outcome(content)
        assert (read.message, read.is_whole, read.body) == (says(""), True, body)
    assert API.read_body(API.respond(API.read_reply(body, HELLO), HELLO).content) == body


def test_arguments_that_vertex_streams_are_joined():
    def values(*given):
        return chunk({"functionCall": {"partialArgs": list(given), "willContinue": True}})

    read = outcome(
        sse(
            chunk({"functionCall": {"name": "pay", "willContinue": True}, "thoughtSignature": SIGNATURE}),
            values({"jsonPath": "$.to", "stringValue": "A", "willContinue": True}),
            values(
                {"jsonPath": "$.to", "stringValue": "da"}, {"jsonPath": "$.sums[0].eur", "numberValue": 0}
            ),
            values(
                {"jsonPath": "$.sums[1]", "nullValue": None}, {"jsonPath": "$['a.b']", "boolValue": False}
            ),
            chunk({"functionCall": {}}),
            chunk({"functionCall": {"name": "leave"}}, finishReason="STOP"),
        )
    )
    arguments = {"to": "Ada", "sums": [{"eur": 0}, None], "a.b": False}
    assert [(each.name, each.input) for each in calls_in(read.message)] == [("pay", arguments), ("leave", {})]
    assert API.reply_items(read.body)[0]["parts"][0] == call("pay", **arguments) | {
        "thoughtSignature": SIGNATURE
    }


def test_the_first_kept_call_has_the_signature():
    signed = {"thoughtSignature": SIGNATURE}
    body = chunk({"text": "Hm"}, call("a") | signed, call("b"), call("c"), {"text": ""})
    assert API.reply_items(body)[0]["parts"] == [{"text": "Hm"}, call("a") | signed, call("b"), call("c")]
    assert API.reply_items(API.with_calls(body, {1, 2}))[0]["parts"] == [call("b") | signed, call("c")]
    assert API.reply_items(API.with_calls(body, {0}))[0]["parts"] == [call("a") | signed]


@pytest.mark.parametrize(
    ("content", "is_error", "response"),
    [
        ({"a": 1}, False, {"a": 1}),
        ('{"a": 1}', False, {"a": 1}),
        ("42", False, {"result": "42"}),
        ([1, float("nan")], False, {"result": [1, "NaN"]}),
        (None, False, {"result": None}),
        ("no such order", True, {"error": "no such order"}),
    ],
)
def test_an_answer_is_an_object(content, is_error, response):
    [item] = API.answer_items({}, [ChatMessage("tool", content, name="a", is_error=is_error)])
    assert item == {"role": "user", "parts": [answer("a", **response)]}
    assert types.Content.model_validate(item).parts[0].function_response.response == response
    assert API.read_items([item])[0].is_error is is_error


def test_answers_with_no_id_follow_their_calls_by_name():
    reply = {"role": "model", "parts": [call("a"), call("b"), call("a")]}
    answers = {"parts": [answer("b", n=2), answer("a", n=1), answer("a", n=3)]}
    assert [each.content["n"] for each in API.read_items([reply, answers])[1:]] == [1, 2, 3]


@pytest.mark.parametrize(
    ("calling", "choice", "rest", "is_forced"),
    [
        ({"mode": "AUTO"}, "auto", None, False),
        ({"mode": "none"}, "none", None, False),
        ({"mode": "VALIDATED"}, None, {"mode": "VALIDATED"}, False),
        ({"mode": "ANY"}, "required", None, True),
        (
            {"mode": "ANY", "allowedFunctionNames": ["a"]},
            {"type": "function", "function": {"name": "a"}},
            None,
            True,
        ),
        (
            {"mode": "ANY", "allowed_function_names": ["a", "b"]},
            "required",
            {"allowed_function_names": ["a", "b"]},
            True,
        ),
    ],
)
@pytest.mark.parametrize(
    "keys", [("toolConfig", "functionCallingConfig"), ("tool_config", "function_calling_config")]
)
def test_the_tool_choice_has_the_chat_spelling(calling, choice, rest, is_forced, keys):
    request = HELLO | {keys[0]: {keys[1]: calling}}
    settings = API.read_request(request)[1]
    assert (settings.get("tool_choice"), settings.get("tool_config")) == (choice, rest)
    assert API.with_free_choice(request) == (HELLO if is_forced else request)


def test_every_tool_and_setting_is_kept():
    schema = {"type": "OBJECT", "properties": {"max_sum": {"type": "ARRAY", "min_items": 1, "enum": ["A"]}}}
    tools = [
        {"functionDeclarations": [{"name": "a", "parameters": schema}], "googleSearch": {}, "urlContext": {}}
    ]
    config = {"maxOutputTokens": 9, "thinkingConfig": {"thinkingBudget": 0}}
    rest = API.read_request(HELLO | {"tools": tools, "generationConfig": config, "cachedContent": "c"})[1]
    function, *built_in = rest.pop("tools")
    properties = {"max_sum": {"type": "array", "minItems": 1, "enum": ["A"]}}
    assert function["function"] == {"name": "a", "parameters": {"type": "object", "properties": properties}}
    assert [each["type"] for each in built_in] == ["google_search", "url_context"]
    assert rest == {
        "stream": True,
        "max_tokens": 9,
        "thinking_config": {"thinkingBudget": 0},
        "cached_content": "c",
    }
