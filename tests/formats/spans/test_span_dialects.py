"""One turn, as each dialect writes it."""

import json
from json import dumps

import pytest

from relive.formats.spans import otlp
from tests.formats.spans.building import CHAT, asks, calls, document, recording, says, span, user

QUESTION, REPLY = "Is oak in stock?", "Yes, 4 planks."
ARGUMENTS, ANSWER = {"wood": "oak"}, {"planks": 4}
SCHEMA = {"type": "object", "properties": {"wood": {"type": "string"}}}
FUNCTION = {"name": "stock", "parameters": SCHEMA}
ASKS = asks(("c1", "stock", ARGUMENTS))
PARTS_IN = [{"role": "user", "parts": [{"type": "text", "content": QUESTION}]}]
PARTS_ASK = [
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "stock", "arguments": ARGUMENTS}],
    }
]
PARTS_REPLY = [{"role": "assistant", "parts": [{"type": "text", "content": REPLY}]}]
GENAI_TOOL = {"gen_ai.tool.name": "stock", "gen_ai.tool.call.id": "c1"}


def genai(encode=dumps, on_event=False):
    facts = CHAT | {
        "gen_ai.conversation.id": "s",
        "user.id": "ann",
        "gen_ai.request.model": "alias",
        "gen_ai.response.model": "m",
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 2,
    }
    payloads = {
        "gen_ai.input.messages": encode(PARTS_IN),
        "gen_ai.output.messages": encode(PARTS_ASK),
        "gen_ai.tool.definitions": encode([{"type": "function", **FUNCTION}]),
    }
    details = [("gen_ai.client.inference.operation.details", payloads)]
    exchanged = {"gen_ai.tool.call.arguments": encode(ARGUMENTS), "gen_ai.tool.call.result": encode(ANSWER)}
    return [
        span(1, facts, events=details) if on_event else span(1, facts | payloads),
        span(
            2, {"gen_ai.operation.name": "execute_tool"} | GENAI_TOOL | exchanged, name="execute_tool stock"
        ),
        span(3, CHAT | {"gen_ai.output.messages": encode(PARTS_REPLY)}),
    ]


def genai_events():
    facts = CHAT | {
        "session.id": "s",
        "enduser.id": "ann",
        "gen_ai.request.model": "m",
        "gen_ai.usage.prompt_tokens": 7,
        "gen_ai.usage.completion_tokens": 2,
    }
    events = [("gen_ai.user.message", {"content": QUESTION}), ("gen_ai.choice", {"message": dumps(ASKS)})]
    return [
        span(1, facts, events=events),
        span(2, GENAI_TOOL, events=[("gen_ai.tool.message", {"content": dumps(ANSWER), "id": "c1"})]),
        span(3, CHAT, events=[("gen_ai.content.completion", {"gen_ai.completion": dumps([says(REPLY)])})]),
    ]


def openinference():
    llm = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.role": "assistant"}
    call = "llm.output_messages.0.message.tool_calls.0.tool_call."
    first = {
        "session.id": "s",
        "user.id": "ann",
        "llm.model_name": "m",
        "llm.token_count.prompt": 7,
        "llm.token_count.completion": 2,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.type": "text",
        "llm.input_messages.0.message.contents.0.message_content.text": QUESTION,
        "llm.tools.0.tool.json_schema": dumps({"type": "function", "function": FUNCTION}),
        call + "id": "c1",
        call + "function.name": "stock",
        call + "function.arguments": dumps(ARGUMENTS),
    }
    tool = {"tool.name": "stock", "tool.parameters": dumps(SCHEMA), "input.value": dumps(ARGUMENTS)}
    return [
        span(1, llm | first),
        span(2, {"openinference.span.kind": "TOOL", "output.value": dumps(ANSWER)} | tool),
        span(3, llm | {"llm.output_messages.0.message.content": REPLY}),
    ]


