"""Anthropic's Messages API."""

import json
from collections.abc import Container, Iterator
from typing import Any

from relive.data.history import Message
from relive.messages.apis.api import (
    Api,
    Body,
    ModelReply,
    answer_text,
    calls_at,
    function_tool,
    usage_of,
    without,
)
from relive.messages.apis.deltas import add_delta, call_input, pieces
from relive.messages.message import ChatMessage, new_id, reply_calls, reply_text
from relive.messages.reading import read_messages

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
_START_FIELDS = ("id", "type", "role", "model", "content", "usage")


class AnthropicMessages(Api):
    name = "messages"
    # Vercel's provider adds only the last part to its base URL.
    path = "/messages"

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        tools = [
            function_tool(tool, "input_schema") if "input_schema" in tool else tool
            for tool in body.get("tools") or ()
        ]
        rest = without(body, "model", "messages", "system") | {"tools": tools}
        return [each.stored() for each in read_messages(body["messages"], body.get("system"))], rest

    def read_message(self, body: Body) -> ModelReply:
        usage = body.get("usage") or {}
        return ModelReply(
            read_messages([{"role": "assistant", "content": body["content"]}])[-1].stored(),
            usage_of(sum(usage.get(name) or 0 for name in _INPUT_COUNTS), usage.get("output_tokens")),
        )

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input or {}}
            for call in reply_calls(reply.message)
        ]
        text = reply_text(reply.message)
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.get("model") or "",
            "content": [{"type": "text", "text": text}, *calls] if text or not calls else calls,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": reply.tokens("input"), "output_tokens": reply.tokens("output")},
        }

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        usage = body.get("usage") or {}
        nothing_yet: Body = {name: None for name in _STOP_FIELDS if name in body}
        nothing_yet |= {"content": [], "usage": usage | {"output_tokens": 0}}
        yield {"type": "message_start", "message": body | nothing_yet}
        for index, block in enumerate(body["content"]):
            empty, deltas = _block_deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        # Some late fields belong in the delta and some beside it, and of a new one nobody knows which.
        late = without(body, *_START_FIELDS)
        yield without(late, *_STOP_FIELDS) | {"type": "message_delta", "delta": late, "usage": usage}
        yield {"type": "message_stop"}

    def join(self, events: list[Body]) -> Body:
        body: Body = {"usage": {}}
        blocks: dict[int, Body] = {}
        for event in events:
            if event["type"] == "message_start":
                body |= event["message"]
            elif event["type"] == "message_delta":
                counts = {name: count for name, count in event.get("usage", {}).items() if count is not None}
                late = without(event, "type", "delta", "usage") | event["delta"]
                body |= {name: value for name, value in late.items() if value is not None or name not in body}
                body["usage"] = body["usage"] | counts
            elif event["type"] == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif event["type"] == "content_block_delta":
                add_delta(blocks[event["index"]], without(event["delta"], "type"))
        for block in blocks.values():
            if arguments := block.pop("partial_json", None):
                block["input"] = call_input(arguments)
        return body | {"content": list(blocks.values())}

    def is_last(self, event: Body) -> bool:
        return event["type"] == "message_stop" or bool(event.get("delta", {}).get("stop_reason"))

    def reply_items(self, body: Body) -> list[Any]:
        return [{"role": "assistant", "content": body["content"]}]

    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        blocks = [
            {"type": "tool_result", "tool_use_id": each.tool_call_id, "content": answer_text(each)}
            | ({"is_error": True} if each.is_error else {})
            for each in answers
        ]
        return [{"role": "user", "content": blocks}]

    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        # The provider refuses a call that comes back without the thinking before it.
        thinking = [block for block in body["content"] if block["type"].endswith("thinking")]
        calls = (block for block in body["content"] if block["type"] == "tool_use")
        return body | {"content": [*thinking, *calls_at(kept, calls)]}

    def error_body(self, message: str, code: str, status: int) -> Body:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _block_deltas(block: Body) -> tuple[Body, list[Body]]:
    """The fields that start out empty, and the deltas that fill them."""
    kind = block["type"]
    if kind.endswith("tool_use") and block.get("input"):
        parts = pieces(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in parts]
    if kind not in ("text", "thinking"):
        return {}, []
    deltas = [{"type": f"{kind}_delta", kind: part} for part in pieces(block[kind])]
    if signature := block.get("signature"):
        return {kind: "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": signature}]
    return {kind: ""}, deltas
