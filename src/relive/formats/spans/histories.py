"""Chats in JSON text. Each model call repeats the one before, so only what it adds is read."""

from collections import deque
from typing import Any

from relive.data.history import Message
from relive.messages.envelopes import to_messages
from relive.messages.left_out import LeftOut
from relive.values.decoding import from_json_text

_INTERLEAVED_CHATS = 32


class Histories:
    def __init__(self) -> None:
        # The latest first, each text without its closing bracket.
        self._recent: deque[tuple[str, list[Message]]] = deque(maxlen=_INTERLEAVED_CHATS)

    def read(self, text: Any, left_out: LeftOut | None = None) -> list[Message] | None:
        """None unless the text is a list that holds messages and nothing else."""
        if type(text) is not str or not (text.startswith("[") and text.endswith("]")):
            return None
        known = (
            pair for pair in self._recent if text.startswith(",", len(pair[0])) and text.startswith(pair[0])
        )
        start, earlier = next(known, ("", []))
        added = from_json_text("[" + text[len(start) + 1 :])
        if type(added) is not list or not added or not all(map(_stands_alone, added)):
            return None
        messages = earlier + to_messages(added, left_out)
        self._recent.appendleft((text[:-1], messages))
        return messages


def _stands_alone(item: Any) -> bool:
    """Not a call that joins the message before it, nor a tool's schema."""
    return (
        type(item) is dict
        and "role" in item
        and item.get("type") != "function_call"
        and type(item.get("content")) is not dict
    )
