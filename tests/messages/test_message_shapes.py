import json

import pytest

from relive.messages.envelopes import to_messages, to_reply
from relive.messages.reading import read_messages
from tests.formats.spans.building import says, user

CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
ASKING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
CHAT = [user("hi"), ASKING, {"role": "tool", "tool_call_id": "c", "content": "ok"}]
LANGCHAIN = [
    ("human", "HumanMessage", {"content": "hi"}),
    ("ai", "AIMessage", {"content": None, "tool_calls": [{"id": "c", "name": "f", "args": {"a": 1}}]}),
    ("tool", "ToolMessage", {"content": "ok", "tool_call_id": "c"}),
]


def with_parts(key, text, call, answer, roles=("assistant", "tool")):
    return [
        {"role": role, key: [part]} for role, part in zip(("user", *roles), (text, call, answer), strict=True)
    ]


SHAPES = {
    "openai": {"model": "m", "messages": CHAT},
    "encoded twice": {"messages": json.dumps([json.dumps(message) for message in CHAT])},
    "python literal": {"messages": repr(CHAT)},
    "responses": [
        user([{"type": "input_text", "text": "hi"}]),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "f", "arguments": '{"a":1}'},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
    ],
    "anthropic": with_parts(
        "content",
        {"type": "text", "text": "hi"},
        {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}},
        {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "ok"}]},
        roles=("assistant", "user"),
    ),
    "gemini": with_parts(
        "parts",
        {"text": "hi"},
        {"functionCall": {"id": "c", "name": "f", "args": {"a": 1}}},
        {"functionResponse": {"id": "c", "response": "ok"}},
        roles=("model", "user"),
    ),
    "bedrock": with_parts(
        "content",
        {"text": "hi"},
        {"toolUse": {"toolUseId": "c", "name": "f", "input": {"a": 1}}},
        {"toolResult": {"toolUseId": "c", "content": "ok"}},
        roles=("assistant", "user"),
    ),
    "vercel": with_parts(
        "content",
        {"type": "text", "text": "hi"},
        {"type": "tool-call", "toolCallId": "c", "toolName": "f", "input": {"a": 1}},
        {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "ok"}},
    ),
    **{
        f"genai {key}": with_parts(
            "parts",
            {"type": "text", "content": "hi"},
            {"type": "tool_call", "id": "c", "name": "f", "arguments": {"a": 1}},
            {"type": "tool_call_response", "id": "c", key: "ok"},
        )
        for key in ("response", "result")
    },
    "langchain": [{"type": kind, **fields} for kind, _, fields in LANGCHAIN],
    "langchain stored": [{"type": kind, "data": fields} for kind, _, fields in LANGCHAIN],
    "langchain constructors": [
        [{"lc": 1, "id": ["x", name], "kwargs": fields} for _, name, fields in LANGCHAIN]
    ],
    "calls as text": [user("hi"), {"role": "tool", "content": json.dumps([CALL])}, CHAT[2]],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_becomes_chat_messages(shape):
    assert to_messages(SHAPES[shape]) == CHAT


@pytest.mark.parametrize("answer", ['[{"id": 1, "name": "oak"}]', ["a", "b"], [], [{"text": "a", "rank": 1}]])
def test_an_answer_that_looks_like_parts_stays_whole(answer):
    assert to_messages([{"role": "tool", "content": answer}]) == [{"role": "tool", "content": answer}]


def test_the_reply_is_the_first_choice():
    assert to_reply({"choices": [{"message": says("a")}, {"message": says("b")}]}) == says("a")


def test_a_system_prompt_beside_the_messages_comes_first():
    assert to_messages({"system": "Be brief.", "messages": [user("hi")]})[0]["content"] == "Be brief."


@pytest.mark.parametrize("value", [{"name": "Ann", "role": "admin"}, {"output": "text"}, "hi", [1, 2], None])
def test_other_values_hold_no_messages(value):
    assert to_messages(value) == []


@pytest.mark.parametrize(
    ("item", "name"),
    [
        ({"type": "reasoning", "summary": []}, "reasoning"),
        ({"type": "hologram_call", "id": "h"}, "hologram_call"),
        (says([{"type": "thinking", "thinking": "hm"}]), "thinking"),
        (says([{"type": "server_tool_use", "id": "s", "name": "web_search"}]), "server_tool_use"),
        (says([{"type": "text", "text": "a", "citations": [{"url": "u"}]}]), "text.citations"),
        (says([{"text": "hm", "thought": True}]), "thought"),
        (says([{"reasoningContent": {"reasoningText": {"text": "hm"}}}]), "reasoningContent"),
        (
            says([{"functionCall": {"name": "f"}, "thoughtSignature": "c2ln"}]),
            "functionCall.thoughtSignature",
        ),
        ({"type": "ai", "content": "a", "additional_kwargs": {"audio": "x"}}, "additional_kwargs.audio"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "a tool call with no name"),
    ],
)
def test_what_is_left_out_is_named(item, name):
    for read in (to_messages, read_messages):
        left_out = set()
        read([user("hi"), item], left_out=left_out)
        assert left_out == {name}


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"responses"}))
def test_nothing_is_left_out_of_an_ordinary_conversation(shape):
    left_out = set()
    to_messages(SHAPES[shape], left_out)
    assert left_out == set()


def test_unknown_fields_and_parts_are_kept():
    call = CALL | {"trace": 1, "function": CALL["function"] | {"namespace": "crm"}}
    [message] = to_messages([{"role": "assistant", "content": [{"type": "smell"}], "tool_calls": [call]}])
    assert message["content"] == [{"type": "smell"}]
    assert message["tool_calls"] == [CALL | {"trace": 1, "namespace": "crm"}]
