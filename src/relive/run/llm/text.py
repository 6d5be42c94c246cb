"""Putting other people's words into a prompt, and finding the answer in what a model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

from relive.data.findings import printable

_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning)"
# Beside tags: the marks of Magistral, Kimi, OpenThoughts, gpt-oss and Gemma.
_THOUGHT_MARK = re.compile(
    rf"(?i)(?P<opens>[<◁]{_THOUGHT}[>▷]|\[THINK]|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought))"
    rf"|[<\[◁]/{_THOUGHT}[>\]▷]|<\|end_of_thought\|>|<\|channel\|>final.{{0,40}}?<\|message\|>|<channel\|>"
)
# What may follow an answer: the end of a code fence or a tag, and a template's last token.
_CLOSING = re.compile(r"(?:[\s`*.\]]|</\w+>|<\|\w+\|>)*")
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
    """The opening mark is often in the server's prompt. Thoughts that never end take the rest with them."""
    if not (marks := _thought_marks(answer)):
        return answer
    before = answer[: marks[0].start()] if marks[0]["opens"] else ""
    return (before + ("" if marks[-1]["opens"] else answer[marks[-1].end() :])).strip()


def answer_after_thoughts(answer: str) -> str:
    marks = _thought_marks(answer)
    if marks and marks[-1]["opens"]:
        raise UnusableError("it was cut off before its thoughts ended")
    return answer[marks[-1].end() if marks else 0 :].strip()


def _thought_marks(answer: str) -> list[re.Match[str]]:
    """One inside a JSON object is only quoted."""
    marks = list(_THOUGHT_MARK.finditer(answer))
    places = [place for place, _ in _placed_objects(answer)] if marks else []
    return [mark for mark in marks if not any(mark.start() in place for place in places)]


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text, whatever stands around them, with their keys in lower case."""
    return ({key.lower(): value for key, value in found.items()} for _, found in _placed_objects(text))


def words_before_answer(text: str) -> str:
    """What stands between a text's objects. An object is only a draft if words follow the last one."""
    words, position = "", 0
    for place, _ in _placed_objects(text):
        words, position = f"{words}{text[position : place.start]}\n", place.stop
    if _OBJECT_START.search(words) or not _CLOSING.fullmatch(text, position):
        raise UnusableError("it must be one whole JSON object, with nothing after it")
    return words


def _placed_objects(text: str) -> Iterator[tuple[range, dict[str, Any]]]:
    position = 0
    for _ in range(_MOST_TRIED):
        if not (start := _OBJECT_START.search(text, position)):
            return
        try:
            found, position = _decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield range(start.start(), position), found


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """In the strict form that OpenAI asks for."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
