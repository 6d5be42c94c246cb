"""The Vercel AI SDK's messages: `UIMessage` of version 4 and later, and approvals in `ModelMessage`."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from relive.formats.chats.items import Item, decision, objects, without
from relive.messages.content import kind_of
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, label, table

_MODEL_PARTS = ("tool-call", "tool-result", "tool-return", "tool-approval-request", "tool-approval-response")
_CALL_FIELD = re.compile(r"type|state|step|title|approval|args|input|tool\w+|\w*[pP]rovider\w+")
_SHOWN_ONLY = ("source", "data-")


def as_model_messages(items: list[Item], left_out: LeftOut) -> Iterator[Item]:
    """Other items pass unchanged."""
    paused: dict[str | None, Any] = {}
    for item in items:
        if item.get("role") == "assistant" and (parts := _ui_parts(item)):
            yield from _read_steps(item, parts, left_out)
        elif type(item.get("content")) is list and any(map(_is_approval, item["content"])):
            yield from _read_approvals(item, paused)
        else:
            yield item


def _is_approval(part: Any) -> bool:
    return kind_of(part).startswith("tool-approval-")


def _read_approvals(message: Item, paused: dict[str | None, Any]) -> Iterator[Item]:
    for part in filter(_is_approval, message["content"]):
        approval_id = label(part.get("approvalId"))
        if part["type"] == "tool-approval-request":
            paused[approval_id] = part.get("toolCallId")
        else:
            call_id = paused.get(approval_id, approval_id)
            yield decision(call_id, part.get("approved") is True, part.get("reason"))
    if rest := [part for part in message["content"] if not _is_approval(part)]:
        yield message | {"content": rest}


def _is_tool(part: Item) -> bool:
    kind = kind_of(part)
    return kind == "dynamic-tool" or (kind.startswith("tool-") and kind not in _MODEL_PARTS)


def _ui_parts(message: Item) -> list[Item]:
    """The parts of a message that holds a whole turn. Early version 4 has calls beside a text."""
    parts = objects(message.get("parts"))
    if any(_is_tool(part) or kind_of(part) == "step-start" for part in parts):
        return parts
    called: list[Item] = []
    for _, step in groupby(objects(message.get("toolInvocations")), lambda each: each.get("step")):
        called += [{"type": "tool-invocation", "toolInvocation": each} for each in step]
        called.append({"type": "step-start"})
    text = [{"type": "text", "text": message["content"]}] if message.get("content") else []
    return called + (parts or text) if called else []


def _read_steps(message: Item, parts: list[Item], left_out: LeftOut) -> Iterator[Item]:
    """Each step is one reply of the model, and then the answers to its calls."""
    steps: list[list[Item]] = [[]]
    marked = any(kind_of(part) == "step-start" for part in parts)
    for part in parts:
        if kind_of(part) == "step-start":
            steps.append([])
        elif kind_of(part).startswith(_SHOWN_ONLY):
            left_out.add(part["type"])
        elif not marked and steps[-1] and _is_tool(steps[-1][-1]) and not _is_tool(part):
            steps.append([part])
        else:
            steps[-1].append(part)
    fields = without(message, "parts", "content", "toolInvocations")
    for step in filter(None, steps):
        tools = [_invocation(part) for part in step if _is_tool(part)]
        yield fields | {"content": [*(part for part in step if not _is_tool(part)), *map(_call, tools)]}
        for tool in tools:
            if not tool.get("providerExecuted"):
                yield from _outcome(tool)
        fields = {"role": "assistant"}


def _invocation(part: Item) -> Item:
    return table(part.get("toolInvocation")) or {"toolName": part["type"].removeprefix("tool-")} | part


def _call(tool: Item) -> Item:
    named = {key: tool.get(key) for key in ("toolCallId", "toolName", "providerExecuted")}
    return named | {"type": "tool-call", "input": first_of(tool, "input", "args", "rawInput")}


def _outcome(tool: Item) -> Iterator[Item]:
    call_id, state, approval = tool.get("toolCallId"), tool.get("state"), table(tool.get("approval"))
    if state == "output-denied" or approval.get("approved") is not None:
        yield decision(call_id, approval.get("approved") is True, approval.get("reason"))
    answer = {"role": "tool", "tool_call_id": call_id}
    if state == "output-error":
        yield answer | {"content": tool.get("errorText"), "is_error": True}
    elif state == "output-denied":
        yield answer | {"content": approval.get("reason") or "Tool call execution denied."}
    elif (state in ("output-available", "result") or "result" in tool) and _has_output(tool):
        yield answer | {"content": first_of(tool, "output", "result")}


def _has_output(tool: Item) -> bool:
    """A tool that returned nothing has no `output`. Nor has one whose output is under an unknown key."""
    is_given = "output" in tool or "result" in tool or all(map(_CALL_FIELD.fullmatch, tool))
    return is_given and not tool.get("preliminary")
