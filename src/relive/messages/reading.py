"""Messages in any provider's shape, or a mix of them, as `ChatMessage`. Every reader comes through here."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, Struct

from relive.messages.content import TEXT_PARTS, plain_content
from relive.messages.message import ChatMessage, ToolCall
from relive.messages.shapes import anthropic, bedrock, frameworks, gemini, openai, vercel
from relive.messages.shapes.shape import CALL_ID_KEYS, Part, read_call
from relive.values.decoding import first_of, from_json_text, items, label, table

SHAPES = (openai.SHAPE, anthropic.SHAPE, gemini.SHAPE, bedrock.SHAPE, vercel.SHAPE, frameworks.SHAPE)

CHAT_ROLES = ("system", "developer", "user", "assistant", "tool")
ROLES = {role: role for role in CHAT_ROLES} | {k: v for shape in SHAPES for k, v in shape.roles.items()}

_TYPED = {kind: read for shape in SHAPES for kind, read in shape.typed.items()}
_KEYED = {key: read for shape in SHAPES for key, read in shape.keyed.items()}
_PRIVATE = tuple(ending for shape in SHAPES for ending in shape.private)
_CONTENT_KEYS = ("contents", "parts", "blocks", "content", "text")
_READ_KEYS = frozenset(
    {*_CONTENT_KEYS, *CALL_ID_KEYS, "role", "name", "tool_calls", "toolCalls", "function_call", "is_error"}
    # What a provider or framework notes about a message, and no model reads.
    | {"type", "id", "status", "finish_reason", "stop_reason", "stop_sequence", "model", "usage"}
    | {
        "additional_kwargs",
        "response_metadata",
        "usage_metadata",
        "invalid_tool_calls",
        "example",
        "event.name",
    }
)


class _SortedParts(Struct):
    content: list[Part] = []
    calls: list[ToolCall] = []
    answers: list[ChatMessage] = []


def read_messages(listed: str | Iterable[Any], system: Any = None) -> list[ChatMessage]:
    """A conversation. What is neither a message nor a call or an answer, such as reasoning, is left out."""
    messages = read_system(system)
    for item in [{"role": "user", "content": listed}] if isinstance(listed, str) else listed:
        if type(item) is dict:
            add_item(messages, item)
    return messages


def read_system(instructions: Any) -> list[ChatMessage]:
    if type(instructions) is dict:
        instructions = first_of(instructions, "parts", "content")
    return _read_message("system", {"content": instructions}) if instructions else []


def add_item(messages: list[ChatMessage], item: dict[str, Any]) -> bool:
    """Add one item of a conversation to those before it. False if it is none."""
    role = role_of(item) or (label(item.get("role")) if "content" in item else None)
    if role:
        messages += _read_message(role, item)
        return True
    kind = item.get("type")
    if kind is None and {"toolCallId", "toolName"} <= item.keys():
        kind = "tool-call"
    # `function` and `custom` are also how a request lists the tools on offer.
    read = _TYPED.get(kind) if type(kind) is str and kind not in ("function", "custom") else None
    part = read(item) if read else None
    if isinstance(part, ChatMessage):
        messages.append(part)
    elif part and messages and messages[-1].role == "assistant":
        # The Responses API lists each call of one reply as an item of its own.
        messages[-1].tool_calls.append(part)
    elif part:
        messages.append(ChatMessage("assistant", None, [part]))
    return part is not None


def role_of(item: dict[str, Any]) -> str | None:
    """The item's role, if it is a known one in any spelling."""
    if item.get("lc") and type(item.get("id")) is list and item["id"]:
        return ROLES.get(str(item["id"][-1]).lower())
    role = item.get("role")
    if (
        role is None
        and ("content" in item or type(item.get("data")) is dict)
        and item.get("type") not in _TYPED
    ):
        role = item.get("type")
    if type(role) is not str:
        return None
    return ROLES.get(role) or ROLES.get(role.strip().lower().rpartition(".")[2])


