"""OpenAI's Chat Completions API."""

import json
import time
from collections.abc import Iterator
from typing import Any

from relive.messages.apis.api import Api, Body, ModelReply, pieces, usage_of, without
from relive.messages.message import new_id, reply_calls
from relive.model.history import Message
from relive.model.text import text_of

# A stream may repeat these in every chunk, where other texts come in parts.
_SENT_WHOLE = ("role", "id", "type", "name", "finish_reason")


class OpenAIChat(Api):
    name = "chat.completions"
    path = "/chat/completions"

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        return list(map(dict, body["messages"])), without(body, "model", "messages")

    def read_reply(self, body: Body) -> ModelReply:
        choices, usage = body["choices"], body.get("usage") or {}
        first = choices[0]
        given = {name: value for name, value in first["message"].items() if value not in (None, [])}
        is_plain = (
            len(choices) == 1
            and first.get("finish_reason") in (None, "stop", "tool_calls")
            and not first.get("logprobs")
            and all("function" in call for call in given.get("tool_calls", ()))
        )
        return ModelReply(
            {"role": "assistant", "content": None, **given},
            usage_of(usage.get("prompt_tokens"), usage.get("completion_tokens")),
            None if is_plain else {"choices": choices},
        )

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        message = without(reply.message, "tool_calls")
        if not isinstance(message.get("content"), str):
            message["content"] = text_of(message.get("content"))
        if calls := reply_calls(reply.message):
            message["tool_calls"] = [call.stored() for call in calls]
        read, written = reply.tokens("input"), reply.tokens("output")
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.get("model") or "",
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        chunk = without(body, "usage") | {"object": "chat.completion.chunk"}
        for choice in body["choices"]:
            for delta in _deltas(choice["message"]):
                yield chunk | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
            yield chunk | {"choices": [without(choice, "message") | {"delta": {}}]}
        if (request.get("stream_options") or {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": body["usage"]}

    def frame(self, events: Iterator[Body]) -> str:
        return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, events), "[DONE]"))

    def join(self, events: list[Body]) -> Body:
        choices: dict[int, Body] = {}
        calls: dict[int, dict[int, Body]] = {}
        usage = None
        for event in events:
            usage = event.get("usage") or usage
            for choice in event.get("choices") or ():
                number, delta = choice.get("index", 0), choice.get("delta") or {}
                addition = without(choice, "delta") | {"message": without(delta, "tool_calls")}
                _add(choices.setdefault(number, {}), addition)
                for place, call in enumerate(delta.get("tool_calls") or ()):
                    so_far = calls.setdefault(number, {}).setdefault(call.get("index", place), {})
                    _add(so_far, without(call, "index"))
        for number, made in calls.items():
            choices[number]["message"]["tool_calls"] = list(made.values())
        return {"choices": [choices[number] for number in sorted(choices)], "usage": usage}


def _deltas(message: Message) -> Iterator[Body]:
    content = message.get("content")
    yield without(message, "tool_calls") | {"content": content and ""}
    for piece in pieces(content or ""):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        if "function" not in call:
            yield {"tool_calls": [{"index": index, **call}]}
            continue
        yield {"tool_calls": [{"index": index, **call, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _add(whole: Body, delta: dict[str, Any]) -> None:
    for name, value in delta.items():
        if isinstance(value, dict):
            _add(whole.setdefault(name, {}), value)
        elif isinstance(value, str | list) and name in whole and name not in _SENT_WHOLE:
            whole[name] += value
        elif value is not None and not whole.get(name):
            whole[name] = value
