"""Which values name a record, and whether another call mentions them. Nothing here knows a domain.

Values are compared as phrases of whole words, so `1042` occurs in `"order #1042"` but not in `10420`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from relive.redaction.placeholders import PLACEHOLDER
from relive.values.display import show
from relive.values.names import name_words, word_set

_WORD = re.compile(r"[^\W_]+")
_DATE_OR_AMOUNT = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(:\d\d)?|[$€£]\s?[\d,.]+|-?[\d,]+\.\d\d?"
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


@lru_cache(maxsize=4096)
def _role(name: str) -> str:
    words = name_words(name)
    if words and words[-1] in _ID_WORDS:
        return "id"
    if _MEASURE_WORDS.intersection(words):
        return "measure"
    return "payload" if words and words[-1] in _PAYLOAD_WORDS else "other"


def _phrase(value: Any) -> str:
    text = show(value, 10**6) if isinstance(value, int) else str(value)
    return " ".join(_WORD.findall(text.casefold()))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each scalar with the key it stands under, less dates, flags and amounts. Keys have the name `{}`."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield "{}", key
            yield from _leaves(item, str(key))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _leaves(item, name)
    elif isinstance(value, str):
        is_measure = _DATE_OR_AMOUNT.fullmatch(value) or (_role(name) == "measure" and value.isdigit())
        if _role(name) == "id" or not (is_measure or value.casefold() in _FLAGS):
            yield name, value
    elif isinstance(value, int | float):
        whole = isinstance(value, int) or value.is_integer()
        if whole and not isinstance(value, bool) and _role(name) != "measure":
            yield name, int(value)
    elif not (value is None or isinstance(value, date | time | timedelta | bytes | Decimal)):
        yield name, value


def _named(arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for argument, value in arguments.items():
        for name, leaf in _leaves(value, str(argument)):
            credential = (
                isinstance(leaf, str) and (found := PLACEHOLDER.search(leaf)) and found[1] == "secret"
            )
            if not credential and (phrase := _phrase(leaf)):
                yield name, phrase


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def record_names(arguments: dict[str, Any], *, of_write: bool) -> set[str]:
    """The values in a call's arguments that may say which records it is about."""
    named = list(_named(arguments))
    naming = {
        phrase for name, phrase in named if _role(name) != "payload" and (name != "{}" or _has_digit(phrase))
    }
    # A read's filter, such as a status, can be touched too; but alone it leaves any record in question.
    return naming if of_write or not naming else {phrase for _, phrase in named}


def subjects(arguments: dict[str, Any]) -> set[str]:
    """The names in a write's arguments that look most like ids."""
    names = record_names(arguments, of_write=True)
    ids = {phrase for name, phrase in _named(arguments) if _role(name) == "id" or _has_digit(phrase)}
    return (ids & names) or names


def same_kind_ids(arguments: dict[str, Any], other: dict[str, Any]) -> set[str]:
    """The ids in `arguments` under a name that `other` has too."""
    shared = {name: value for name, value in arguments.items() if name in other and _role(str(name)) == "id"}
    return {phrase for _, phrase in _named(shared)}


class Mentions:
    """All that some values say, ready to be searched for a phrase."""

    def __init__(self, *values: Any, arguments: dict[str, Any] | None = None) -> None:
        phrases = [_phrase(leaf) for value in values for _, leaf in _leaves(value, "")]
        phrases += [phrase for _, phrase in _named(arguments or {})]
        self._text = f" {' | '.join(phrases)} "
        self.words = set(self._text.split())

    def __contains__(self, phrase: str) -> bool:
        return f" {phrase} " in self._text
