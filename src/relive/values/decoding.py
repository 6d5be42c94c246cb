"""Values that travel as text: JSON and Python literals."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from relive.data.limits import MAX_DEPTH, LimitError
from relive.values.plain import check_depth, freeze
from relive.values.tagged import to_json

# Python's parser needs hundreds of bytes of memory for each byte of source.
MAX_LITERAL_LENGTH = 200_000
_MAX_LAYERS = 4
_JSON_STARTS = frozenset('{["-0123456789tfn')


def from_json_text(value: Any) -> Any:
    """Take off one layer of JSON. Other text stays text, and so do `007` and `1.10`."""
    if type(value) is not str or (first := value.lstrip()[:1]) not in _JSON_STARTS:
        return value
    try:
        decoded = msgspec.json.decode(value)
    except ValueError:
        try:
            decoded = json.loads(value)  # Only this one takes NaN and lone surrogates.
        except ValueError:
            return value
    if first not in '{["':
        return decoded if json.dumps(decoded) == value else value
    if value.count("{") + value.count("[") > MAX_DEPTH:
        check_depth(decoded)
    return decoded


def from_payload(value: Any) -> Any:
    """The same for what people say, where `42` and `true` are words."""
    return from_json_text(value) if type(value) is str and value.lstrip()[:1] in ("{", "[", '"') else value


def opened(value: Any) -> Any:
    """The table or list that a text holds as JSON. Any other value comes back as it is."""
    if type(value) is str and value.lstrip()[:1] in ("{", "["):
        with suppress(LimitError, RecursionError):
            return from_json_text(value)
    return value


def from_literal(value: Any) -> Any:
    """The dict, list or tuple that Python's `repr` wrote. It is parsed, never evaluated."""
    if type(value) is not str or not value.startswith(("{", "[", "(")) or len(value) > MAX_LITERAL_LENGTH:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(value)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return value
    return freeze(literal) if isinstance(literal, dict | list | tuple) else value


def answer_data(answer: Any) -> Any:
    """A tool's answer, opened. Many frameworks show the model a dict as Python prints it."""
    return from_literal(opened(answer))


def structured(value: Any) -> Any:
    """A value that is known to be a table or a list, however often it was encoded."""
    for _ in range(_MAX_LAYERS):
        if type(value) is not str or not value.lstrip().startswith(("{", "[", "(", '"')):
            break
        decoded = from_json_text(value)
        if decoded is value:
            return from_literal(value)
        value = decoded
    return value


def table(value: Any) -> dict[str, Any]:
    if type(value) is str:
        value = structured(value)
    return value if type(value) is dict else {}


def named(value: Any) -> dict[str, Any]:
    """A table that will be stored by its keys. A Python literal may have others than text."""
    return {str(key): item for key, item in table(value).items()}


def items(value: Any) -> list[Any]:
    if type(value) is str:
        value = structured(value)
    return value if type(value) is list else []


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def label(value: Any) -> str | None:
    """A name or an id. Some writers send ids as numbers."""
    if type(value) is int:
        return str(value)
    return value if type(value) is str and value else None


def json_text(value: Any) -> str:
    """Text as it is, and any other value as compact JSON."""
    if type(value) is str:
        return value
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError):
        return json_text(to_json(value))
