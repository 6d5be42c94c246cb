"""Putting other people's words into a prompt, and finding the answer in what a model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

from relive.data.findings import printable

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_TRIED = 200
# `<` opens a chat template's own tokens, and the others end a line for some readers.
_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<\u2028\u2029"}
_decode = json.JSONDecoder(strict=False).raw_decode


class UnusableError(Exception):
    """An answer cannot be used. The model is told this, so it speaks to the model."""


class LlmError(Exception):
    """No usable answer came, and asking again would not help."""


def quoted(text: str) -> str:
    """A JSON string on one line. Nothing in the text can end it, or pass for another line of the prompt."""
    return printable(json.dumps(text, ensure_ascii=False).translate(_ESCAPES))


def without_thinking(answer: str) -> str:
    """Thoughts that never end were cut off, and hold no answer."""
    answer = _THINKING.sub("", answer).strip()
    return "" if answer.startswith("<think>") else answer


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text, whatever stands around them, with their keys in lower case."""
    position = 0
    for _ in range(_MOST_TRIED):
        if not (start := _OBJECT_START.search(text, position)):
            return
        try:
            found, position = _decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield {key.lower(): value for key, value in found.items()}


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """In the strict form that OpenAI asks for."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
