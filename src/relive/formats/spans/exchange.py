"""What the user said in a turn, and what the agent replied."""

from collections.abc import Iterable
from typing import Any

from relive.formats.spans.calls import messages_of
from relive.formats.spans.decoding import first_of, structured
from relive.formats.spans.messages import to_messages
from relive.model.messages import text_of, user_text
from relive.model.recording import Observation

_PROMPT_KEYS = ("task", "user_msg", "user_prompt", "input_text")


def turn_input(declared: Any, wrappers: list[Any], generations: list[Observation]) -> Any:
    """`declared` was set on the trace by its author, and stays unless it hides the user's words."""
    if declared is not None:
        said = _said(declared)
        return declared if said in (None, user_text(declared)) else said
    for value in wrappers:
        if said := _said(value):
            return value if said == user_text(value) and not to_messages(value) else said
    asked = (_last_text(messages_of(each), "user") or user_text(each.input) for each in generations)
    return _first([next(filter(None, asked), None), *wrappers])


def turn_output(declared: Any, wrappers: list[Any], generations: list[Observation]) -> Any:
    if declared is not None:
        reply = _replied(declared)
        return declared if reply in (None, text_of(declared)) else reply
    last = generations[-1].output if generations else None
    spoken = text_of(last) if to_messages(last) else last
    value = _first(wrappers)
    if value is None:
        return spoken
    if to_messages(value):
        return _replied(value) or spoken
    return spoken if type(spoken) is str and _wraps(value, spoken) else value


def _said(value: Any) -> str | None:
    value = structured(value) if type(value) is str and to_messages(structured(value)) else value
    if messages := to_messages(value):
        return _last_text(messages, "user")
    if type(value) is dict and value.keys() >= {"args", "kwargs"}:
        given = value["args"] if type(value["args"]) is list else []
        texts = [each for each in given if type(each) is str]
        named = value["kwargs"] if type(value["kwargs"]) is dict else {}
        return _said(named) or (texts[0] if len(texts) == 1 else None)
    if type(value) is dict and type(prompt := first_of(value, *_PROMPT_KEYS)) is str:
        return user_text(value) or prompt
    return user_text(value)


def _replied(value: Any) -> str | None:
    messages = to_messages(value)
    return text_of(messages[-1]) if messages and messages[-1]["role"] == "assistant" else None


def _last_text(messages: list[Any], role: str) -> str | None:
    texts = (text_of(each) for each in reversed(messages) if type(each) is dict and each.get("role") == role)
    return next(filter(None, texts), None)


def _wraps(value: Any, reply: str) -> bool:
    """Whether the value is a framework's result object around the model's last words."""
    return type(value) is dict and reply in (value.get(key) for key in ("output", "raw", "content", "text"))


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)
