"""Plain values as text for people."""

import json
from typing import Any

from relive.data.text import text_of
from relive.values.decoding import opened
from relive.values.tagged import to_json

_encode = json.JSONEncoder(ensure_ascii=False).encode


def show(value: Any, width: int = 120) -> str:
    """One line, cut to `width`. Redact first: a secret that is cut is no longer recognised."""
    if type(value) is str:
        text = _encode(value[:width])
    elif isinstance(value, dict | list | int | None):
        text = _encode(to_json(value))
    else:
        text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def show_call(name: str, arguments: dict[str, Any] | None, width: int = 120) -> str:
    if arguments is None:
        return f"{name}(...)"
    return f"{name}({', '.join([f'{key}={show(value, width)}' for key, value in arguments.items()])})"


def as_text(value: Any) -> str:
    """The words of a reply: a chat message's content, or all of any other value."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, dict) and "role" in value:
        return text_of(value) or ""
    if isinstance(value, list | tuple):
        return "\n".join(map(as_text, value))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    return show(value, 10**9) if isinstance(value, int) else str(value)


def is_silence(reply: Any) -> bool:
    """An empty list or table says nothing, whether it comes as a value or as JSON."""
    return not as_text(opened(reply)).strip()


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
