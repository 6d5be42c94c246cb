"""`relive.attach`: picking the adapter for a framework's agent."""

from collections.abc import Iterable
from importlib import import_module
from typing import TypeVar

from relive.intercept.clients import patch_httpx
from relive.model.errors import ReliveError

A = TypeVar("A")

# Classes are told by name, so that no framework is imported for another's sake.
_ADAPTERS = {
    ("agents", "Agent"): "openai_agents",
    ("pydantic_ai", "AbstractAgent"): "pydantic_ai",
    ("langgraph", "Pregel"): "langgraph",
}


class UnknownAgentError(ReliveError, TypeError):
    """`attach` was given something that no adapter takes."""


def attach(agent: A, *, steering: Iterable[str] = ()) -> A:
    """An agent to use in place of an OpenAI Agents SDK, Pydantic AI or LangGraph one, which is not changed.

    Its tools behave like decorated ones, and its model calls are captured. `steering` names tools that only
    direct the run, such as a hand-written hand-off: they are not recorded, and run in a replay too.
    """
    names = frozenset([steering] if isinstance(steering, str) else steering)
    for kind in type(agent).__mro__:
        if adapter := _ADAPTERS.get((kind.__module__.partition(".")[0], kind.__name__)):
            # A node or a guardrail may call a model through a plain client.
            patch_httpx()
            attached: A = import_module(f"relive.adapters.{adapter}.agent").attach(agent, names)
            return attached
    if hasattr(agent, "add_node") and hasattr(agent, "compile"):
        raise UnknownAgentError("relive.attach takes a compiled graph: pass graph.compile()")
    raise UnknownAgentError(
        f"relive.attach takes an OpenAI Agents SDK Agent, a Pydantic AI Agent or a compiled LangGraph graph, "
        f"and got {type(agent).__qualname__}; for any other agent, put @relive.tool on its tools"
    )
