"""Which values name a record, and whether another call mentions them. Nothing here knows a domain.

Values are compared as phrases of whole words, so `1042` occurs in `"order #1042"` but not in `10420`.
An argument's name only says how sure we are of a value. It never hides one from a read.
"""

import json
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from relive.redaction.placeholders import PLACEHOLDER
from relive.values.display import show
from relive.values.names import name_words, word_set

_WORD = re.compile(r"[^\W_]+")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_OR_AMOUNT = re.compile(
    r"(\d{4}-\d\d-\d\d)([T ]\d\d:.*)?|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(:\d\d)?|[$€£]\s?[\d,.]+|-?[\d,]+\.\d\d?"
)
_FLAGS = frozenset({"true", "false", "yes", "no", "on", "off"})
_ID_WORDS = word_set(
    "id ids uuid guid key keys ref reference sku code number num no path file filename name slug email"
)
_MEASURE_WORDS = word_set(
    "amount amounts price prices cost total fee balance quantity qty count num limit offset page size "
    "max min days hours minutes seconds percent weight version"
)
# What is said about a record, or how it is shown, as opposed to which record it is.
_PAYLOAD_WORDS = word_set(
    "reason note notes comment memo description message summary body text content subject currency unit "
    "status state priority value sort by direction format lang language locale fields include cursor"
)
_KEY = "{}"
_SHORTEST_QUOTE = 3


class Records(Struct):
    """What a call's arguments say about the records that it is about, as phrases."""

    sure: set[str] = set()
    """With none of these, the call may be about any record."""
    doubtful: set[str] = set()
    """Values whose argument sounds like a measure or a remark, and which may name a record all the same."""
    subjects: set[str] = set()
    """The sure ones that look most like ids."""
    ids: dict[str, set[str]] = {}
    """By argument, for those that are known or named as ids."""

    def asked_about(self, asked: Container[str]) -> set[str]:
        """The doubtful values that some read takes as an argument, which shows that they name something."""
        return {phrase for phrase in self.doubtful if phrase in asked}


def guessed_records(arguments: dict[str, Any]) -> Records:
    records = Records()
    for argument, value in arguments.items():
        for name, leaf in _leaves(value, str(argument)):
            role = _role(name)
            if (role != "id" and _is_figure(leaf)) or _is_credential(leaf) or not (phrase := _phrase(leaf)):
                continue
            if (
                role == "payload"
                or (role == "measure" and phrase.isdigit())
                or (name == _KEY and not has_digit(phrase))
            ):
                records.doubtful.add(phrase)
            else:
                records.sure.add(phrase)
                if role == "id" or has_digit(phrase):
                    records.subjects.add(phrase)
                if _role(str(argument)) == "id":
                    records.ids.setdefault(argument, set()).add(phrase)
    records.subjects = records.subjects or records.sure
    return records


def declared_records(values: dict[str, Any]) -> Records:
    """From the values of the arguments that `ids` lists. Here a date or an amount names a record too."""
    ids = {
        name: {*filter(None, (_phrase(leaf) for _, leaf in _leaves(value, "")))}
        for name, value in values.items()
    }
    sure = {phrase for phrases in ids.values() for phrase in phrases}
    return Records(sure, set(), sure, ids)


def quotes(texts: Iterable[str]) -> set[str]:
    """The texts that are long enough to be no coincidence where an answer repeats them."""
    return {phrase for phrase in map(_phrase, texts) if len(phrase.split()) >= _SHORTEST_QUOTE}


def numeric_ids(value: Any) -> set[str]:
    """The plain numbers that a value holds under names such as `order_id`, or after a `#`."""
    found = set()
    for name, leaf in _leaves(value, ""):
        if _role(name) == "id" and (phrase := _phrase(leaf)).isdigit():
            found.add(phrase)
        elif isinstance(leaf, str):
            found.update(re.findall(r"#(\d+)", leaf))
    return found


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


class Mentions:
    """All that some values say, ready to be searched for a phrase."""

    def __init__(self, *values: Any) -> None:
        leaves = [leaf for value in values for _, leaf in _leaves(value, "")]
        days = [day for leaf in leaves if type(leaf) is str and "-" in leaf for day in _DAY.findall(leaf)]
        self._text = f" {' | '.join(map(_phrase, [*leaves, *days]))} "
        self.words = set(self._text.split())

    def __contains__(self, phrase: str) -> bool:
        return phrase in self.words or (" " in phrase and f" {phrase} " in self._text)


@lru_cache(maxsize=4096)
def _role(name: str) -> str:
    words = name_words(name)
    if words and words[-1] in _ID_WORDS:
        return "id"
    if _MEASURE_WORDS.intersection(words):
        return "measure"
    return "payload" if words and words[-1] in _PAYLOAD_WORDS else "other"


def _is_figure(leaf: Any) -> bool:
    """A date, a flag or an amount, by its own looks."""
    if isinstance(leaf, str):
        return bool(_DATE_OR_AMOUNT.fullmatch(leaf)) or leaf.casefold() in _FLAGS
    return isinstance(leaf, float | date | time | timedelta | Decimal)


def _is_credential(leaf: Any) -> bool:
    return isinstance(leaf, str) and (found := PLACEHOLDER.search(leaf)) is not None and found[1] == "secret"


def _phrase(leaf: Any) -> str:
    text = show(leaf, 10**6) if isinstance(leaf, int) else str(leaf)
    # A figure is one word, so that the 12 of `12.50` is not taken for a record.
    if figure := _DATE_OR_AMOUNT.fullmatch(text):
        return ".".join(_WORD.findall(figure[1] or text))
    return ("." if isinstance(leaf, float) else " ").join(_WORD.findall(text.casefold()))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each scalar with the key it stands under. Keys have the name `_KEY`."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield _KEY, key
            yield from _leaves(item, str(key))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _leaves(item, name)
    elif isinstance(value, float) and value.is_integer():
        yield name, int(value)
    elif not (value is None or isinstance(value, bool | bytes)):
        yield name, value
