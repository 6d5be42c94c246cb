"""Converse with the real boto3, and Anthropic's API on Bedrock and Vertex with its own SDK."""

import base64
import json
import random
import struct
from zlib import crc32

import anthropic
import boto3
import pytest
from botocore.config import Config
from botocore.eventstream import EventStreamBuffer
from botocore.exceptions import ClientError, EventStreamError
from botocore.validate import validate_parameters

from relive.messages.apis.api import Wire
from relive.messages.apis.bedrock_converse import BedrockConverse
from relive.messages.apis.event_stream import read_frames, write_frame
from relive.messages.apis.traffic import ChatRequest, outcome_of
from relive.messages.message import ChatMessage, calls_in
from tests.support.model_loops import SCHEMA, shop_model
from tests.support.replaying_server import replay_exchanges
from tests.support.scripted_model import says

API = BedrockConverse()
ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0"
HELLO = [{"role": "user", "content": [{"text": "Orders 1 2"}]}]
TOOLS = {"tools": [{"toolSpec": {"name": "get_order", "inputSchema": {"json": SCHEMA}}}]}
SIGNATURE = base64.b64encode(random.Random(0).randbytes(300)).decode()
REASONING = [
    {"reasoningContent": {"reasoningText": {"text": "The user wants two orders.", "signature": SIGNATURE}}},
    {"reasoningContent": {"redactedContent": SIGNATURE}},
]
CALLS = [{"toolUse": {"toolUseId": f"t{n}", "name": "get_order", "input": {"order_id": n}}} for n in "12"]
GROUNDING = [
    {"toolUse": {"toolUseId": "g", "name": "nova_grounding", "input": {}, "type": "server_tool_use"}},
    {"toolResult": {"toolUseId": "g", "content": [{"text": "[HIDDEN]"}], "status": "success"}},
    {"citationsContent": {"content": [{"text": "It is Monday."}], "citations": [{"title": "Calendar"}]}},
]
RICH = {
    "output": {"message": {"role": "assistant", "content": [*REASONING, {"text": " "}, *GROUNDING, *CALLS]}},
    "stopReason": "tool_use",
    "usage": {"inputTokens": 2, "cacheReadInputTokens": 8, "outputTokens": 5, "totalTokens": 15},
    "metrics": {"latencyMs": 321},
}


@pytest.fixture(scope="module")
def session():
    return boto3.Session("test", "test", region_name="us-east-1")


@pytest.fixture
def client(model, session):
    """It finds the server through the environment."""
    client = session.client("bedrock-runtime", config=Config(retries={"total_max_attempts": 1}))
    assert client.meta.endpoint_url == model.bedrock_url
    yield client
    client.close()


def outcome(content):
    return outcome_of(ChatRequest.of(API, {"model": ARN, "messages": HELLO}), 200, content)


def test_boto3_runs_a_tool_loop(model, client):
    model.script = shop_model
    request = {
        "modelId": ARN,
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "toolConfig": {"tools": [*TOOLS["tools"], {"cachePoint": {"type": "default"}}]},
        "inferenceConfig": {"maxTokens": 9},
        "additionalModelRequestFields": {"top_k": 3},
    }
    first = client.converse(messages=HELLO, **request)
    assert (first["stopReason"], first["usage"]["totalTokens"]) == ("tool_use", 15)
    results = [
        {
            "toolResult": {
                "toolUseId": block["toolUse"]["toolUseId"],
                "content": [{"json": block["toolUse"]["input"]}],
            }
        }
        for block in first["output"]["message"]["content"][1:]
    ]
    messages = [*HELLO, first["output"]["message"], {"role": "user", "content": results}]
    events = list(client.converse_stream(messages=messages, **request)["stream"])
    texts = [each["contentBlockDelta"]["delta"]["text"] for each in events if "contentBlockDelta" in each]
    assert len(texts) > 1 and "".join(texts) == "This is what I found: {'order_id': '2'}"
    assert [next(iter(each)) for each in events[-3:]] == ["contentBlockStop", "messageStop", "metadata"]
    asked = ChatRequest.of(API, model.requests[-1])
    assert (asked.model, asked.messages[0]) == (ARN, {"role": "system", "content": "Be brief."})
    assert asked.rest == {
        "tools": [{"type": "function", "function": {"name": "get_order", "parameters": SCHEMA}}],
        "max_tokens": 9,
        "additionalModelRequestFields": {"top_k": 3},
        "stream": True,
    }


