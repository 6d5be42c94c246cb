"""The words in a name."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


def name_words(name: str) -> list[str]:
    """`getUserID`, `get_user_id` and `get-user-id` have the same three."""
    return [word.casefold() for word in _WORD.findall(name)]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
