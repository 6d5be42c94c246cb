"""Reading and describing an object without making it load anything.

A property, a lazy relationship or a `__repr__` may query a database, so only what is stored is read.
"""

import gc
import re
import sys
from collections import UserList
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from types import FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any
from zlib import crc32

NOT_LOADED = object()
UNLOADED_MARK = "which was not loaded"
"""Ends each description that was made from stored fields, where running the object's code would say more."""

may_load: ContextVar[Callable[[], bool]] = ContextVar("relive_may_load", default=lambda: False)
"""Whether an object's own code may run after all. Only a replay ever allows it."""

_LONGEST = 2000
_DEEPEST = 6
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")
_SIMPLE = (str, int, float, bool, bytes, type(None))
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}
_DATA_PACKAGES = {*sys.stdlib_module_names, "numpy", "pandas", "pydantic", "pydantic_core", "httpx", "relive"}
# Their reprs call those of whatever they hold.
_HOLDERS = (SimpleNamespace, UserList, partial, MethodType, BaseException, type({}.values()), *_BRACKETS)
_FORMATTING = (
    "__class__ __name__ __qualname__ __module__ type repr str len id hex join format isoformat round"
)
_FORMATTING_NAMES = frozenset(_FORMATTING.split())


def stored_field(value: Any, name: str) -> Any:
    """A field as the object holds it, or `NOT_LOADED` if reading it would run code."""
    fields = _own_fields(value)
    if name in fields:
        return fields[name]
    declared = next((vars(kind)[name] for kind in type(value).__mro__ if name in vars(kind)), NOT_LOADED)
    if type(declared) is MemberDescriptorType:
        with suppress(AttributeError):
            return declared.__get__(value)
    # A validating descriptor usually keeps its value under the private name.
    return fields.get(f"_{name}", NOT_LOADED) if hasattr(type(declared), "__get__") else declared


def describe(value: Any) -> str:
    """Arguments match by description, so two objects that differ should not read the same."""
    if not (_is_safe_and_whole(value) or may_load.get()()):
        return f"{_from_fields(value, set(), 0)[:_LONGEST]}, {UNLOADED_MARK}"
    text = repr(value)
    if not _has_own_repr(value) and (fields := _own_fields(value)):
        text += f" {_public(fields)!r}"
    return _ADDRESS.sub("", text)[:_LONGEST]


def _is_safe_and_whole(value: Any) -> bool:
    """Whether its own repr, or else the reprs of its public fields, describe it and load nothing."""
    if _has_own_repr(value):
        return _has_quiet_repr(value, 0)
    return not _slots(value) and _has_quiet_repr(_public(_own_fields(value)), 0)


def _from_fields(value: Any, seen: set[int], depth: int) -> str:
    seen.add(id(value))
    fields = {**_own_fields(value), **_slots(value)}
    text = object.__repr__(value)
    if public := _public(fields):
        text += " " + _shown(public, seen, depth + 1)
    # Its own repr may hide these on purpose, so they only leave a mark.
    hidden = [item for name, item in fields.items() if name not in public]
    if issubclass(type(value), _HOLDERS) and not fields:
        hidden = gc.get_referents(value)
    if hidden and _has_own_repr(value):
        shown = _ADDRESS.sub("", _shown(hidden, seen, depth + 1))
        text += f" #{crc32(shown.encode(errors='replace')):08x}"
    return _ADDRESS.sub("", text)


def _has_own_repr(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__repr__ is not object.__repr__


def _public(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in fields.items() if not name.startswith("_")}


def _own_fields(value: Any) -> dict[str, Any]:
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return fields if type(fields) is dict else {}


def _slots(value: Any) -> dict[str, Any]:
    declared = (vars(kind) for kind in type(value).__mro__ if "__slots__" in vars(kind))
    names = [name for each in declared for name, slot in each.items() if type(slot) is MemberDescriptorType]
    return {name: stored_field(value, name) for name in names}


def _shown(value: Any, seen: set[int], depth: int) -> str:
    if _has_quiet_repr(value, 0):
        return repr(value)
    if id(value) in seen or depth > _DEEPEST:
        return "..."
    if type(value) not in _BRACKETS:
        return _from_fields(value, seen, depth)
    show = partial(_shown, seen=seen, depth=depth + 1)
    if type(value) is dict:
        parts = [f"{show(key)}: {show(item)}" for key, item in value.items()]
    else:
        parts = [show(item) for item in value]
    return ", ".join(parts).join(_BRACKETS[type(value)])


def _has_quiet_repr(value: Any, depth: int) -> bool:
    """Whether its repr only formats what is stored, as far as the code of that repr tells.

    Such a repr describes best: its author chose what identifies the object, and what must not be shown.
    """
    kind: Any = type(value)
    if kind in _SIMPLE:
        return True
    if depth > _DEEPEST:
        return False
    owner = next(each for each in kind.__mro__ if "__repr__" in vars(each))
    if issubclass(owner, _HOLDERS) and owner.__module__ in sys.stdlib_module_names:
        return _all_quiet(gc.get_referents(value), depth)
    if owner.__module__.partition(".")[0] in _DATA_PACKAGES:
        # One that inherits `object`'s repr may still have a `__str__` for another repr to call.
        return (
            owner is not object
            or depth == 0
            or kind.__str__ is object.__str__
            or _is_quiet(value, kind.__str__, depth)
        )
    return _is_quiet(value, vars(owner)["__repr__"], depth)


def _is_quiet(value: Any, method: Any, depth: int) -> bool:
    method = getattr(method, "__wrapped__", method)
    if type(method) is not FunctionType:
        return not hasattr(type(value), "__getattr__")
    code = method.__code__
    if set(code.co_freevars) - {"__class__"} or any(type(each) is type(code) for each in code.co_consts):
        return False
    fields = [stored_field(value, name) for name in code.co_names if name not in _FORMATTING_NAMES]
    # `[*self]`, `len(self)` and `str(self)` run code of the object's own.
    kind: Any = type(value)
    calls_itself = any(hasattr(kind, name) for name in ("__iter__", "__len__", "__getitem__")) or (
        "str" in code.co_names and kind.__str__ is not object.__str__
    )
    return not calls_itself and all(each is not NOT_LOADED for each in fields) and _all_quiet(fields, depth)


def _all_quiet(values: Iterable[Any], depth: int) -> bool:
    return all(_has_quiet_repr(each, depth + 1) for each in values)
