"""Plain values: what a recording can hold.

JSON values, plus bytes, Decimal, dates and times, UUID, tuples (named too), sets, dicts with other
keys, and `Opaque` for the rest. Dataclasses and models become dicts; `restore` builds them again.
"""

import dataclasses
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from operator import itemgetter
from pathlib import PurePath
from typing import Any
from uuid import UUID

from msgspec import Struct

from relive.data.limits import MAX_DEPTH, TOO_DEEP, LimitError
from relive.values.descriptions import NOT_LOADED, UNLOADED_MARK, describe, may_load, stored_field

SCALARS = frozenset(
    {str, int, float, bool, type(None), bytes, Decimal, date, datetime, time, timedelta, UUID}
)
_FREE_REPEATS = 10_000
_REPEATS_PER_ITEM = 100


class Opaque(Struct, frozen=True):
    """Stands in for a value that cannot be stored."""

    description: str

    def __repr__(self) -> str:
        return f"<not recorded: {self.description}>"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self!r} has no {name}; let the tool give plain data, and record again")


class Named(tuple[Any, ...]):
    """Stands in for a named tuple. It equals the plain tuple; its names serve the agent and masking."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (list(self._asdict().items()),)


def named(pairs: Iterable[tuple[str, Any]]) -> Named:
    fields = dict(pairs)
    return _named_class(*fields)(fields.values())


@lru_cache(maxsize=1024)
def _named_class(*names: str) -> type[Named]:
    getters = {name: property(itemgetter(at)) for at, name in enumerate(names) if not name.startswith("_")}
    return type("Named", (Named,), {**getters, "__slots__": (), "_fields": names})


class _Walk:
    """One run of `freeze`.

    A shared part is copied wherever it stands. Objects that all refer to each other would take for ever, so
    each part that is new earns a number of such repeats.
    """

    __slots__ = ("ancestors", "repeats_left", "seen")

    def __init__(self) -> None:
        self.ancestors: set[int] = set()
        self.seen: set[int] = set()
        self.repeats_left = _FREE_REPEATS


def freeze(value: Any) -> Any:
    """A plain copy of any value. It never raises, consumes an iterator or loads what is lazy."""
    if type(value) is dict:
        # Most arguments are flat, and every stubbed call pays for this copy.
        for key, item in value.items():
            if type(key) is not str or type(item) not in SCALARS:
                break
        else:
            return value.copy()
    return _freeze(value, _Walk())


def _freeze(value: Any, walk: _Walk) -> Any:
    # Never `isinstance`, which asks a lazy proxy for its class and so wakes it.
    kind: Any = type(value)
    if kind in SCALARS:
        return value
    ancestors = walk.ancestors
    if id(value) in ancestors:
        return Opaque("a reference to itself")
    if len(ancestors) >= MAX_DEPTH:
        return Opaque(f"nested more than {MAX_DEPTH} deep")
    if id(value) not in walk.seen:
        walk.seen.add(id(value))
        walk.repeats_left += _REPEATS_PER_ITEM * (len(value) + 1 if kind in (dict, list, tuple) else 1)
    elif walk.repeats_left:
        walk.repeats_left -= 1
    else:
        return Opaque("a part that is repeated too often")
    ancestors.add(id(value))
    try:
        # Loops, since a comprehension would take a second frame of the application's stack for each level.
        if kind is dict or issubclass(kind, Mapping):
            table = {}
            for key, item in value.items():
                table[key if type(key) is str else _freeze_key(key, walk)] = _freeze(item, walk)
            return table
        if issubclass(kind, list | tuple | deque):
            items = []
            for item in value:
                items.append(_freeze(item, walk))
            if not issubclass(kind, tuple):
                return items
            names = getattr(kind, "_fields", None)
            is_named = type(names) is tuple and len(set(names)) == len(items)
            return _named_class(*kind._fields)(items) if is_named else tuple(items)
        if issubclass(kind, set | frozenset):
            members = {_freeze_key(item, walk) for item in value}
            return members if issubclass(kind, set) else frozenset(members)
        return _freeze_object(value, walk)
    except Exception:
        return Opaque(kind.__qualname__)
    finally:
        ancestors.discard(id(value))


def _freeze_key(key: Any, walk: _Walk) -> Any:
    frozen = _freeze(key, walk)
    return Opaque(describe(key)) if isinstance(frozen, dict | list) else frozen


def _freeze_object(value: Any, walk: _Walk) -> Any:
    kind: Any = type(value)
    if kind is Opaque:
        return value
    if issubclass(kind, Enum):
        return _freeze(value.value, walk)
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, PurePath):
        return str(value)
    if issubclass(kind, bytes | bytearray | memoryview):
        return bytes(value)
    if issubclass(kind, datetime):
        return datetime.combine(value.date(), value.timetz())
    if issubclass(kind, int | float):
        return int(value) if issubclass(kind, int) else float(value)
    if getattr(kind, "__pydantic_root_model__", False):
        return _freeze(value.root, walk)
    if (names := field_names(kind)) is not None:
        extra = getattr(value, "__pydantic_extra__", None) or ()
        fields = {**{name: _field(value, name) for name in names}, **dict(extra)}
        return {name: _freeze(item, walk) for name, item in fields.items()}
    if kind.__module__.startswith("pydantic") and "Url" in kind.__name__:
        return str(value)
    return Opaque(describe(value))


def _field(value: Any, name: str) -> Any:
    if (item := stored_field(value, name)) is not NOT_LOADED:
        return item
    return getattr(value, name) if may_load.get()() else Opaque(f"{name}, {UNLOADED_MARK}")


def field_names(kind: type) -> list[str] | None:
    """The fields of a dataclass, a pydantic model or a msgspec struct."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    names = getattr(kind, "__pydantic_fields__", None)
    if names is None:
        names = getattr(kind, "__struct_fields__", None)
    return None if names is None else list(names)


def fresh(value: Any) -> Any:
    """A copy of a plain value that shares nothing mutable with it."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else fresh(item) for key, item in value.items()}
    if kind is list:
        return [fresh(item) for item in value]
    if kind is tuple or issubclass(kind, Named):
        return kind(map(fresh, value))
    return set(value) if kind is set else value


def first_opaque(value: Any) -> Opaque | None:
    kind = type(value)
    if kind in (dict, list, tuple, set, frozenset) or issubclass(kind, Named):
        for item in (*value, *value.values()) if kind is dict else value:
            if type(item) not in SCALARS and (found := first_opaque(item)):
                return found
    return value if kind is Opaque else None


def has_unloaded(value: Any) -> bool:
    """Whether `freeze` left out a part of this plain value, so as not to load it."""
    kind = type(value)
    if kind in (dict, list, tuple, set, frozenset) or issubclass(kind, Named):
        return any(map(has_unloaded, (*value, *value.values()) if kind is dict else value))
    return kind is Opaque and value.description.endswith(UNLOADED_MARK)


def check_depth(value: Any, allowance: int = 0) -> None:
    """Refuse nesting past the limit. `allowance` is the depth of a document's own structure."""
    level = [value]
    for _ in range(MAX_DEPTH + allowance + 1):
        level = [item for item in level if type(item) is dict or type(item) is list]
        if not level:
            return
        level = [child for item in level for child in (item.values() if type(item) is dict else item)]
    raise LimitError(TOO_DEEP)
