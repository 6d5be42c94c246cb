"""Attaching an agent, and every agent that it starts."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.agent import AbstractAgent, WrapperAgent

from relive.capture.patches import patch
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import AttachedRun, attached_run, watched
from relive.connect.memory import memory
from relive.connect.pydantic_ai.approvals import note_pauses, resumed, with_decisions
from relive.connect.pydantic_ai.messages import from_chat, with_earlier_parts
from relive.connect.pydantic_ai.model import CaptureModel
from relive.connect.pydantic_ai.tools import InterceptTools
from relive.data.history import Message
from relive.messages.message import ChatMessage


class AttachedAgent(WrapperAgent[Any, Any]):
    def __init__(self, wrapped: AbstractAgent[Any, Any], steering: frozenset[str]) -> None:
        super().__init__(wrapped)
        self._steering = steering

    def __getattr__(self, name: str) -> Any:
        """The decorators, such as `tool` and `instructions`, are the wrapped agent's."""
        return getattr(object.__getattribute__(self, "wrapped"), name)

    @asynccontextmanager
    async def iter(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        if attached_run() is None and options.get("message_history"):
            options["message_history"] = with_earlier_parts(options["message_history"])
        with AttachedRun(self._steering).entered() if watched() else nullcontext():
            async with super().iter(*args, **options) as run:
                yield run
        if watched() and run.result is not None:
            note_pauses(run.result, self, options)

    async def __relive_agent__(self, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay."""
        earlier = memory().own or from_chat([ChatMessage.of(each) for each in history])
        result = await resumed(await self.run(prompt, message_history=earlier), self, {})
        approvals().give_up()
        if isinstance(result.output, DeferredToolRequests):
            return memory().keep(None)
        memory().keep(result.all_messages())
        return result.output


def attach(agent: AbstractAgent[Any, Any], steering: frozenset[str]) -> AttachedAgent:
    return AttachedAgent(agent, steering)


def _iter(start: Callable[..., Any], agent: Agent[Any, Any], *args: Any, **options: Any) -> Any:
    """Every way to run an agent ends here, also a hand-off from an output function."""
    if attached_run() is not None:
        options["capabilities"] = [InterceptTools(), *(options.get("capabilities") or ()), CaptureModel()]
        if (results := options.get("deferred_tool_results")) is not None:
            options["deferred_tool_results"] = with_decisions(results)
    return start(agent, *args, **options)


patch(Agent, "iter", _iter)
