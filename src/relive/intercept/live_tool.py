"""What is known of a tool as the agent has it today."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from relive.model.recording import ToolInfo
from relive.values.plain import first_opaque, freeze
from relive.values.signatures import return_type, signature_of

# Frameworks pass these themselves; the model never does.
_INJECTED = re.compile(r"\b(RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig)\b")

DECLARED = "__relive_tool__"
"""The attribute of a decorated function that holds its `LiveTool`."""

decorated_tools: "dict[str, dict[str | None, LiveTool]]" = {}
"""By name, then by module, since two modules may each have a tool of one name."""


def declare(tool: "LiveTool") -> None:
    decorated_tools.setdefault(tool.name, {})[tool.module] = tool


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
            if not (index == 0 and parameter.name in ("self", "cls"))
            and not _INJECTED.search(str(parameter.annotation))
        ]

    @cached_property
    def returns(self) -> Any:
        return return_type(self.function) if self.function else None

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments by name. Raises TypeError as the function itself would."""
        given = self._signature.bind(*args, **kwargs).arguments
        named: dict[str, Any] = {}
        for parameter in self._parameters:
            if parameter.name in given:
                spread = parameter.kind is parameter.VAR_KEYWORD
                named.update(given[parameter.name] if spread else {parameter.name: given[parameter.name]})
        return named
