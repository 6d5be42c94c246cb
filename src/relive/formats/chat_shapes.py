"""Anthropic messages and OpenAI Responses items, as OpenAI chat messages.

What is already in chat shape passes through. Reasoning, and tools that the provider ran itself, have no
place in that shape and are left out.
"""

import json
from collections.abc import Iterable
from typing import Any

from relive.model.history import Message

_TEXT_PARTS = ("text", "input_text", "output_text")
_REASONING_BLOCKS = ("thinking", "redacted_thinking")


def from_anthropic(messages: Iterable[Any], system: Any = None) -> list[Message]:
    """A failed tool's message keeps Anthropic's `is_error`."""
    chat = _system(system)
    for message in messages:
        blocks = message.get("content")
        if not isinstance(blocks, list):
            chat.append(message)
            continue
        calls = [
            tool_call(block.get("id"), block.get("name"), block.get("input"))
            for block in blocks
            if _kind(block) == "tool_use"
        ]
        answers = [_tool_result(block) for block in blocks if _kind(block) == "tool_result"]
        said = [block for block in blocks if _is_said(block)]
        chat += answers
        if said or not answers:
            kept = {"role": message.get("role")} if message.get("type") == "message" else message
            chat.append({**kept, "content": plain_content(said) if said else None})
            if calls:
                chat[-1]["tool_calls"] = calls
    return chat


def from_responses(items: str | Iterable[Any], instructions: Any = None) -> list[Message]:
    """Calls that follow an assistant's message or each other are one reply."""
    chat = _system(instructions)
    reply: Message | None = None
    listed: Iterable[Any] = [{"role": "user", "content": items}] if isinstance(items, str) else items
    for item in listed:
        kind = _kind(item)
        if kind in ("function_call", "custom_tool_call"):
            if reply is None:
                reply = {"role": "assistant", "content": None}
                chat.append(reply)
            given = item.get("arguments") if kind == "function_call" else {"input": item.get("input")}
            call = tool_call(item.get("call_id") or item.get("id"), item.get("name"), given)
            reply.setdefault("tool_calls", []).append(call)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            answer = {"content": plain_content(item["output"])} if "output" in item else {}
            chat.append({"role": "tool", "tool_call_id": item.get("call_id"), **answer})
            reply = None
        elif "role" in item:
            message = (
                {"role": item["role"], "content": item.get("content")} if kind == "message" else dict(item)
            )
            if "content" in message:
                message["content"] = plain_content(message["content"])
            chat.append(message)
            reply = message if item["role"] == "assistant" and "tool_calls" not in message else None
    return chat


def tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """An entry of an assistant message's `tool_calls`."""
    if arguments is not None and not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"), default=str)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def plain_content(content: Any) -> Any:
    """Parts that are all text become one text. Other parts take the chat spelling, if there is one."""
    if not isinstance(content, list) or not all(map(_kind, content)):
        return content
    parts = [_part(part) for part in content]
    if all(part["type"] == "text" and isinstance(part["text"], str) for part in parts):
        return "".join(part["text"] for part in parts)
    return parts


def _part(part: dict[str, Any]) -> dict[str, Any]:
    kind, source = part["type"], part.get("source")
    if kind in _TEXT_PARTS or kind == "refusal":
        return {"type": "text", "text": part.get("text", part.get("refusal"))}
    if kind == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    if kind == "image" and _kind(source) in ("base64", "url") and isinstance(source, dict):
        url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
        return {"type": "image_url", "image_url": {"url": url}}
    return part


def _kind(item: Any) -> str:
    kind = item.get("type") if isinstance(item, dict) else None
    return kind if isinstance(kind, str) else ""


def _is_said(block: Any) -> bool:
    kind = _kind(block)
    return kind not in _REASONING_BLOCKS and not kind.endswith(("tool_use", "tool_result"))


def _system(content: Any) -> list[Message]:
    return [{"role": "system", "content": plain_content(content)}] if content else []


def _tool_result(block: dict[str, Any]) -> Message:
    content = plain_content(block.get("content", ""))
    message = {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": content}
    return {**message, "is_error": True} if block.get("is_error") else message
