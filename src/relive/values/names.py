"""The words in a name."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_CAPITAL = re.compile(r"(?<=[a-z])[A-Z]")


def name_words(name: str) -> list[str]:
    """`getUserID`, `get_user_id` and `get-user-id` have the same three."""
    return [word.casefold() for word in _WORD.findall(name)]


def snake_key(key: str) -> str:
    return _CAPITAL.sub(lambda capital: f"_{capital[0].lower()}", key)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def class_names(kind: type) -> set[str]:
    """Its own and its bases', as `package.Class`. They tell a library's class with no import of it."""
    return {f"{str(each.__module__).partition('.')[0]}.{each.__name__}" for each in kind.__mro__}
