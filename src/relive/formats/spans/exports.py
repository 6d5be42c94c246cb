"""What the exports of tracing services have in common."""

import re
from collections.abc import Container
from decimal import Decimal
from functools import lru_cache
from typing import Any

from relive.data import times
from relive.data.errors import FormatError
from relive.values.decoding import first_of, label

_CAPITAL = re.compile("[A-Z]")
_EPOCH_TIME = re.compile(r"(?a)\d{10,19}(\.\d+)?|\d(\.\d+)?e\+1\d")


def required_id(record: Any, *keys: str) -> str:
    if type(record) is not dict:
        raise FormatError(f"expected an object, found {str(record)[:40]!r}")
    if found := label(first_of(record, *keys)):
        return found
    raise FormatError(f"it has no {keys[0]}; export it again with every field")


def time_of(record: dict[str, Any], *keys: str) -> str | None:
    value = first_of(record, *keys)
    if type(value) is int or _EPOCH_TIME.fullmatch(str(value)):
        count = Decimal(str(value))
        # Of seconds, milliseconds and so on, only one puts a count between the years 1973 and 5138.
        unit = 10**9 if count < 10**11 else 10**6 if count < 10**14 else 10**3 if count < 10**17 else 1
        return times.from_nanos(int(count * unit))
    return None if value in (None, "") else times.normalise(str(value))


def listed(record: dict[str, Any], key: str) -> list[Any]:
    value = record.get(key)
    if value is not None and type(value) is not list:
        raise FormatError(f"{key} must be a list; export the trace again")
    return value or []


def unread_fields(record: dict[str, Any], known: Container[str]) -> dict[str, Any]:
    """The fields that a reader has no use for, so that metadata can keep them. An empty one says nothing."""
    return {
        key: value
        for key, value in record.items()
        if snake_case(key) not in known and value not in (None, "", [], {}, False)
    }


@lru_cache(maxsize=1024)
def snake_case(name: str) -> str:
    return _CAPITAL.sub(r"_\g<0>", name).lower()


def present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
