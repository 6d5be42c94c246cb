"""Adding up the deltas of a Chat Completions stream, as the many servers that speak it send them."""

from typing import Any

from relive.messages.apis.api import Body, without
from relive.messages.apis.deltas import add_delta
from relive.messages.content import plain_content
from relive.values.decoding import opened


class StreamedChoice:
    def __init__(self) -> None:
        self._choice: Body = {}
        self._message: Body = {}
        self._content: list[Any] = []
        self._calls: list[Body] = []

    def add(self, choice: Body) -> None:
        delta = choice.get("delta") or {}
        for name, value in without(choice, "delta").items():
            if type(value) is dict:
                add_delta(self._choice, {name: value})
            elif value or self._choice.get(name) is None:
                self._choice[name] = value
        add_delta(self._message, without(delta, "tool_calls", "content"))
        if delta.get("content") is not None:
            self._content.append(delta["content"])
        begun: list[Body] = []
        for call in delta.get("tool_calls") or ():
            begun.append(self._call_for(call, begun))
            add_delta(begun[-1], call)

    def whole(self) -> Body:
        message = {"role": "assistant", **self._message, "content": _joined(self._content)}
        if self._calls:
            message["tool_calls"] = [without(call, "index") for call in self._calls]
        return {"index": 0, **self._choice, "message": message}

    def _call_for(self, delta: Body, in_this_chunk: list[Body]) -> Body:
        """The call that a delta goes on with, or a new one. Some servers send no index, or always 0."""
        index, call_id = delta.get("index"), delta.get("id")
        placed = [call for call in reversed(self._calls) if index is None or call.get("index") == index]
        if named := next((call for call in placed if call_id and call.get("id") == call_id), None):
            return named
        last = placed[0] if placed else None
        if (
            last is None
            or _starts_anew(delta, last)
            or (index is None and any(last is each for each in in_this_chunk))
        ):
            self._calls.append(last := {})
        return last


def _starts_anew(delta: Body, call: Body) -> bool:
    """A name says so, with another id or after whole arguments. Some servers vary the id alone."""
    new, old = (each.get("function") or each.get("custom") or {} for each in (delta, call))
    if not (new.get("name") and old.get("name")):
        return False
    if delta.get("id") and call.get("id"):
        return True
    is_whole = not isinstance(opened(old.get("arguments") or ""), str)
    return bool(new["name"] != old["name"] or (is_whole and new.get("arguments")))


def _joined(pieces: list[Any]) -> Any:
    """Text, unless the stream had parts and no text beside them, or parts that are not text."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces) if pieces else None
    parts: list[Any] = []
    for piece in filter(None, pieces):
        for part in piece if type(piece) is list else [{"type": "text", "text": piece}]:
            if parts and _is_text(part) and _is_text(parts[-1]):
                parts[-1] = {"type": "text", "text": parts[-1]["text"] + part["text"]}
            else:
                parts.append(part)
    had_text = any(piece and isinstance(piece, str) for piece in pieces)
    return plain_content(parts) if had_text and all(map(_is_text, parts)) else parts


def _is_text(part: Any) -> bool:
    return type(part) is dict and part.keys() == {"type", "text"} and part["type"] == "text"
