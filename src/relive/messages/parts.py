"""The parts of one message, sorted into what was said, the calls and the tools' answers."""

from typing import Any

from msgspec import Struct

from relive.data.text import text_of
from relive.messages.content import TEXT_PARTS
from relive.messages.left_out import LeftOut, note_fields
from relive.messages.message import ChatMessage, ToolCall
from relive.messages.shapes import anthropic, bedrock, frameworks, gemini, openai, vercel
from relive.messages.shapes.shape import Part
from relive.values.decoding import first_of, label, table

SHAPES = (openai.SHAPE, anthropic.SHAPE, gemini.SHAPE, bedrock.SHAPE, vercel.SHAPE, frameworks.SHAPE)

TYPED = {kind: read for shape in SHAPES for kind, read in shape.typed.items()}
_KEYED = {key: read for shape in SHAPES for key, read in shape.keyed.items()}
_WRAPPED_TEXTS = tuple(key for shape in SHAPES for key in shape.texts)
_PRIVATE_TYPES = tuple(ending for shape in SHAPES for ending in shape.private)
_PRIVATE_KEYS = frozenset(key for shape in SHAPES for key in shape.private_keys)
_TEXT_KEYS = ("text", "content", "value")
# `cache_control` steers billing, and `index` and `state` are a part's place in a stream.
_READ_TEXT_KEYS = frozenset({*_TEXT_KEYS, "type", "block_type", "cache_control", "index", "state"})


class SortedParts(Struct):
    content: list[Part] = []
    calls: list[ToolCall] = []
    answers: list[ChatMessage] = []


def sort_parts(content: list[Any], left_out: LeftOut) -> SortedParts:
    """A part of an unknown kind stays in the content."""
    parts = SortedParts()
    for part in content:
        if type(part) is not dict:
            parts.content.append({"type": "text", "text": part} if type(part) is str else {"value": part})
            continue
        part = table(part["message_content"]) if "message_content" in part else part
        kind = label(part.get("type") or part.get("block_type"))
        if (kind is None or kind in TEXT_PARTS) and type(text := first_of(part, *_TEXT_KEYS)) is str:
            if part.get("thought"):
                left_out.add("thought")
                continue
            parts.content.append({"type": "text", "text": text})
            if not part.keys() <= _READ_TEXT_KEYS:
                note_fields(left_out, "text", part, _READ_TEXT_KEYS)
        elif kind and (is_private(kind) or part.get("providerExecuted")):
            left_out.add(kind if is_private(kind) else f"{kind} that the provider ran")
        elif isinstance(found := _call_or_answer(kind, part, left_out), ToolCall):
            parts.calls.append(found)
        elif found:
            parts.answers.append(found)
        elif kind is None and (private := [key for key in _PRIVATE_KEYS if part.get(key)]):
            left_out.update(private)
        elif kind is None and (text := _wrapped_text(part, left_out)):
            parts.content.append({"type": "text", "text": text})
        else:
            parts.content.append(part)
    return parts


def is_private(kind: str) -> bool:
    """Whether a part of this type, or under this key, is one that the agent never acts on."""
    return kind.endswith(_PRIVATE_TYPES) or kind in _PRIVATE_KEYS


def is_text_parts(content: list[Any]) -> bool:
    parts = (part.get("message_content", part) if type(part) is dict else None for part in content)
    return bool(content) and all(type(part) is dict and part.get("type") == "text" for part in parts)


def _wrapped_text(part: Part, left_out: LeftOut) -> str | None:
    for key in _WRAPPED_TEXTS:
        if (held := table(part.get(key))) and type(text := text_of(held)) is str:
            note_fields(left_out, key, held, _TEXT_KEYS)
            return text
    return None


def _call_or_answer(kind: str | None, part: Part, left_out: LeftOut) -> ToolCall | ChatMessage | None:
    if kind in TYPED:
        return TYPED[kind](table(part["tool_call"]) if "tool_call" in part else part)
    for key, read in _KEYED.items():
        if key in part and (held := table(part[key])) and (found := read(held)):
            if len(part) > 1:
                note_fields(left_out, key, part, (key, "type"))
            return found
    return None
