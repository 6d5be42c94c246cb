"""Equality as JSON values: key order is free, 1 equals 1.0 but not True or "1", list order counts."""

from collections.abc import Hashable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from relive.values.plain import Named

_TRUE, _FALSE, _NAN, _SET = object(), object(), object(), object()
_MARKS = {"true": _TRUE, "false": _FALSE, "nan": _NAN, "set": _SET}


def value_key(value: Any) -> Hashable:
    """A hashable stand-in for a plain value; two are equal exactly when the values match."""
    kind = type(value)
    if kind is str or kind is int or value is None:
        return value  # type: ignore[no-any-return]
    if kind is dict:
        for key, item in value.items():
            if type(key) is not str or (type(item) is not str and type(item) is not int):
                return frozenset(zip(map(value_key, value), map(value_key, value.values()), strict=True))
        return frozenset(value.items())
    if kind is list or kind is tuple:
        return tuple(map(value_key, value))
    if kind is bool:
        return _TRUE if value else _FALSE
    if kind is float:
        return _NAN if value != value else value
    if kind is Decimal:
        if value.is_nan():
            return _NAN
        return float(value) if Decimal(repr(float(value))) == value else value
    if kind in (date, datetime, time):
        return str(value.isoformat())
    if kind is UUID:
        return str(value)
    if kind is set or kind is frozenset:
        return (_SET, frozenset(map(value_key, value)))
    return tuple(map(value_key, value)) if issubclass(kind, Named) else value


def same(left: Any, right: Any) -> bool:
    return left is right or value_key(left) == value_key(right)


def contains(whole: Any, part: Any) -> bool:
    """Whether `whole` has every field of `part`. Tables are subsets at each level; lists match whole."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and contains(whole[key], item) for key, item in part.items())
    return same(whole, part)


def sort_key(value: Any) -> str:
    """Sorts any values, so that two lists with the same items in any order come out the same."""
    return _spelled(value_key(value))


def are_reordered(one: Any, other: Any) -> bool:
    """Whether both are lists, with the same items in any order."""
    are_lists = isinstance(one, list | tuple) and isinstance(other, list | tuple)
    return are_lists and sorted(map(sort_key, one)) == sorted(map(sort_key, other))


def _spelled(key: Any) -> str:
    if type(key) is frozenset:
        return f"{{{','.join(sorted(map(_spelled, key)))}}}"
    if type(key) is tuple:
        return f"[{','.join(map(_spelled, key))}]"
    if type(key) is int or (type(key) is float and key.is_integer()):
        return f"{int(key):20x}"
    return next((name for name, mark in _MARKS.items() if key is mark), None) or repr(key)
