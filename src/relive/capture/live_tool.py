"""What is known of a tool as the agent has it today."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, ForwardRef, get_args, get_origin

from relive.data.recording import ToolInfo
from relive.values.binding import as_called, has_true_signature, loosely_bound, published_signature
from relive.values.plain import first_opaque, freeze
from relive.values.signatures import resolved

# Frameworks pass these themselves; the model never does.
_INJECTED = re.compile(r"\b(RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig)\b")
FRAMEWORKS = ("agents", "pydantic_ai", "langchain", "langchain_core", "langgraph", "google.adk", "strands")

DECLARED = "__relive_tool__"
"""The attribute of a decorated function that holds its `LiveTool`."""

decorated_tools: "dict[str, dict[str | None, LiveTool]]" = {}
"""By name, then by module, since two modules may each have a tool of one name."""
named_tools: "dict[str, LiveTool]" = {}
"""Real tools that the user named to fetch from. Unlike a decorated one, none has a stub in front of it."""


def _is_injected(kind: Any) -> bool:
    """Whether it is a framework's own context class, or a union or subclass of one."""
    origin = get_origin(kind) or kind
    if isinstance(origin, type) and any(map(_is_context_class, origin.__mro__)):
        return True
    return any(map(_is_injected, get_args(kind)))


def _is_context_class(kind: type) -> bool:
    package = next((each for each in FRAMEWORKS if f"{kind.__module__}.".startswith(f"{each}.")), None)
    # ADK's ToolContext is another name for its Context.
    named = _INJECTED.fullmatch(kind.__name__) or (package == "google.adk" and kind.__name__ == "Context")
    # Applications call a package of their own `agents` too.
    return bool(package and named) and (package != "agents" or "agents.run_context" in sys.modules)


def _is_passed_by_framework(annotation: Any, value: Any) -> bool:
    # A RunnableConfig is a plain dict when it runs.
    return _is_injected(type(value)) or (type(value) is dict and _only_names_config(annotation))


def _only_names_config(annotation: Any) -> bool:
    """A class of that name which could be found, and is not LangChain's, is the user's own."""
    if isinstance(annotation, str | ForwardRef):
        return "RunnableConfig" in str(annotation)
    return any(map(_only_names_config, get_args(annotation)))


def schema_defaults(schema: dict[str, Any] | None) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict):
        return {}
    return {
        name: rules["default"]
        for name, rules in properties.items()
        if isinstance(rules, dict) and "default" in rules
    }


class LiveTool:
    """`function` supplies the return annotation; `info.parameters` supplies the defaults."""

    def __init__(self, name: str, info: ToolInfo, function: Callable[..., Any] | None = None) -> None:
        self.name = name
        self.info = info
        self.function = function
        self.module: str | None = getattr(function, "__module__", None)
        self.defaults = schema_defaults(info.parameters)

    @classmethod
    def of_function(cls, function: Callable[..., Any], name: str, writes: bool | None) -> "LiveTool":
        tool = cls(name, ToolInfo(writes, function=getattr(function, "__qualname__", None)), function)
        for parameter in tool._parameters:
            if parameter.default is not parameter.empty:
                default = freeze(parameter.default)
                if not first_opaque(default):
                    tool.defaults[parameter.name] = default
        if tool.defaults:
            properties = {name: {"default": default} for name, default in tool.defaults.items()}
            tool.info.parameters = {"type": "object", "properties": properties}
        return tool

    @cached_property
    def _signature(self) -> inspect.Signature:
        assert self.function is not None
        return published_signature(self.function)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return [
            parameter
            for index, parameter in enumerate(self._signature.parameters.values())
            if not (index == 0 and parameter.name in ("self", "cls")) and not self._is_context(parameter)
        ]

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        assert self.function is not None
        named = _INJECTED.search(str(parameter.annotation))
        return bool(named) and _is_injected(resolved(parameter.annotation, self.function))

    @cached_property
    def _undecided(self) -> dict[str, Any]:
        """The annotations that may name a context, whose class is imported only for a type checker."""
        assert self.function is not None
        # ADK finds its context by the parameter's name.
        named = [
            each
            for each in self._parameters
            if _INJECTED.search(str(each.annotation)) or each.name == "tool_context"
        ]
        return {each.name: resolved(each.annotation, self.function) for each in named}

    @cached_property
    def returns(self) -> Any:
        if self.function is None or self._signature.return_annotation is inspect.Signature.empty:
            return None
        # Resolved alone, since a parameter's type that is not imported must not hide it.
        return resolved(self._signature.return_annotation, self.function)

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments by name. Raises TypeError if they do not fit the published signature."""
        given = self._signature_for(args).bind(*args, **kwargs).arguments
        named: dict[str, Any] = {}
        for parameter in self._parameters:
            doubtful = self._undecided.get(parameter.name)
            if doubtful and _is_passed_by_framework(doubtful, given.get(parameter.name)):
                continue
            if parameter.name in given:
                spread = parameter.kind is parameter.VAR_KEYWORD
                named.update(given[parameter.name] if spread else {parameter.name: given[parameter.name]})
        return named

    def context(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """What a call is given that holds its context: a framework's object, and a method's `self`."""
        if not self._takes_context:
            return self.owner
        given = [each for each in (*args, *kwargs.values()) if _is_injected(type(each))]
        is_method = (
            [*self._signature_for(args).parameters][:1] == ["self"]
            and args
            and not _is_injected(type(args[0]))
        )
        return (*given, *(args[:1] if is_method else self.owner))

    @cached_property
    def owner(self) -> tuple[Any, ...]:
        """The `self` of a bound method."""
        method: Any = inspect.unwrap(self.function, stop=inspect.ismethod) if self.function else None
        return (
            (method.__self__,)
            if inspect.ismethod(method) and not issubclass(type(method.__self__), type)
            else ()
        )

    @cached_property
    def _takes_context(self) -> bool:
        return len(self._parameters) < len(self._signature.parameters) or bool(self._undecided)

    def loose_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Those of a call that does not fit, less its object and its framework's context."""
        args = tuple(each for each in args if not _is_injected(type(each)))
        given = loosely_bound(self._signature_for(args), args, kwargs)
        return {name: value for name, value in given.items() if not _is_injected(type(value))}

    def _signature_for(self, args: tuple[Any, ...]) -> inspect.Signature:
        return self._signature if self._is_true else as_called(self._signature, args)

    @cached_property
    def _is_true(self) -> bool:
        return self.function is not None and has_true_signature(self.function)
