"""Finding the words in the shapes that inputs and outputs come in."""

from typing import Any

_TEXT_KEYS = ("content", "text", "parts")
_INPUT_KEYS = ("messages", "input", "question", "prompt", "query", "message", "user_input", "user_message")


def text_of(value: Any) -> str | None:
    """The text of a string, a chat message or a list of content parts."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "".join(filter(None, map(text_of, value))) or None
    if isinstance(value, dict):
        return next((text_of(value[key]) for key in _TEXT_KEYS if value.get(key) is not None), None)
    return None


def user_text(value: Any) -> str | None:
    """What the user said. In a list of messages the last user's wins: the others are history."""
    if isinstance(value, list):
        messages = [item for item in value if isinstance(item, dict) and "role" in item]
        if messages:
            said = (text_of(item) for item in reversed(messages) if item["role"] in ("user", "human"))
            return next(filter(None, said), None)
    if isinstance(value, dict):
        for key in _INPUT_KEYS:
            if text := user_text(value.get(key)):
                return text
    return text_of(value)