def traceloop():
    llm = {"llm.request.type": "chat", "gen_ai.completion.0.role": "assistant"}
    first = {
        "traceloop.association.properties.session_id": "s",
        "traceloop.association.properties.user_id": "ann",
        "gen_ai.request.model": "m",
        "gen_ai.usage.prompt_tokens": 7,
        "gen_ai.usage.completion_tokens": 2,
        "llm.usage.total_tokens": 9,
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": QUESTION,
        "llm.request.functions.0.name": "stock",
        "llm.request.functions.0.parameters": dumps(SCHEMA),
        "gen_ai.completion.0.tool_calls.0.id": "c1",
        "gen_ai.completion.0.tool_calls.0.name": "stock",
        "gen_ai.completion.0.tool_calls.0.arguments": dumps(ARGUMENTS),
    }
    tool = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "stock",
        "traceloop.entity.input": dumps({"args": ["oak"], "kwargs": {}}),
        "traceloop.entity.output": dumps(ANSWER),
    }
    # Old versions leave the role of a completion out.
    last = {"llm.request.type": "chat", "gen_ai.completion.0.content": REPLY}
    return [span(1, llm | first), span(2, tool, name="stock.tool"), span(3, last)]


def vercel():
    tokens = {"ai.model.id": "m", "ai.usage.promptTokens": 7, "ai.usage.completionTokens": 2}
    wrapper = {
        "ai.operationId": "ai.generateText",
        "ai.telemetry.metadata.sessionId": "s",
        "ai.telemetry.metadata.userId": "ann",
        "ai.prompt": dumps({"prompt": QUESTION}),
        "ai.response.text": REPLY,
    }
    first = {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.prompt.messages": dumps([user([{"type": "text", "text": QUESTION}])]),
        "ai.prompt.tools": [dumps({"type": "function", "name": "stock", "inputSchema": SCHEMA})],
        "ai.response.toolCalls": dumps(
            [{"toolCallId": "c1", "toolName": "stock", "input": dumps(ARGUMENTS)}]
        ),
    }
    tool = {
        "ai.operationId": "ai.toolCall",
        "ai.toolCall.name": "stock",
        "ai.toolCall.id": "c1",
        "ai.toolCall.args": dumps(ARGUMENTS),
        "ai.toolCall.result": dumps(ANSWER),
    }
    return [
        span(1, wrapper | tokens),
        span(2, first | tokens, parent=1),
        span(3, tool, parent=1, name="ai.toolCall"),
        span(4, {"ai.operationId": "ai.streamText.doStream", "ai.result.text": REPLY}, parent=1),
    ]


def sdk(prefix):
    def observed(kind, sent, received, **more):
        fields = {"type": kind, "input": dumps(sent), "output": dumps(received), **more}
        return {f"{prefix}.observation.{key}": value for key, value in fields.items()}

    facts = {f"{prefix}.session.id": "s", f"{prefix}.user.id": "ann", f"{prefix}.trace.input": QUESTION}
    request = {"messages": [user(QUESTION)], "tools": [{"type": "function", "function": FUNCTION}]}
    more = {"model.name": "m", "usage_details": dumps({"prompt_tokens": 7, "completion_tokens": 2})}
    return [
        span(1, facts | {f"{prefix}.trace.output": REPLY}),
        span(2, observed("GENERATION", request, ASKS, **more), parent=1),
        span(3, observed("tool", {"args": [], "kwargs": ARGUMENTS}, ANSWER), parent=1, name="stock"),
    ]


def logfire():
    events = [
        {"event.name": "gen_ai.user.message", **user(QUESTION)},
        {"event.name": "gen_ai.choice", "message": ASKS},
    ]
    first = CHAT | {
        "gen_ai.request.model": "m",
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 2,
        "events": dumps(events),
        "model_request_parameters": dumps(
            {"function_tools": [{"name": "stock", "parameters_json_schema": SCHEMA}]}
        ),
    }
    facts = {"session.id": "[Scrubbed due to 'session']", "gen_ai.conversation.id": "s", "user.id": "ann"}
    tool = GENAI_TOOL | {"tool_arguments": dumps(ARGUMENTS), "tool_response": dumps(ANSWER)}
    return [
        span(1, facts | {"final_result": REPLY, "all_messages_events": dumps(events[:1])}),
        span(2, first, parent=1),
        span(3, tool | {"logfire.span_type": "pending_span"}, parent=4),
        span(4, tool, parent=1, name="running tool"),
    ]


