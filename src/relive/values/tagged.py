"""Plain values as strict JSON. What JSON lacks becomes a one-key object such as `{"$decimal": "2.50"}`."""

import base64
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from relive.data.errors import FormatError
from relive.data.history import History
from relive.values.plain import Named, Opaque, freeze, named

_SURROGATE = re.compile("[\ud800-\udfff]")
# Python refuses to turn longer integers into decimal text and back.
_MAX_DECIMAL_BITS = 14_000

_READERS: dict[str, Callable[[Any], Any]] = {
    "$text": lambda text: text.encode("ascii").decode("unicode_escape"),
    "$int": lambda text: int(text, 16),
    "$float": float,
    "$bytes": lambda text: base64.b64decode(text, validate=True),
    "$decimal": Decimal,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$time": time.fromisoformat,
    "$timedelta": lambda parts: timedelta(*parts),
    "$uuid": UUID,
    "$tuple": lambda items: tuple(from_json(items)),
    "$namedtuple": lambda pairs: named(from_json(pairs)),
    "$set": lambda items: set(from_json(items)),
    "$frozenset": lambda items: frozenset(from_json(items)),
    "$dict": lambda pairs: dict(from_json(pairs)),
    "$opaque": lambda text: Opaque(str(from_json(text))),
}

_WRITERS: dict[type, Callable[[Any], Any]] = {
    bytes: lambda value: {"$bytes": base64.b64encode(value).decode()},
    Decimal: lambda value: {"$decimal": str(value)},
    date: lambda value: {"$date": value.isoformat()},
    datetime: lambda value: {"$datetime": value.isoformat()},
    time: lambda value: {"$time": value.isoformat()},
    timedelta: lambda value: {"$timedelta": [value.days, value.seconds, value.microseconds]},
    UUID: lambda value: {"$uuid": str(value)},
    tuple: lambda value: {"$tuple": to_json(list(value))},
    set: lambda value: {"$set": sorted(map(to_json, value), key=repr)},
    frozenset: lambda value: {"$frozenset": sorted(map(to_json, value), key=repr)},
    Opaque: lambda value: {"$opaque": to_json(value.description)},
    History: lambda value: to_json(list(value)),
}


def _is_text(value: Any) -> bool:
    return type(value) is str and (value.isascii() or not _SURROGATE.search(value))


def to_json(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return value if _is_text(value) else {"$text": value.encode("unicode_escape").decode()}
    if kind is dict:
        if all(map(_is_text, value)) and not (len(value) == 1 and next(iter(value)) in _READERS):
            return {key: to_json(item) for key, item in value.items()}
        return {"$dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if kind is list:
        return [to_json(item) for item in value]
    if value is None or kind is bool:
        return value
    if kind is int:
        return value if value.bit_length() <= _MAX_DECIMAL_BITS else {"$int": hex(value)}
    if kind is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if issubclass(kind, Named):
        return {"$namedtuple": to_json([*map(list, value._asdict().items())])}
    writer = _WRITERS.get(kind)
    return writer(value) if writer else to_json(freeze(value))


def from_json(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return [from_json(item) for item in value]
    if kind is not dict:
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _READERS:
        try:
            return _READERS[tag](value[tag])
        except (ValueError, TypeError, AttributeError, ArithmeticError):
            raise FormatError(f"a {tag} value is damaged: {str(value[tag])[:60]!r}") from None
    return {key: from_json(item) for key, item in value.items()}