def test_every_kind_of_block_is_replayed_as_it_came(model, client, tmp_path):
    def events(**more):
        return list(client.converse_stream(modelId=ARN, messages=HELLO, **more)["stream"])

    model.script = lambda _: API.deliver(RICH, {"stream": True})
    live, read = events(), outcome(model.responses[0].content)
    assert not any("SDK_UNKNOWN_MEMBER" in str(each) for each in live)
    assert (read.body, read.fields["usage"]) == (RICH, {"input": 10, "output": 5, "total": 15})
    assert [each.id for each in calls_in(read.message)] == ["t1", "t2"]
    assert read.message["content"] == " It is Monday."
    misses = replay_exchanges(model, API, tmp_path / "rich.json")
    assert events(requestMetadata={"run": "2"}) == live and not misses
    with pytest.raises(client.exceptions.ValidationException, match="the setting top_p"):
        events(inferenceConfig={"topP": 0.5})


def test_failures_are_raised_again_with_their_class(model, client, tmp_path):
    throttled = Wire(429, {"x-amzn-errortype": "ThrottlingException:http://x/"}, b'{"message": "slow down"}')
    headers = {":message-type": "exception", ":exception-type": "modelStreamErrorException"}
    broken = API.frame([{"type": "messageStart"}]) + write_frame(headers, b'{"message": "it broke"}')

    def fail():
        with pytest.raises(client.exceptions.ThrottlingException, match="slow down"):
            client.converse(modelId="a", messages=HELLO)
        with pytest.raises(EventStreamError, match=r"modelStreamErrorException.*it broke"):
            list(client.converse_stream(modelId="b", messages=HELLO)["stream"])

    model.script = lambda _: throttled if model.requests[-1]["model"] == "a" else Wire(200, {}, broken)
    fail()
    replay_exchanges(model, API, tmp_path / "failures.json")
    fail()


def test_a_refusal_is_clear_and_not_retried(model, session):
    client = session.client("bedrock-runtime", endpoint_url=model.bedrock_url)
    with pytest.raises(client.exceptions.ValidationException, match="no anthropic_version") as refused:
        client.invoke_model(modelId="titan", body='{"inputText": "Hi"}')
    assert refused.value.response["ResponseMetadata"]["RetryAttempts"] == 0
    with pytest.raises(ClientError, match=r"ResourceNotFoundException.*is not served"):
        client.count_tokens(modelId="m", input={"converse": {"messages": HELLO}})


@pytest.mark.parametrize(("name", "status"), [(ARN, {"status": "error"}), ("meta.llama3", {})])
def test_a_continued_request_is_one_that_bedrock_takes(client, name, status):
    answers = [ChatMessage("tool", "", tool_call_id="t1"), ChatMessage("tool", [1], [], "t2", is_error=True)]
    request = {"model": name, "messages": HELLO, "toolConfig": TOOLS | {"toolChoice": {"any": {}}}}
    following = API.with_free_choice(API.continued(request, RICH, answers))
    shape = client.meta.service_model.operation_model("Converse").input_shape
    validate_parameters(API.sendable(following) | {"modelId": name}, shape)
    _, reply, results = following["messages"]
    assert (following["toolConfig"], reply["content"]) == (TOOLS, [*REASONING, *GROUNDING, *CALLS])
    assert [block["toolResult"] for block in results["content"]] == [
        {"toolUseId": "t1", "content": [{"text": "(empty)"}]},
        {"toolUseId": "t2", "content": [{"text": "[1]"}], **status},
    ]
    assert [each.content for each in API.read_items([results])] == ["", "[1]"]
    assert API.reply_items(API.with_calls(RICH, {1}))[0]["content"] == [*REASONING, CALLS[1]]