def _read_message(role: str, fields: dict[str, Any]) -> list[ChatMessage]:
    """One message. Each tool answer inside it becomes a message of its own."""
    if "content" not in fields and "role" not in fields:
        fields = table(first_of(fields, "kwargs", "data"))
    content = first_of(fields, *_CONTENT_KEYS)
    if role == "tool" and type(content) is dict and content.get("type") == "function":
        return []  # Langfuse's LangChain handler lists tool schemas as messages.
    more = table(fields.get("additional_kwargs"))
    call_id = label(first_of(fields, *CALL_ID_KEYS) or more.get("tool_call_id"))
    listed = first_of(fields, "tool_calls", "toolCalls") or more.get("tool_calls")
    calls = [call for item in (*items(listed), fields.get("function_call")) if (call := _listed_call(item))]
    if type(content) is str and content.startswith("[{") and role in ("assistant", "tool") and not call_id:
        content = _encoded_parts(content)
    answers: list[ChatMessage] = []
    if type(content) is list:
        parts = _sort_parts(content)
        calls, answers = calls or parts.calls, parts.answers
        # A list in a tool's message may be the answer itself.
        if role != "tool" or calls or answers or _is_text_parts(content):
            beside = fields.get("content") if "contents" in fields else None
            content = plain_content(parts.content) if parts.content else beside
    extra = {key: value for key, value in fields.items() if key not in _READ_KEYS and value not in (None, [])}
    name = label(fields.get("name"))
    if role == "tool" and not calls:
        content = UNSET if fields.keys().isdisjoint(_CONTENT_KEYS) else content
        failed = fields.get("status") == "error" or fields.get("is_error") is True
        return answers or [ChatMessage("tool", content, [], call_id, name, failed, extra)]
    if answers and not calls and content is None:
        return answers
    message = ChatMessage("assistant" if calls else role, content, calls, None, name, extra=extra)
    return [message, *answers] if calls else [*answers, message]


def _listed_call(item: Any) -> ToolCall | None:
    if not (entry := table(item)):
        return None
    entry = table(entry["tool_call"]) if "tool_call" in entry else entry
    return openai.read_custom_call(entry) if entry.get("custom") else read_call(entry)


def _is_text_parts(content: list[Any]) -> bool:
    parts = (part.get("message_content", part) if type(part) is dict else None for part in content)
    return bool(content) and all(type(part) is dict and part.get("type") == "text" for part in parts)


def _encoded_parts(text: str) -> Any:
    """Some writers put a message's calls or answers into its text, as JSON."""
    decoded = items(from_json_text(text))
    parts = _sort_parts(decoded)
    return decoded if parts.answers or any(call.id for call in parts.calls) else text


def _sort_parts(content: list[Any]) -> _SortedParts:
    parts = _SortedParts()
    for part in content:
        if type(part) is not dict:
            parts.content.append({"type": "text", "text": part} if type(part) is str else {"value": part})
            continue
        part = table(part["message_content"]) if "message_content" in part else part
        kind = label(part.get("type") or part.get("block_type"))
        if (kind is None or kind in TEXT_PARTS) and type(text := first_of(part, "text", "content")) is str:
            if not part.get("thought"):
                parts.content.append({"type": "text", "text": text})
        elif isinstance(found := _call_or_answer(kind, part), ToolCall):
            parts.calls.append(found)
        elif found:
            parts.answers.append(found)
        elif not (kind and kind.endswith(_PRIVATE)):
            parts.content.append(part)
    return parts


def _call_or_answer(kind: str | None, part: Part) -> ToolCall | ChatMessage | None:
    if kind in _TYPED:
        return _TYPED[kind](table(part["tool_call"]) if "tool_call" in part else part)
    return next((read(held) for key, read in _KEYED.items() if (held := table(part.get(key)))), None)
