"""Where an object stores its fields. Reading and setting them there runs none of its code."""

import sys
from collections import OrderedDict, deque
from contextlib import suppress
from functools import lru_cache
from types import GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct

from relive.values.diff import ABSENT
from relive.values.plain import field_names

_PYDANTIC_TABLES = ("__pydantic_private__", "__pydantic_extra__")
# A connection, a client, a lock, a callable, a stream or a proxy has one of these.
_OF_RESOURCES = ("__enter__", "__aenter__", "__call__", "__next__", "__anext__", "__await__", "__getattr__")

classes_seen: WeakValueDictionary[str, type] = WeakValueDictionary()


class Layout(Struct):
    name: str
    library: str | None
    """The installed package that the class belongs to, if any."""
    is_declared: bool
    """It is a dataclass, a model or the like, and so is meant to hold data."""
    is_resource: bool
    has_dict: bool
    slots: dict[str, Any]
    lazy: list[str]
    """The fields that a descriptor loads when they are first used, as an ORM's are."""
    properties: list[str]
    of_framework: set[str]
    """The fields of a framework's tool class, such as its description."""


@lru_cache(maxsize=1024)
def layout(kind: type) -> Layout:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    slots = {name: each for name, each in members.items() if type(each) is MemberDescriptorType}
    is_declared = field_names(kind) is not None or "__attrs_attrs__" in members or kind is SimpleNamespace
    tool_bases = [base for base in kind.__mro__ if "Tool" in base.__name__ and library_of(base)]
    is_model = "__pydantic_fields__" in members
    classes_seen[name := f"{kind.__module__}:{kind.__qualname__}"] = kind
    return Layout(
        name,
        library_of(kind),
        is_declared,
        any(each in members for each in _OF_RESOURCES if not (is_model and each == "__getattr__")),
        # A proxy may put a property in the place of its `__dict__`.
        type(members.get("__dict__")) in (GetSetDescriptorType, MemberDescriptorType),
        {name: slot for name, slot in slots.items() if name in _PYDANTIC_TABLES or not _is_special(name)},
        [name for name, each in members.items() if _is_loader(each) and not _is_special(name)],
        [name for name, each in members.items() if issubclass(type(each), property)],
        {name for base in tool_bases for name in getattr(base, "__annotations__", ())},
    )


def layout_of(value: Any) -> Layout:
    kind: type = type(value)
    return layout(kind)


def library_of(kind: type) -> str | None:
    package = str(kind.__module__).partition(".")[0]
    file = str(getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__"))
    return package if package in sys.stdlib_module_names or "-packages" in file else None


def _is_special(name: Any) -> bool:
    return type(name) is not str or (name.startswith("__") and name.endswith("__"))


def _is_loader(member: Any) -> bool:
    kind = type(member)
    is_method = callable(member) or issubclass(kind, property | classmethod)
    return hasattr(kind, "__get__") and kind.__module__ != "builtins" and not is_method


def base_of(holder: Any) -> Any:
    """The built-in container whose methods change this one with no code of a subclass. None for an object."""
    if (kind := type(holder)) is dict or kind is list:
        return kind
    return next((each for each in (OrderedDict, dict, list, set, deque) if issubclass(kind, each)), None)


def stored(holder: Any) -> dict[Any, Any]:
    """The items of a dict or a list, or the fields of an object, as they are at one moment."""
    if base := base_of(holder):
        return dict(base.items(holder) if issubclass(base, dict) else enumerate([*base.__iter__(holder)]))
    fields = {name: _in_slot(holder, name) for name in layout_of(holder).slots}
    for table in _tables(holder):
        fields |= table
    return {name: item for name, item in fields.items() if item is not ABSENT and not _is_special(name)}


def store(holder: Any, key: Any, value: Any) -> None:
    """`ABSENT` removes the field. Raises TypeError or LookupError if the holder has no such place."""
    if not (base := base_of(holder)):
        _store_field(holder, key, value)
    elif value is not ABSENT:
        base.__setitem__(holder, key, value)
    elif base.__contains__(holder, key):
        base.__delitem__(holder, key)


def _store_field(holder: Any, name: str, value: Any) -> None:
    shape, tables = layout_of(holder), _tables(holder)
    if name in shape.properties or _is_special(name) or not (tables or name in shape.slots):
        raise TypeError(name)
    if name not in shape.slots:
        is_private = name in getattr(type(holder), "__private_attributes__", ())
        table = next((each for each in tables if name in each), tables[0 if is_private else -1])
        store(table, name, value)
    elif value is not ABSENT:
        shape.slots[name].__set__(holder, value)
    elif _in_slot(holder, name) is not ABSENT:
        shape.slots[name].__delete__(holder)


def empty(kind: type) -> Any:
    """An instance with no fields, for which no `__new__` or `__init__` of the user's has run."""
    instance: Any = SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
    if "__pydantic_private__" in layout(kind).slots:
        object.__setattr__(instance, "__pydantic_fields_set__", set(field_names(kind) or ()))
        object.__setattr__(instance, "__pydantic_private__", {})
        object.__setattr__(instance, "__pydantic_extra__", None)
    return instance


def _tables(holder: Any) -> list[dict[Any, Any]]:
    shape = layout_of(holder)
    tables = [_in_slot(holder, name) for name in _PYDANTIC_TABLES if name in shape.slots]
    tables += [object.__getattribute__(holder, "__dict__")] if shape.has_dict else []
    return [each for each in tables if type(each) is dict]


def _in_slot(holder: Any, name: str) -> Any:
    with suppress(AttributeError):
        return layout_of(holder).slots[name].__get__(holder)
    return ABSENT
