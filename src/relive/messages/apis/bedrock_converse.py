"""Amazon Bedrock's Converse API."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

from relive.data.history import Message
from relive.messages.apis.api import (
    Body,
    ModelReply,
    answer_text,
    calls_at,
    function_choice,
    function_tool,
    summed_usage,
    without,
)
from relive.messages.apis.bedrock import BedrockApi
from relive.messages.apis.converse_deltas import block_events, joined_block
from relive.messages.message import ChatMessage, joined_reply, reply_calls, reply_text
from relive.messages.reading import read_messages
from relive.values.decoding import items, table

_SETTINGS = {
    "maxTokens": "max_tokens",
    "topP": "top_p",
    "stopSequences": "stop",
    "requestMetadata": "metadata",
    "serviceTier": "service_tier",
}
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_STOP_FIELDS = ("stopReason", "additionalModelResponseFields")
# Other models refuse a result that has a `status`.
_TAKES_STATUS = re.compile(r"anthropic\.claude|amazon\.nova")
# Bedrock refuses blank text.
_NO_TEXT = "(empty)"


class BedrockConverse(BedrockApi):
    name = "converse"
    path = r"/model/.+/converse(-stream)?"

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        messages = [*read_messages([], body.get("system")), *self.read_items(self.items_of(body))]
        rest = without(body, "model", "messages", "system")
        return [each.stored() for each in messages], {"tools": []} | chat_settings(rest)

    def items_of(self, request: Body) -> list[Any]:
        # A stored prompt, named in place of the model, brings its own messages.
        return list(request.get("messages") or ())

    def read_items(self, items: list[Any]) -> list[ChatMessage]:
        messages = read_messages(map(_without_providers_tools, items))
        for message in messages:
            if message.role == "tool" and message.content == _NO_TEXT:
                message.content = ""
        return messages

    def read_message(self, body: Body) -> ModelReply:
        message = joined_reply(self.read_items([{"role": "assistant", "content": _blocks(body)}]))
        return ModelReply(message, summed_usage(*token_counts(body)))

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        calls = [
            {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.input or {}}}
            for call in reply_calls(reply.message)
        ]
        text, read, written = reply_text(reply.message), reply.tokens("input"), reply.tokens("output")
        return _output([{"text": text}, *calls] if text or not calls else calls) | {
            "stopReason": "tool_use" if calls else "end_turn",
            "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
            "metrics": {"latencyMs": 0},
        }

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        yield {"type": "messageStart", "role": "assistant"}
        for index, block in enumerate(_blocks(body)):
            yield from (event | {"contentBlockIndex": index} for event in block_events(block))
        if "stopReason" in body:
            yield {"type": "messageStop"} | {name: body[name] for name in _STOP_FIELDS if name in body}
        if "usage" in body:
            yield {"type": "metadata"} | without(body, "output", *_STOP_FIELDS)

    def join(self, events: list[Body]) -> Body:
        late: Body = {}
        blocks: defaultdict[int, list[Body]] = defaultdict(list)
        for event in events:
            if self.is_last(event):
                late |= without(event, "type")
            elif event.get("start") or event.get("delta"):
                blocks[event.get("contentBlockIndex", 0)].append(event)
        return _output(list(map(joined_block, blocks.values()))) | late

    def is_last(self, event: Body) -> bool:
        return event["type"] in ("messageStop", "metadata")

    def reply_items(self, body: Body) -> list[Any]:
        said = [block for block in _blocks(body) if "text" not in block or block["text"].strip()]
        return [{"role": "assistant", "content": said or [{"text": _NO_TEXT}]}]

    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        return [{"role": "user", "content": [{"toolResult": _result(each)} for each in answers]}]

    def with_user_text(self, items: list[Any], place: int, text: str) -> list[Any]:
        """Roles must alternate, so it joins the user's message before or at that place."""
        at = place - 1 if place and items[place - 1]["role"] == "user" else place
        blocks = (
            [*items[at]["content"], {"text": text}] if at < place else [{"text": text}, *items[at]["content"]]
        )
        return [*items[:at], items[at] | {"content": blocks}, *items[at + 1 :]]

    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        # The provider refuses a call that comes back without the reasoning before it.
        reasoning = [block for block in _blocks(body) if "reasoningContent" in block]
        calls = (block for block in _blocks(body) if "toolUse" in block and not _is_providers(block))
        return body | _output([*reasoning, *calls_at(kept, calls)])

    def with_free_choice(self, request: Body) -> Body:
        if "toolConfig" not in request:
            return request
        return request | {"toolConfig": without(request["toolConfig"], "toolChoice")}

    def continued(self, request: Body, body: Body, answers: list[ChatMessage]) -> Body:
        following = super().continued(request, body, answers)
        if not _TAKES_STATUS.search(request["model"]):
            for block in following["messages"][-1]["content"]:
                block["toolResult"].pop("status", None)
        return following


def chat_settings(request: Body) -> Body:
    """The request with its tools and settings in the chat spelling. Its other keys stay."""
    given = without(request, "inferenceConfig", "toolConfig") | table(request.get("inferenceConfig"))
    settings = {_SETTINGS.get(name, name): value for name, value in given.items()}
    offered = table(request.get("toolConfig"))
    if tools := [_tool(each) for each in map(table, items(offered.get("tools"))) if "cachePoint" not in each]:
        settings["tools"] = tools
    if choice := offered.get("toolChoice"):
        settings["tool_choice"] = _tool_choice(choice)
    return settings


def token_counts(response: Body) -> tuple[list[Any], list[Any]]:
    """The tokens that were read, and those that were written."""
    usage = table(response.get("usage"))
    return [usage.get(name) for name in _INPUT_COUNTS], [usage.get("outputTokens")]


def _tool(tool: Body) -> Body:
    if spec := table(tool.get("toolSpec")):
        return function_tool(
            spec | {"inputSchema": table(spec.get("inputSchema")).get("json")}, "inputSchema"
        )
    return {"type": "systemTool", **table(tool["systemTool"])} if "systemTool" in tool else tool


def _tool_choice(choice: Any) -> Any:
    match choice:
        case {"tool": {"name": name}}:
            return function_choice(name)
        case {"any": _}:
            return "required"
        case {"auto": _}:
            return "auto"
    return choice


def _blocks(body: Body) -> list[Body]:
    return list(body["output"]["message"].get("content") or ())


def _output(blocks: list[Body]) -> Body:
    return {"output": {"message": {"role": "assistant", "content": blocks}}}


def _is_providers(block: Body) -> bool:
    """Whether a block of a reply is the call or the result of a tool that the provider ran."""
    return "toolResult" in block or block.get("toolUse", {}).get("type") == "server_tool_use"


def _without_providers_tools(item: Body) -> Body:
    if item["role"] != "assistant":
        return item
    return item | {"content": [block for block in item["content"] if not _is_providers(block)]}


def _result(answer: ChatMessage) -> Body:
    """As text, since a `json` block takes only some objects."""
    text = answer_text(answer)
    result = {"toolUseId": answer.tool_call_id, "content": [{"text": text if text.strip() else _NO_TEXT}]}
    return result | {"status": "error"} if answer.is_error else result