@pytest.mark.parametrize(
    ("given", "choice"),
    [
        ({"auto": {}}, "auto"),
        ({"any": {}}, "required"),
        ({"tool": {"name": "a"}}, {"type": "function", "function": {"name": "a"}}),
    ],
)
def test_the_tool_choice_has_the_chat_spelling(given, choice):
    assert API.read_request({"toolConfig": TOOLS | {"toolChoice": given}})[1]["tool_choice"] == choice


def botocores_frames(stream):
    (buffer := EventStreamBuffer()).add_data(stream)
    return [({k: v for k, v in each.headers.items() if type(v) is str}, each.payload) for each in buffer]


def test_frames_are_read_as_botocore_reads_them():
    seeded = random.Random(1)
    for _ in range(50):
        frames = [
            ({f"é{n}": "ü" * seeded.randrange(200)}, seeded.randbytes(seeded.randrange(99))) for n in range(3)
        ]
        stream = b"".join(write_frame(*each) for each in frames)
        assert list(read_frames(stream)) == botocores_frames(stream) == frames
        cut = stream[: seeded.randrange(len(stream))]
        assert list(read_frames(cut)) == botocores_frames(cut)
        damaged = bytearray(stream)
        damaged[seeded.randrange(len(stream))] ^= 1
        with pytest.raises(ValueError, match="CRC"):
            list(read_frames(bytes(damaged)))


def test_headers_of_every_type_are_passed_over():
    values = [b"", b"", b"1", b"22", b"4444", b"8" * 8, b"\0\1b", b"\0\2ok", b"8" * 8, b"u" * 16]
    head = b"".join(bytes([1, ord("a") + kind, kind]) + value for kind, value in enumerate(values))
    frame = struct.pack("!II", len(head) + 18, len(head))
    frame += crc32(frame).to_bytes(4) + head + b"{}"
    frame += crc32(frame).to_bytes(4)
    assert list(read_frames(frame)) == botocores_frames(frame) == [({"h": "ok"}, b"{}")]


def test_padding_is_dropped_and_a_call_may_have_no_input():
    start = {"toolUse": {"toolUseId": "t", "name": "leave"}}
    events = [
        {"type": "contentBlockStart", "contentBlockIndex": 1, "start": start},
        {"type": "contentBlockDelta", "contentBlockIndex": 1, "delta": {"toolUse": {"input": ""}}},
        {"type": "messageStop", "stopReason": "tool_use", "p": "abcdef"},
    ]
    content = [{"toolUse": start["toolUse"] | {"input": {}}}]
    message = {"role": "assistant", "content": content}
    assert outcome(API.frame(events)).body == {"output": {"message": message}, "stopReason": "tool_use"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("host", ["bedrock", "vertex"])
def test_anthropics_sdk_is_served_on_each_cloud(model, host, stream):
    def ask():
        request = {"model": name, "max_tokens": 9, "messages": [{"role": "user", "content": "Orders 1"}]}
        if not stream:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    transport = anthropic.DefaultHttpxClient(verify=False)
    if host == "bedrock":
        name, client = ARN, anthropic.AnthropicBedrock(api_key="test", http_client=transport)
    else:
        settings = {"region": "us-east5", "project_id": "p", "access_token": "test"}
        name, client = "claude@20250929", anthropic.AnthropicVertex(**settings, http_client=transport)
    with client:
        assert str(client.base_url).startswith(model.anthropic_url)
        model.script = shop_model
        text, call = ask().content
        assert (text.text, call.input) == ("Let me look, señor.", {"order_id": "1"})
        assert model.requests[0]["model"] == name
        model.script = lambda _: API.refuse(400, "not recorded", "")
        with pytest.raises(anthropic.BadRequestError, match="not recorded"):
            ask()


def test_boto3_streams_anthropics_events(model, client):
    model.script = lambda _: says("Hello")
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [{"role": "user", "content": "Hi"}]}
    stream = client.invoke_model_with_response_stream(modelId=ARN, body=json.dumps(body))["body"]
    events = [json.loads(each["chunk"]["bytes"]) for each in stream]
    assert (events[2]["delta"]["text"], events[-1]["type"]) == ("Hello", "message_stop")
