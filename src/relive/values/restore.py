"""Building dataclasses and models again from plain values, by a tool's return annotation."""

import types
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from relive.values.plain import field_names
from relive.values.signatures import field_types


def restore(value: Any, annotation: Any) -> Any:
    """`value` in the annotated classes. Raises ValueError if it has their kind but no longer fits."""
    origin, parameters = get_origin(annotation), get_args(annotation)
    if value is None:
        return None
    if origin is Annotated:
        return restore(value, parameters[0])
    if origin in (Union, types.UnionType):
        return restore(value, max(parameters, key=lambda option: _fit(value, option)))
    kind = origin or annotation
    if not isinstance(kind, type):
        return value
    if issubclass(kind, Enum) or (issubclass(kind, PurePath) and isinstance(value, str)):
        return kind(value)
    if hasattr(kind, "model_validate"):
        is_model = isinstance(value, dict) or getattr(kind, "__pydantic_root_model__", False)
        return kind.model_validate(value, strict=False, by_name=True) if is_model else value
    if isinstance(value, dict):
        return _restore_table(value, kind, parameters)
    if isinstance(value, list | tuple) and hasattr(kind, "_fields"):
        hints = field_types(kind)
        return kind(*(restore(item, hints.get(name)) for name, item in zip(kind._fields, value, strict=True)))
    if isinstance(value, list | tuple | set | frozenset) and parameters:
        by_position = kind is tuple and Ellipsis not in parameters and len(parameters) == len(value)
        return type(value)(restore(item, parameters[i if by_position else 0]) for i, item in enumerate(value))
    return value


def _restore_table(value: dict[Any, Any], kind: type, parameters: tuple[Any, ...]) -> Any:
    if _is_typed_dict(kind) or field_names(kind) is not None:
        hints = field_types(kind)
        fields = {name: restore(item, hints.get(name)) for name, item in value.items()}
        return fields if _is_typed_dict(kind) else _instance(kind, fields)
    if issubclass(kind, Mapping) and len(parameters) == 2:
        return {restore(key, parameters[0]): restore(item, parameters[1]) for key, item in value.items()}
    return value


def _is_typed_dict(kind: type) -> bool:
    """`typing.is_typeddict` does not know the one from typing_extensions, which pydantic asks for."""
    return issubclass(kind, dict) and hasattr(kind, "__total__")


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    if hasattr(kind, "__dataclass_fields__") and set(fields) == set(field_names(kind) or ()):
        # The recorded fields have been through __post_init__ once already.
        instance: Any = object.__new__(kind)
        for name, item in fields.items():
            try:
                object.__setattr__(instance, name, item)
            except AttributeError:
                # An ORM's attribute wants a session's state, but reads a stored value without it.
                vars(instance)[name] = item
        return instance
    try:
        return kind(**fields)
    except TypeError as error:
        raise ValueError(str(error)) from None


def _fit(value: Any, option: Any) -> float:
    """How well a member of a union suits a value."""
    kind = get_origin(option) or option
    if not isinstance(kind, type):
        return 0
    names = field_names(kind)
    if names is None or not isinstance(value, dict):
        if issubclass(kind, Enum):
            return 0.5 if any(member.value == value for member in kind) else 0
        return 0.9 if _is_typed_dict(kind) or issubclass(type(value), kind) else 0
    tags = {name: get_args(hint) for name, hint in field_types(kind).items() if get_origin(hint) is Literal}
    if any(value.get(name) not in allowed for name, allowed in tags.items()):
        return 0
    return (len(value.keys() & names) + 1) / (len(value.keys() | names) + 1)
