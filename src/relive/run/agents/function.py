"""Calling the user's agent with what it asks for."""

import inspect
from collections.abc import Callable
from typing import Any

from relive.data.errors import SuiteError
from relive.run.agents.external import ExternalAgent
from relive.values.signatures import signature_of

AnyAgent = Callable[..., Any] | ExternalAgent

_BY_NAME = ("tools", "history", "case", "state")
# These names can also stand for the prompt, or have a default that the agent relies on.
_BY_NAME_IF_SPARE = ("messages", "now")


class Agent:
    """`agent(prompt, tools)`, which may leave `tools` out and may declare more parameters by name."""

    def __init__(self, function: AnyAgent, import_anew: Callable[[], AnyAgent] | None = None) -> None:
        self.import_anew = import_anew
        self.external = function if isinstance(function, ExternalAgent) else None
        if isinstance(function, ExternalAgent):
            self.is_async = self.is_attached = False
            self.wants = {"prompt", "history", "messages"}
            return
        self.is_attached = hasattr(function, "__relive_agent__")
        function = getattr(function, "__relive_agent__", function)
        if not callable(function):
            raise SuiteError(
                f"the agent is a {type(function).__name__}; pass a function agent(prompt, tools)"
            )
        self._function = function
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._positional: list[str] = []
        self._named: dict[str, str] = {}
        unfilled = ["prompt", "tools"]
        parameters = signature_of(function).parameters
        for name, parameter in parameters.items():
            free = [role for role in unfilled if role not in parameters]
            if parameter.kind is parameter.VAR_POSITIONAL:
                self._positional += [] if self._named else free
                continue
            if name in (*_BY_NAME, "prompt"):
                role = name
            elif parameter.kind is parameter.VAR_KEYWORD:
                continue
            elif name in _BY_NAME_IF_SPARE and "prompt" not in free and not _has_own_value(parameter):
                role = name
            elif free and (parameter.default is parameter.empty or free[0] == "prompt"):
                role = free[0]
            elif parameter.default is parameter.empty:
                raise SuiteError(
                    f"the agent's parameter {name!r} cannot be filled; give it a default, "
                    f"or use only prompt, {', '.join(_BY_NAME + _BY_NAME_IF_SPARE)}"
                )
            else:
                continue
            unfilled = [each for each in unfilled if each != role]
            if parameter.kind is parameter.POSITIONAL_ONLY or self._fills_next_position(name, parameters):
                self._positional.append(role)
            else:
                self._named[name] = role
        self.wants = {*self._positional, *self._named.values()}

    def _fills_next_position(self, name: str, parameters: Any) -> bool:
        parameter = parameters[name]
        is_next = list(parameters).index(name) == len(self._positional)
        return is_next and parameter.kind is parameter.POSITIONAL_OR_KEYWORD

    def __call__(self, offered: dict[str, Any]) -> Any:
        named = {name: offered[role] for name, role in self._named.items()}
        return self._function(*[offered[role] for role in self._positional], **named)


def _has_own_value(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and bool(parameter.default)
