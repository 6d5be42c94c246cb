"""Recorded values as text of a bounded length, laid out for reading."""

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from relive.data.history import History

# The time to spell an integer in decimal grows with the square of its length.
_MOST_DECIMAL_BITS = 400_000
_GLANCE = 160
_quote = json.JSONEncoder(ensure_ascii=False).encode


class Excerpt(NamedTuple):
    text: str
    is_cut: bool


def excerpt(value: Any, limit: int, lay_out_json: bool = False) -> Excerpt:
    """Text stands as it is, unless it is JSON to be laid out. Any other value is spelled much like JSON."""
    if isinstance(value, str):
        if lay_out_json and len(value) <= limit and value.startswith(("{", "[")):
            # This moves white space alone, so every number keeps its digits.
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                value = msgspec.json.format(value)
        return Excerpt(value[:limit], len(value) > limit)
    pieces, length = [], 0
    for piece in _spell(value, limit, "\n"):
        pieces.append(piece)
        if (length := length + len(piece)) > limit:
            break
    return Excerpt("".join(pieces)[:limit], length > limit)


def glance(value: Any) -> str:
    """The start of a value on one line."""
    text, is_cut = excerpt(value, _GLANCE)
    line = " ".join(text.split())
    return line + "…" if is_cut else line


def _spell(value: Any, limit: int, newline: str) -> Iterator[str]:
    if isinstance(value, dict | list | tuple | History) and value:
        is_table = isinstance(value, dict)
        yield "{" if is_table else "["
        for position, item in enumerate(value):
            yield f"{',' if position else ''}{newline}  "
            yield from _spell(item, limit, newline + "  ")
            if isinstance(value, dict):
                yield ": "
                yield from _spell(value[item], limit, newline + "  ")
        yield newline + ("}" if is_table else "]")
    elif isinstance(value, str):
        yield _quote(value[:limit])
    elif isinstance(value, bool | float | None):
        yield _quote(value)
    elif isinstance(value, int):
        yield str(Decimal(value)) if value.bit_length() <= _MOST_DECIMAL_BITS else hex(value)
    elif isinstance(value, set | frozenset):
        yield from _spell(list(value), limit, newline)
    else:
        yield repr(value[:limit] if isinstance(value, bytes) else value)
