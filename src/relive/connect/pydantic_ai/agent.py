"""Hooking `Agent.iter`, so that every agent's tools and model go through Relive."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.agent import AbstractAgent, WrapperAgent

from relive.capture.patches import patch
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import Attached, AttachedRun, attached_run, attached_steering, starts_a_run
from relive.connect.memory import memory
from relive.connect.pydantic_ai.approvals import note_pauses, resumed, with_decisions
from relive.connect.pydantic_ai.messages import from_chat, with_earlier_parts
from relive.connect.pydantic_ai.model import CaptureModel
from relive.connect.pydantic_ai.tools import InterceptTools
from relive.connect.run_context import record_start, run_contexts
from relive.data.history import Message
from relive.messages.message import ChatMessage


class AttachedAgent(Attached, WrapperAgent[Any, Any]):
    def __init__(self, wrapped: AbstractAgent[Any, Any], steering: frozenset[str]) -> None:
        super().__init__(wrapped)
        self._steering = steering

    def __getattr__(self, name: str) -> Any:
        """The decorators, such as `tool` and `instructions`, are the wrapped agent's."""
        return getattr(object.__getattribute__(self, "wrapped"), name)

    def iter(self, *args: Any, **options: Any) -> Any:
        return _begin(self, super().iter, args, options)

    async def __relive_agent__(self, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay."""
        earlier = memory().own or from_chat([ChatMessage.of(each) for each in history])
        options = {"deps": run_contexts().context(self.deps_type)}
        result = await resumed(await self.run(prompt, message_history=earlier, **options), self, options)
        approvals().give_up()
        if isinstance(result.output, DeferredToolRequests):
            return memory().keep(None)
        memory().keep(result.all_messages())
        return result.output


def attach(agent: AbstractAgent[Any, Any], steering: frozenset[str]) -> AttachedAgent:
    return AttachedAgent(agent, attached_steering(agent, steering))


def _begin(agent: Any, start: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return _run(agent, start, args, options) if starts_a_run(agent) else start(*args, **options)


@asynccontextmanager
async def _run(
    agent: Any, start: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
) -> AsyncIterator[Any]:
    if attached_run() is None and options.get("message_history"):
        options["message_history"] = with_earlier_parts(options["message_history"])
    ended = record_start(options.get("deps"))
    with AttachedRun(agent).entered():
        # A name would be taken from this frame.
        async with start(*args, **options | {"infer_name": False}) as run:
            yield run
    ended()
    if run.result is not None:
        note_pauses(run.result, agent, options)


def _iter(start: Callable[..., Any], agent: Agent[Any, Any], *args: Any, **options: Any) -> Any:
    """Every way to run an agent ends here, also a hand-off from an output function."""
    return _begin(agent, partial(_with_hooks, start, agent), args, options)


def _with_hooks(start: Callable[..., Any], agent: Agent[Any, Any], /, *args: Any, **options: Any) -> Any:
    if attached_run() is not None:
        options["capabilities"] = [InterceptTools(), *(options.get("capabilities") or ()), CaptureModel()]
        if (results := options.get("deferred_tool_results")) is not None:
            options["deferred_tool_results"] = with_decisions(results)
    return start(agent, *args, **options)


patch(Agent, "iter", _iter)
