"""`relive.attach`: picking the adapter for a framework's agent."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from typing import Any, ClassVar, NoReturn, TypeVar

from msgspec import Struct

from relive.connect.attached_run import running_replay, with_mixin
from relive.data.errors import ReliveError
from relive.data.findings import Finding

A = TypeVar("A")

ENTRY_POINTS = "relive.adapters"


class _Adapter(Struct):
    module: str
    oldest: dict[str, str]
    """The oldest version that it works with, of each distribution that it hooks into."""


# Classes are told by name, so that no framework is imported for another's sake.
_ADAPTERS = {
    "agents.Agent": _Adapter("openai_agents", {"openai-agents": "0.28"}),
    "pydantic_ai.AbstractAgent": _Adapter("pydantic_ai", {"pydantic-ai-slim": "2.80"}),
    "langgraph.Pregel": _Adapter("langgraph", {"langgraph": "1.3"}),
}


class UnknownAgentError(ReliveError, TypeError):
    """`attach` was given something that no adapter takes."""


def attach(agent: A, *, steering: Iterable[str] = ()) -> A:
    """An agent to use in place of an OpenAI Agents SDK, Pydantic AI or LangGraph one, which is not changed.

    From now on, in a recording or a replay, the tools of all that framework's agents behave like decorated
    ones, and their model calls are captured. `steering` names tools that only direct the run, such as a
    hand-written hand-off: they are not recorded, and run in a replay too.
    """
    names = frozenset([steering] if isinstance(steering, str) else steering)
    for kind in type(agent).__mro__:
        name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        if name in _ADAPTERS:
            if problem := _too_old(name):
                return _unattached(agent, problem)
            attach_to = import_module(f"relive.connect.{_ADAPTERS[name].module}.agent").attach
        elif name in _from_other_packages():
            attach_to = _from_other_packages()[name].load()
        else:
            continue
        attached: A = attach_to(agent, names)
        return attached
    if hasattr(agent, "add_node") and hasattr(agent, "compile"):
        raise UnknownAgentError("relive.attach takes a compiled graph: pass graph.compile()")
    raise UnknownAgentError(
        f"relive.attach takes an OpenAI Agents SDK Agent, a Pydantic AI Agent or a compiled LangGraph graph, "
        f"and got {type(agent).__qualname__}; for any other agent, put @relive.tool on its tools"
    )


@cache
def _from_other_packages() -> dict[str, metadata.EntryPoint]:
    return {each.name: each for each in metadata.entry_points(group=ENTRY_POINTS)}


@cache
def _too_old(kind: str) -> str | None:
    for distribution, oldest in _ADAPTERS[kind].oldest.items():
        with suppress(metadata.PackageNotFoundError):
            if _numbers(installed := metadata.version(distribution)) < _numbers(oldest):
                return (
                    f"relive.attach needs {distribution} {oldest} or later and found {installed}, so this "
                    f"agent is not recorded and cannot be replayed; run: pip install -U {distribution}"
                )
    return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _unattached(agent: A, problem: str) -> A:
    warnings.warn(problem, stacklevel=3)
    return with_mixin(agent, _NeverReplayed, _problem=problem)


class _NeverReplayed:
    """The agent as it is, except that a replay cannot use it: its tools would run for real."""

    _problem: ClassVar[str]

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and running_replay() is not None:
            self.__relive_agent__()
        return super().__getattribute__(name)

    def __relive_agent__(self) -> NoReturn:
        if (replay := running_replay()) is not None:
            replay.note(Finding("drift", "unsupported_framework", self._problem, cause=self._problem))
        raise ReliveError(self._problem)
