"""OpenAI's Responses API."""

import time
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
from relive.messages.apis.deltas import pieces
from relive.messages.message import ChatMessage, joined_reply, new_id, reply_calls, reply_text
from relive.messages.reading import read_messages

_READ_CALLS = ("function_call", "custom_tool_call")
BUILT_IN_CALLS = ("shell_call", "local_shell_call", "apply_patch_call", "computer_call")


class OpenAIResponses(Api):
    name = "responses"
    path = "/responses"
    history = "input"

    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        tools = [
            function_tool(tool, "parameters") if tool.get("type") == "function" else tool
            for tool in body.get("tools") or ()
        ]
        rest = without(body, "model", "input", "instructions") | {"tools": tools}
        return [
            each.stored() for each in read_messages(body.get("input") or (), body.get("instructions"))
        ], rest

    def read_message(self, body: Body) -> ModelReply:
        usage = body.get("usage") or {}
        message = joined_reply(read_messages(body["output"] or []))
        return ModelReply(message, usage_of(usage.get("input_tokens"), usage.get("output_tokens")))

    def write_reply(self, reply: ModelReply, request: Body) -> Body:
        output: list[Body] = [
            {
                "type": "function_call",
                "id": new_id("fc"),
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
                **call.extra,
            }
            for call in reply_calls(reply.message)
        ]
        text = reply_text(reply.message)
        if text or not output:
            part: Body = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
            output.insert(0, {"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]})
        read, written = reply.tokens("input"), reply.tokens("output")
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": request.get("model") or "",
            "instructions": request.get("instructions"),
            "output": [item | {"status": "completed"} for item in output],
            "parallel_tool_calls": request.get("parallel_tool_calls", True),
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": request.get("tools") or [],
            "text": request.get("text") or {"format": {"type": "text"}},
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
        }

    def split(self, body: Body, request: Body) -> Iterator[Body]:
        started: Body = body | {"status": "in_progress", "output": [], "usage": None}
        events: list[tuple[str, Body]] = [
            (kind, {"response": started}) for kind in ("created", "in_progress")
        ]
        for index, item in enumerate(body["output"] or ()):
            events += [(kind, fields | {"output_index": index}) for kind, fields in _item_events(item)]
        events.append((body.get("status") or "completed", {"response": body}))
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def join(self, events: list[Body]) -> Body:
        body: Body = next(event["response"] for event in reversed(events) if "response" in event)
        # A client may stop reading before the last event, which repeats the items.
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        text = "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta")
        begun = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
        return body | {"output": body.get("output") or done or (begun if text else [])}

    def is_last(self, event: Body) -> bool:
        return event["type"] in ("response.completed", "response.incomplete", "response.failed")

    def items_of(self, request: Body) -> list[Any]:
        given = request.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def reply_items(self, body: Body) -> list[Any]:
        return list(body["output"])

    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        kinds = {item.get("call_id"): f"{item['type']}_output" for item in _calls(body)}
        return [
            {
                "type": kinds.get(each.tool_call_id, "function_call_output"),
                "call_id": each.tool_call_id,
                "output": answer_text(each),
            }
            for each in answers
        ]

    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        return body | {"output": calls_at(kept, _calls(body))}

    def built_in_calls(self, body: Body) -> list[str]:
        """One that the provider ran has its output beside it."""
        output = body.get("output") or ()
        ran = {item.get("call_id") for item in output if item.get("type", "").endswith("_output")}
        left = (item for item in output if item.get("type") in BUILT_IN_CALLS)
        return [item["type"].removesuffix("_call") for item in left if item.get("call_id") not in ran]

    def continued(self, request: Body, body: Body, answers: list[ChatMessage]) -> Body:
        if request.get("conversation"):
            # The provider has added the rest to it already.
            return request | {"input": self.answer_items(body, answers)}
        return super().continued(request, body, answers)


def _calls(body: Body) -> list[Body]:
    return [item for item in body["output"] if item["type"] in _READ_CALLS]


def _item_events(item: Body) -> Iterator[tuple[str, Body]]:
    place = {"item_id": item.get("id")}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", place | {"delta": piece}
        yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
    elif item["type"] == "message":
        yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
        for index, part in enumerate(item["content"]):
            yield from _part_events(part, place | {"content_index": index})
    elif item["type"] == "reasoning":
        yield "output_item.added", {"item": item | {"summary": []}}
        yield from _reasoning_events(item, place)
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _reasoning_events(item: Body, place: Body) -> Iterator[tuple[str, Body]]:
    for index, part in enumerate(item.get("summary") or ()):
        here = place | {"summary_index": index}
        yield "reasoning_summary_part.added", here | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", here | {"delta": part["text"]}
        yield "reasoning_summary_text.done", here | {"text": part["text"]}
        yield "reasoning_summary_part.done", here | {"part": part}
    for index, part in enumerate(item.get("content") or ()):
        yield "reasoning_text.delta", place | {"content_index": index, "delta": part["text"]}
        yield "reasoning_text.done", place | {"content_index": index, "text": part["text"]}


def _part_events(part: Body, place: Body) -> Iterator[tuple[str, Body]]:
    kind = part["type"]
    field = "refusal" if kind == "refusal" else "text"
    if kind not in ("output_text", "refusal"):
        yield from ((event, place | {"part": part}) for event in ("content_part.added", "content_part.done"))
        return
    notes = part.get("annotations") or []
    yield "content_part.added", place | {"part": part | {field: ""} | ({"annotations": []} if notes else {})}
    for piece in pieces(part[field]):
        yield f"{kind}.delta", place | {"delta": piece, "logprobs": []}
    for index, note in enumerate(notes):
        yield "output_text.annotation.added", place | {"annotation_index": index, "annotation": note}
    yield f"{kind}.done", place | {field: part[field], "logprobs": []}
    yield "content_part.done", place | {"part": part}
