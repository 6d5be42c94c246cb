"""Reading and describing an object without making it load anything.

A property, a lazy relationship or a `__repr__` may query a database, so only what is stored is read.
"""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType, MemberDescriptorType
from typing import Any
from zlib import crc32

NOT_LOADED = object()

_LONGEST = 2000
_DEEPEST = 6
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")
_SIMPLE = (str, int, float, bool, bytes, type(None))
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}
_DATA_PACKAGES = {*sys.stdlib_module_names, "numpy", "pandas", "pydantic", "pydantic_core", "httpx", "relive"}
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
    kind: Any = type(value)
    has_own_repr = kind.__repr__ is not object.__repr__
    if has_own_repr and _has_quiet_repr(value, 0):
        return _ADDRESS.sub("", repr(value))[:_LONGEST]
    text, fields = object.__repr__(value), _own_fields(value)
    if fields:
        text += " " + _shown({name: item for name, item in fields.items() if not name.startswith("_")}, 0)
    if has_own_repr:
        # Its own repr may hide these on purpose, so they only leave a mark.
        hidden = [item for name, item in fields.items() if name.startswith("_")] + _slots(value)
        if simple := [item for item in hidden if type(item) in _SIMPLE]:
            text += f" #{crc32(repr(simple).encode()):08x}"
    return _ADDRESS.sub("", text)[:_LONGEST]


def _own_fields(value: Any) -> dict[str, Any]:
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return fields if type(fields) is dict else {}


def _slots(value: Any) -> list[Any]:
    names = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    return [stored_field(value, name) for name in names]


def _shown(value: Any, depth: int) -> str:
    if _has_quiet_repr(value, 0):
        return repr(value)
    if type(value) not in _BRACKETS or depth > _DEEPEST:
        return object.__repr__(value)
    if type(value) is dict:
        parts = [f"{_shown(key, depth + 1)}: {_shown(item, depth + 1)}" for key, item in value.items()]
    else:
        parts = [_shown(item, depth + 1) for item in value]
    return ", ".join(parts).join(_BRACKETS[type(value)])


def _has_quiet_repr(value: Any, depth: int) -> bool:
    """Whether its repr only formats what is stored, as far as the code of that repr tells."""
    kind: Any = type(value)
    if kind in _SIMPLE:
        return True
    if depth > _DEEPEST:
        return False
    if kind in _BRACKETS:
        return _all_quiet([*value, *value.values()] if kind is dict else value, depth)
    owner = next(each for each in kind.__mro__ if "__repr__" in vars(each))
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
    # `len(self)` and `str(self)` run code of the object's own.
    calls_itself = any(
        name in code.co_names and f"__{name}__" in vars(type(value)) for name in ("len", "str")
    )
    return not calls_itself and all(each is not NOT_LOADED for each in fields) and _all_quiet(fields, depth)


def _all_quiet(values: Iterable[Any], depth: int) -> bool:
    return all(_has_quiet_repr(each, depth + 1) for each in values)
