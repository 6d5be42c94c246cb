"""What is known of a tool as the agent has it today."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, get_args, get_origin

from relive.model.recording import ToolInfo
from relive.values.plain import first_opaque, freeze
from relive.values.signatures import resolved, return_type, signature_of

# Frameworks pass these themselves; the model never does.
_INJECTED = re.compile(r"\b(RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig)\b")
_FRAMEWORKS = ("agents", "pydantic_ai", "langchain", "langchain_core", "langgraph", "google.adk", "strands")

DECLARED = "__relive_tool__"
"""The attribute of a decorated function that holds its `LiveTool`."""

decorated_tools: "dict[str, dict[str | None, LiveTool]]" = {}
"""By name, then by module, since two modules may each have a tool of one name."""


def declare(tool: "LiveTool") -> None:
    decorated_tools.setdefault(tool.name, {})[tool.module] = tool


def _is_injected(kind: Any) -> bool:
    """Whether it is a framework's own context class, or a union or subclass of one."""
    origin = get_origin(kind) or kind
    if isinstance(origin, type) and any(map(_is_context_class, origin.__mro__)):
        return True
    return any(map(_is_injected, get_args(kind)))


def _is_context_class(kind: type) -> bool:
    package = next((each for each in _FRAMEWORKS if f"{kind.__module__}.".startswith(f"{each}.")), None)
    # ADK's ToolContext is another name for its Context.
    named = _INJECTED.fullmatch(kind.__name__) or (package == "google.adk" and kind.__name__ == "Context")
    # Applications call a package of their own `agents` too.
    return bool(package and named) and (package != "agents" or "agents.run_context" in sys.modules)


def _is_passed_by_framework(parameter: inspect.Parameter, given: dict[str, Any]) -> bool:
    kind = type(given.get(parameter.name))
    # A RunnableConfig is a plain dict when it runs.
    return _is_injected(kind) or (kind is dict and "RunnableConfig" in str(parameter.annotation))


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
        return signature_of(self.function)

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
    def _undecided(self) -> set[str]:
        """Parameters that may be a context, but whose class is imported only for a type checker."""
        return {each.name for each in self._parameters if _INJECTED.search(str(each.annotation))}

    @cached_property
    def returns(self) -> Any:
        return return_type(self.function) if self.function else None

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments by name. Raises TypeError as the function itself would."""
        given = self._signature.bind(*args, **kwargs).arguments
        named: dict[str, Any] = {}
        for parameter in self._parameters:
            if parameter.name in self._undecided and _is_passed_by_framework(parameter, given):
                continue
            if parameter.name in given:
                spread = parameter.kind is parameter.VAR_KEYWORD
                named.update(given[parameter.name] if spread else {parameter.name: given[parameter.name]})
        return named
