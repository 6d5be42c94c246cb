"""Reading signatures whose annotations may name types that exist only for a type checker."""

import inspect
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    """An annotation of `function` with classes in place of their names, or as it is if one is unknown."""
    inner = inspect.unwrap(function)
    try:
        # A class that is local to a function can be found only through a closure that uses it.
        known = inspect.getclosurevars(inner).nonlocals if inspect.isfunction(inner) else None
        holder = SimpleNamespace(__annotations__={"return": annotation})
        return get_type_hints(holder, getattr(inner, "__globals__", {}), known)["return"]
    except (NameError, AttributeError, TypeError, ValueError, SyntaxError):
        return annotation


def field_types(kind: type) -> dict[str, Any]:
    try:
        return get_type_hints(kind)
    except (NameError, TypeError):
        return dict(vars(kind).get("__annotations__", {}))
