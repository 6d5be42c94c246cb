"""The words that search reads. A word of a search matches any part of a stored word, in any case."""

import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from relive.data.recording import GENERATION, TOOL, Turn
from relive.data.text import text_of, user_text
from relive.values.decoding import from_payload
from relive.values.display import show

# Without JSON's punctuation, the keys and values of a long answer repeat, and are kept once.
_PUNCTUATION = '"{}[],'
# Longer than any search, so this is data such as an image. Other scripts may write no spaces.
_LONGEST_ASCII_WORD = 1000


def split(text: str) -> list[str]:
    """Each word once, with its case folded: the databases disagree on how to."""
    text = text.casefold()
    for mark in _PUNCTUATION:
        text = text.replace(mark, " ")
    return list(dict.fromkeys(text.split()))


def search_words(search: str) -> list[str]:
    """Without the quotes and punctuation around each, which come along when a code is copied."""
    words = split(search)
    return list(dict.fromkeys(filter(None, map(_bare, words)))) or words


def _bare(word: str) -> str:
    marks = {each for each in word if unicodedata.category(each)[0] == "P" or each in "`<>"} - {"_", "%"}
    return word.strip("".join(marks))


def words_of(turn: Turn, ids: Iterable[str | None]) -> str:
    words = split(" ".join(filter(None, (*ids, *texts_of(turn)))))
    if max(map(len, words), default=0) > _LONGEST_ASCII_WORD:
        words = [word for word in words if len(word) <= _LONGEST_ASCII_WORD or not word.isascii()]
    return " ".join(words)


def texts_of(turn: Turn) -> Iterator[str | None]:
    """All that the user and the agent said, each tool call with its answer, and the errors."""
    yield user_text(turn.input) or _spelled(turn.input)
    said = None
    for each in turn.observations:
        if each.type == TOOL:
            yield f"{each.name} {_spelled(each.input)}"
            yield _spelled(each.output)
        elif each.type == GENERATION:
            yield (said := text_of(each.output))
        yield each.error
    if (reply := text_of(turn.output) or _spelled(turn.output)) != said:
        yield reply
    yield turn.error


def _spelled(value: Any) -> str:
    """No escape is left in it, as one would hide a letter or join two words."""
    if isinstance(value, str):
        if "\\" not in value or isinstance(value := from_payload(value), str):
            return str(value)
    elif value is None:
        return ""
    if not isinstance(value, dict | list | tuple):
        return show(value, sys.maxsize)
    with suppress(TypeError, ValueError):
        if "\\" not in (text := msgspec.json.encode(value).decode()):
            return text
    parts = (part for pair in value.items() for part in pair) if isinstance(value, dict) else value
    return " ".join(map(_spelled, parts))
