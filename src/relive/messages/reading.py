"""Messages in any provider's shape, or a mix of them, as `ChatMessage`. Every reader comes through here."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET

from relive.messages.content import plain_content
from relive.messages.left_out import LeftOut, note_fields
from relive.messages.message import ChatMessage, ToolCall
from relive.messages.parts import SHAPES, TYPED, is_text_parts, sort_parts
from relive.messages.shapes import openai
from relive.messages.shapes.shape import CALL_ID_KEYS, read_call
from relive.values.decoding import first_of, from_json_text, items, label, table

CHAT_ROLES = ("system", "developer", "user", "assistant", "tool")
ROLES = {role: role for role in CHAT_ROLES} | {k: v for shape in SHAPES for k, v in shape.roles.items()}

_CONTENT_KEYS = ("contents", "parts", "blocks", "content", "text")
_READ_KEYS = frozenset(
    {*_CONTENT_KEYS, *CALL_ID_KEYS, "role", "name", "tool_calls", "toolCalls", "function_call", "is_error"}
    # What a provider or framework notes about a message, and no model reads.
    | {"type", "id", "status", "finish_reason", "stop_reason", "stop_sequence", "model", "usage"}
    | {"additional_kwargs", "response_metadata", "usage_metadata", "example", "event.name"}
)
_READ_ADDITIONAL_KEYS = ("tool_calls", "tool_call_id", "function_call")


def read_messages(
    listed: str | Iterable[Any], system: Any = None, left_out: LeftOut | None = None
) -> list[ChatMessage]:
    """A conversation. What a chat message has no place for, such as reasoning, is named in `left_out`."""
    left_out = set() if left_out is None else left_out
    messages = read_system(system, left_out)
    for item in [{"role": "user", "content": listed}] if isinstance(listed, str) else listed:
        if type(item) is not dict or not add_item(messages, item, left_out):
            left_out.add(item_name(item))
    return messages


def item_name(item: Any) -> str:
    """What a warning calls an item that is no message."""
    return (label(item.get("type")) if type(item) is dict else None) or "an item with no role"


def read_system(instructions: Any, left_out: LeftOut) -> list[ChatMessage]:
    if type(instructions) is dict:
        instructions = first_of(instructions, "parts", "content", "text")
    return _read_message("system", {"content": instructions}, left_out) if instructions else []


def add_item(messages: list[ChatMessage], item: dict[str, Any], left_out: LeftOut) -> bool:
    """Add one item of a conversation to those before it. False if it is none."""
    role = role_of(item) or (label(item.get("role")) if "content" in item else None)
    if role:
        messages += _read_message(role, item, left_out)
        return True
    kind = item.get("type")
    if kind is None and {"toolCallId", "toolName"} <= item.keys():
        kind = "tool-call"
    # `function` and `custom` are also how a request lists the tools on offer.
    read = TYPED.get(kind) if type(kind) is str and kind not in ("function", "custom") else None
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
    if role is None and ("content" in item or type(item.get("data")) is dict):
        role = None if label(item.get("type")) in TYPED else item.get("type")
    if type(role) is not str:
        return None
    return ROLES.get(role) or ROLES.get(role.strip().lower().rpartition(".")[2])


def _read_message(role: str, fields: dict[str, Any], left_out: LeftOut) -> list[ChatMessage]:
    """One message. Each tool answer inside it becomes a message of its own."""
    if "content" not in fields and "role" not in fields:
        fields = table(first_of(fields, "kwargs", "data"))
    content = first_of(fields, *_CONTENT_KEYS)
    if role == "tool" and type(content) is dict and content.get("type") == "function":
        return []  # Langfuse's LangChain handler lists tool schemas as messages.
    if more := table(fields.get("additional_kwargs")):
        note_fields(left_out, "additional_kwargs", more, _READ_ADDITIONAL_KEYS)
    call_id = label(first_of(fields, *CALL_ID_KEYS) or more.get("tool_call_id"))
    calls = _listed_calls(fields, more, left_out)
    if type(content) is str and content.startswith("[{") and role in ("assistant", "tool") and not call_id:
        content = _encoded_parts(content)
    answers: list[ChatMessage] = []
    if type(content) is list:
        unread: LeftOut = set()
        parts = sort_parts(content, unread)
        calls, answers = calls or parts.calls, parts.answers
        # A list in a tool's message may be the answer itself.
        if role != "tool" or calls or answers or is_text_parts(content):
            left_out |= unread
            beside = fields.get("content") if "contents" in fields else None
            content = plain_content(parts.content) if parts.content else beside
    extra = {key: value for key, value in fields.items() if key not in _READ_KEYS and value not in (None, [])}
    name = label(fields.get("name"))
    if role == "tool" and not calls and not answers:
        content = UNSET if fields.keys().isdisjoint(_CONTENT_KEYS) else content
        failed = fields.get("status") == "error" or fields.get("is_error") is True
        return [ChatMessage("tool", content, [], call_id, name, failed, extra)]
    if answers and not calls and (content is None or role == "tool"):
        if content is not None:
            left_out.add("content beside a tool's answer")
        answers[-1].extra = extra | answers[-1].extra
        return answers
    message = ChatMessage("assistant" if calls else role, content, calls, None, name, extra=extra)
    return [message, *answers] if calls else [*answers, message]


def _listed_calls(fields: dict[str, Any], more: dict[str, Any], left_out: LeftOut) -> list[ToolCall]:
    listed = first_of(fields, "tool_calls", "toolCalls") or more.get("tool_calls")
    single = fields.get("function_call") or (None if listed else more.get("function_call"))
    if not listed and not single:
        return []
    calls = []
    for item in filter(None, (*items(listed), single)):
        entry = table(item)
        entry = table(entry["tool_call"]) if "tool_call" in entry else entry
        if call := openai.read_custom_call(entry) if entry.get("custom") else read_call(entry):
            calls.append(call)
        else:
            left_out.add("a tool call with no name")
    return calls


def _encoded_parts(text: str) -> Any:
    """Some writers put a message's calls or answers into its text, as JSON."""
    decoded = items(from_json_text(text))
    parts = sort_parts(decoded, set())
    return decoded if parts.answers or any(call.id for call in parts.calls) else text
