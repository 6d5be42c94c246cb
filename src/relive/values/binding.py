"""Naming a call's arguments by a signature that may not be the one that its function really has."""

import inspect
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from relive.values.signatures import signature_of

_ANY = Signature([Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)])
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_DATA = (str, int, float, bool, type(None), list, tuple, dict)


def published_signature(function: Callable[..., Any]) -> Signature:
    """Many builtins have none."""
    try:
        return signature_of(function)
    except (ValueError, TypeError):
        return _ANY


def has_true_signature(function: Callable[..., Any]) -> bool:
    """Whether a call that does not fit the published signature is sure to raise."""
    function = getattr(function, "__func__", function)
    return inspect.isfunction(function) and not vars(function).keys() & {"__wrapped__", "__signature__"}


def as_called(signature: Signature, args: tuple[Any, ...]) -> Signature:
    """Frameworks publish a `self` that they never pass. A real one is no plain data."""
    parameters = list(signature.parameters.values())
    if parameters and parameters[0].name == "self" and (not args or type(args[0]) in _DATA):
        return signature.replace(parameters=parameters[1:])
    return signature


def loosely_bound(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """For a call that does not fit, as when a wrapper takes or supplies some parameters."""
    free = [
        each for each in signature.parameters.values() if each.kind in _POSITIONAL and each.name not in kwargs
    ]
    if args and free and free[0].name in ("self", "cls") and type(args[0]) not in _DATA:
        free, args = free[1:], args[1:]
    supplied = max(sum(each.default is each.empty for each in free) - len(args), 0)

    def fitting(parameters: list[Parameter]) -> int:
        pairs = zip(parameters, map(type, args), strict=False)
        return sum(each.annotation in (kind, kind.__name__) for each, kind in pairs)

    # A wrapper supplies the first ones, unless the annotations speak for the last.
    free = max(free[supplied:], free, key=fitting)
    named = {each.name: value for each, value in zip(free, args, strict=False)}
    if rest := args[len(free) :]:
        named["*args" if "args" in named.keys() | kwargs.keys() else "args"] = rest
    return named | kwargs
