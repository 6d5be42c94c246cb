"""Single values and the words of texts, which is what a sandbox can generate."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from relive.values.diff import ABSENT
from relive.values.keys import value_key
from relive.values.paths import walk

HOLDERS = (dict, list, tuple, set, frozenset)
# A placeholder, a date with its time, a label, a word with all that an id or a token may hold, or a sign.
_WORD = re.compile(
    r"\[REDACTED-\w+-\d+\]|\d{4}-\d\d-\d\d \d\d:[\d:.+-]*\dZ?|[A-Za-z]{3,}:"
    r"|[\w+/-](?:[\w.:@+/-]*[\w+/-])?=*|\S",
    re.ASCII,
)
_START = re.compile(r"(?<![A-Za-z0-9])\S")
_GOES_ON = re.compile(r"[A-Za-z0-9]")
_NUMBER_GOES_ON = re.compile(r"[.,:-]\d|\d[.,:-]")


def words_of(value: Any) -> list[str]:
    """A number or a UUID is one word, spelled as it would be in a text."""
    return _WORD.findall(value) if type(value) is str else [spelled(value)]


def spelled(value: Any) -> str:
    return str(value if type(value) is bool else value_key(value))


def placed_words(value: Any) -> Iterator[tuple[Any, int, str]]:
    """Each word of a value and of its keys, with the name of its field and its position."""
    for path, part in walk(value, opening=True):
        step = path[-1] if path else None
        if type(part) is dict:
            yield from ((None, 0, word) for key in part for word in words_of(key))
        elif not isinstance(part, HOLDERS):
            yield from ((step, at, word) for at, word in enumerate(words_of(part)))


def all_words(value: Any) -> Iterator[str]:
    return (word for _, _, word in placed_words(value))


def are_of_one_kind(old: Any, new: Any) -> bool:
    """False if something came, went or changed its type, which no new id or clock explains."""
    kinds = {float if type(side) is int else type(side) for side in (old, new)}
    return len(kinds) == 1 and old is not ABSENT and not isinstance(old, HOLDERS)


def changed_words(old: Any, new: Any) -> list[tuple[str, str]]:
    """Texts that cannot be paired word by word count as one word."""
    if isinstance(old, HOLDERS) or isinstance(new, HOLDERS) or ABSENT in (old, new) or None in (old, new):
        return []
    before, after = words_of(old), words_of(new)
    if len(before) != len(after):
        return [(spelled(old), spelled(new))]
    return [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]


def occurrences(text: str, known: Collection[str], lengths: Iterable[int]) -> Iterator[tuple[int, str]]:
    """Where known words stand in a text, also as a part of a name or a URL. `lengths` are theirs."""
    end, longest_first = 0, sorted(lengths, reverse=True)
    for start in (each.start() for each in _START.finditer(text)):
        for stop in (start + length for length in longest_first if start >= end):
            word = text[start:stop]
            if stop > len(text) or word not in known or _GOES_ON.match(text, stop):
                continue
            around = (text[max(start - 2, 0) : start], text[stop : stop + 2])
            if not (word.isdecimal() and any(map(_NUMBER_GOES_ON.fullmatch, around))):
                end = stop
                yield start, word