DIALECTS = {
    "genai": genai(),
    "genai, structured": genai(encode=lambda value: value),
    "genai, on an event": genai(on_event=True),
    "genai, old": genai_events(),
    "openinference": openinference(),
    "traceloop": traceloop(),
    "vercel": vercel(),
    "langfuse": sdk("langfuse"),
    "gateway": sdk("gateway"),
    "logfire": logfire(),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_turn(dialect):
    recorded = recording(*reversed(DIALECTS[dialect]))

    assert (recorded.session_id, recorded.metadata, recorded.warnings) == ("s", {"userId": "ann"}, [])
    assert (recorded.user_messages(), recorded.final_output()) == ([QUESTION], REPLY)
    assert calls(recorded) == [("stock", ARGUMENTS, ANSWER)]
    assert recorded.tool_calls()[0].call_id == "c1"
    first = recorded.generations()[0]
    assert (first.model, first.input) == ("m", [user(QUESTION)])
    assert json.loads(first.output["tool_calls"][0]["function"]["arguments"]) == ARGUMENTS
    assert recorded.summary["usage"] == {"promptTokens": 7, "completionTokens": 2, "totalTokens": 9}
    assert not any("oak" in dumps(each.metadata) for each in recorded.select())
    if dialect != "genai, old":
        assert first.request["tools"] == [{"type": "function", "function": FUNCTION}]
        assert recorded.tools["stock"].parameters == SCHEMA


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"langfuse.observation.type": "agent", "openinference.span.kind": "LLM"}, "AGENT"),
        ({"langfuse.observation.type": "span", "gen_ai.request.model": "m"}, "SPAN"),
        ({"openinference.span.kind": "CHAIN", "gen_ai.operation.name": "chat"}, "CHAIN"),
        ({"gen_ai.operation.name": "embeddings", "ai.operationId": "ai.toolCall"}, "EMBEDDING"),
        ({"ai.operationId": "ai.generateText", "ai.model.id": "m"}, "SPAN"),
        ({"gen_ai.tool.name": "stock", "gen_ai.request.model": "m"}, "TOOL"),
        ({"gen_ai.operation.name": "unheard-of", "gen_ai.request.model": "m"}, "GENERATION"),
        ({"request_data": '{"model": "m"}'}, "GENERATION"),
        ({"http.method": "GET"}, "SPAN"),
    ],
)
def test_the_type_comes_from_the_most_specific_key(attributes, expected):
    assert recording(span(1, attributes)).select()[0].type == expected


def test_a_span_says_what_it_knows_of_its_trace():
    attributes = {
        "langfuse.environment": "staging",
        "langfuse.trace.name": "chat",
        "langfuse.trace.tags": ["a", "b"],
        "langfuse.trace.metadata.quoted": '"new"',
        "langfuse.trace.metadata.bare": "old",
        "langfuse.experiment.item.id": "7",
        "langfuse.observation.metadata.step": "2",
        "host": "kiln",
    }
    [read] = otlp.read_spans(document(span(1, attributes), resource={"langfuse.environment": "production"}))

    assert (read.environment, read.trace_name, read.trace_tags) == ("staging", "chat", ["a", "b"])
    assert (read.trace_metadata, read.experiment) == ({"quoted": "new", "bare": "old"}, {"item.id": "7"})
    assert read.observation.metadata == {"step": 2, "host": "kiln"}
    assert recording(span(1), resource={"deployment.environment.name": "eu"}).environment == "eu"


def test_a_user_who_says_a_number_said_text():
    recorded = recording(span(1, {"gateway.trace.input": "42", "gateway.trace.output": "true"}))
    assert (recorded.user_messages(), recorded.final_output()) == (["42"], "true")


def test_the_raw_request_stands_in_for_flattened_messages_that_were_dropped():
    attributes = CHAT | {
        "llm.input_messages.1.message.content": "orphan",
        "llm.input_messages.2.message.role": "user",
        "input.value": dumps({"messages": [user("a"), says("b"), user("c")]}),
    }
    recorded = recording(span(1, attributes, droppedAttributesCount=3))

    assert recorded.generations()[0].input == [user("a"), says("b"), user("c")]
    assert "dropped 3 attributes" in recorded.warnings[0]


def test_flattened_messages_sort_by_number():
    attributes = {
        f"gen_ai.prompt.{number}.{key}": value
        for number in (10, 2, 1)
        for key, value in user(str(number)).items()
    }
    assert recording(span(1, CHAT | attributes)).generations()[0].input == [user("1"), user("2"), user("10")]
