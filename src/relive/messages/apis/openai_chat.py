"""OpenAI's Chat Completions API."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

from relive.data.history import Message
from relive.data.text import text_of
from relive.messages.apis.api import Api, Body, ModelReply, answer_text, calls_at, usage_of, without
from relive.messages.apis.chat_deltas import StreamedChoice
from relive.messages.apis.deltas import pieces
from relive.messages.content import kind_of
from relive.messages.message import ChatMessage, new_id, reply_calls

# They pad or number one chunk, and say nothing of the reply.
_OF_ONE_CHUNK = ("choices", "object", "obfuscation")
_DONE = re.compile(rb"(?m)^data: ?\[DONE]")


class OpenAIChat(Api):
    name = "chat.completions"
    path = "/chat/completions"

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        return list(map(dict, body["messages"])), without(body, "model", "messages")

    def read_message(self, body: Body) -> ModelReply:
        usage = body.get("usage") or {}
        given = {
            name: value for name, value in body["choices"][0]["message"].items() if value not in (None, [])
        }
        return ModelReply(
            {"role": "assistant", "content": None, **given},
            usage_of(usage.get("prompt_tokens"), usage.get("completion_tokens")),
        )

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        message = without(reply.message, "tool_calls")
        if not isinstance(message.get("content"), str):
            message["content"] = text_of(message.get("content"))
        if calls := reply_calls(reply.message):
            message["tool_calls"] = [call.stored() for call in calls]
        read, written = reply.tokens("input"), reply.tokens("output")
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        is_counted = not request.get("stream") or (request.get("stream_options") or {}).get("include_usage")
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.get("model") or "",
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            **({"usage": usage} if is_counted else {}),
        }

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        chunk = without(body, "usage") | {"object": "chat.completion.chunk"}
        wants_usage = (request.get("stream_options") or {}).get("include_usage")
        # Some servers send it unasked, and never in a chunk with no choices, which would trip their clients.
        unasked = {} if wants_usage or not body.get("usage") else {"usage": body["usage"]}
        for choice in body["choices"]:
            for delta in _deltas(choice["message"]):
                yield chunk | {
                    "choices": [{"index": choice.get("index", 0), "delta": delta, "finish_reason": None}]
                }
            yield chunk | unasked | {"choices": [without(choice, "message") | {"delta": {}}]}
        if wants_usage and body.get("usage"):
            yield chunk | {"choices": [], "usage": body["usage"]}

    def frame(self, events: Iterator[Body]) -> bytes:
        return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, events), "[DONE]")).encode()

    def events_in(self, stream: bytes) -> list[Body]:
        # Some servers give no finish reason. An empty event stands for their closing line.
        return [*super().events_in(stream), *([{}] if _DONE.search(stream) else [])]

    def is_last(self, event: Body) -> bool:
        choices = event.get("choices") or ()
        return not event or any(each.get("finish_reason") and not each.get("index") for each in choices)

    def join(self, events: list[Body]) -> Body:
        body: Body = {"object": "chat.completion"}
        choices: defaultdict[int, StreamedChoice] = defaultdict(StreamedChoice)
        for event in events:
            for name, value in without(event, *_OF_ONE_CHUNK).items():
                if value or body.get(name) is None:
                    body[name] = value
            for choice in event.get("choices") or ():
                choices[choice.get("index") or 0].add(choice)
        return body | {"choices": [choices[number].whole() for number in sorted(choices)]}

    def reply_items(self, body: Body) -> list[Any]:
        return [self.read_message(body).message]

    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        # The API's first form has one call in a reply, with no id.
        return [
            {"role": "tool", "tool_call_id": each.tool_call_id, "content": answer_text(each)}
            if each.tool_call_id
            else {"role": "function", "name": each.name, "content": answer_text(each)}
            for each in answers
        ]

    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        choice = body["choices"][0]
        message = choice["message"] | {"tool_calls": calls_at(kept, choice["message"]["tool_calls"])}
        return body | {"choices": [choice | {"message": message | {"content": None}}]}

    def with_free_choice(self, request: Body) -> Body:
        return without(request, "tool_choice", "function_call")


def _part_pieces(parts: list[Any]) -> Iterator[Any]:
    """Mistral streams its thinking as parts, and the answer after it as plain text."""
    has_thinking = any(kind_of(part) == "thinking" for part in parts)
    for part in parts:
        yield part["text"] if has_thinking and kind_of(part) == "text" else [part]


def _deltas(message: Message) -> Iterator[Body]:
    content = message.get("content")
    yield without(message, "tool_calls") | {"content": content and ""}
    for piece in pieces(content) if isinstance(content, str) else _part_pieces(content or []):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        if not isinstance(arguments := (call.get("function") or {}).get("arguments"), str):
            yield {"tool_calls": [{"index": index, **call}]}
            continue
        yield {"tool_calls": [{"index": index, **call, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(arguments):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
