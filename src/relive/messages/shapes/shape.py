"""What a codec says of its provider's parts, and the reading that most of them share."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from relive.messages.content import TEXT_PARTS, kind_of, plain_content
from relive.messages.message import ChatMessage, ToolCall
from relive.values.decoding import first_of, label, table

Part = dict[str, Any]
PartReader = Callable[[Part], ToolCall | ChatMessage | None]
"""Gives a call, a tool's answer, or None if the part is neither after all."""

# Tracers mix the providers' names for these fields, so every codec accepts them all.
CALL_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId")
_NAME_KEYS = ("name", "toolName", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool_kwargs")
_ANSWER_KEYS = ("response", "result", "output", "content")
_READ_KEYS = frozenset(
    {*CALL_ID_KEYS, *_NAME_KEYS, *_ARGUMENT_KEYS, *_ANSWER_KEYS}
    | {"id", "type", "block_type", "function", "custom", "index", "status", "is_error", "isError"}
)


class Shape(Struct):
    typed: dict[str, PartReader] = {}
    """By the part's `type`."""
    keyed: dict[str, PartReader] = {}
    """By the key that holds the part, where a part has no `type`."""
    texts: tuple[str, ...] = ()
    """The keys that hold a part which only wraps words."""
    roles: dict[str, str] = {}
    """The provider's names for roles, in lower case."""
    private: tuple[str, ...] = ()
    """How the types end of parts that the agent never acts on: reasoning, and tools that the provider ran."""
    private_keys: tuple[str, ...] = ()
    """The same for parts that have no `type`, by the key that holds them."""


def read_call(part: Part) -> ToolCall | None:
    function = table(part.get("function")) or part
    if not (name := label(first_of(function, *_NAME_KEYS))):
        return None
    extra = _extra(part) if function is part else _extra(function) | _extra(part)
    return ToolCall.new(first_of(part, *CALL_ID_KEYS, "id"), name, first_of(function, *_ARGUMENT_KEYS), extra)


def read_answer(part: Part) -> ChatMessage:
    value = first_of(part, *_ANSWER_KEYS)
    if value is None and part.keys().isdisjoint(_ANSWER_KEYS):
        value = UNSET
    elif type(value) is list and value and all(map(_is_content, value)):
        value = plain_content(value)
    call_id, name = first_of(part, *CALL_ID_KEYS, "id"), first_of(part, *_NAME_KEYS)
    failed = first_of(part, "is_error", "isError") is True or part.get("status") == "error"
    return ChatMessage("tool", value, [], label(call_id), label(name), failed, _extra(part))


def _is_content(part: Any) -> bool:
    """A list may also be the answer itself."""
    return kind_of(part) in (*TEXT_PARTS, "image", "input_image", "image_url")


def _extra(part: Part) -> dict[str, Any]:
    if part.keys() <= _READ_KEYS:
        return {}
    return {key: value for key, value in part.items() if key not in _READ_KEYS and value is not None}
