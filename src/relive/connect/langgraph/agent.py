"""Attaching a compiled graph."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, nullcontext
from typing import Any, ClassVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import (
    AttachedRun,
    Block,
    astepped,
    attached_run,
    stepped,
    watched,
    with_mixin,
)
from relive.connect.langgraph.approvals import resumed, waiting_calls, watch_interrupts, with_decisions
from relive.connect.langgraph.messages import with_earlier_messages
from relive.connect.langgraph.model import capture_chat_models
from relive.connect.langgraph.tools import intercept_tools
from relive.connect.langgraph.unreached import report_answered_in
from relive.connect.memory import memory
from relive.data.errors import SuiteError
from relive.data.history import Message

_THREAD: RunnableConfig = {"configurable": {"thread_id": "relive"}}


class _GraphMixin:
    """Mixed into the graph's own class. Every way to run a graph ends in `stream` or `astream`."""

    _steering: ClassVar[frozenset[str]]
    checkpointer: Any

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        inside = self._inside()
        started = super().stream(self._input(input, config), config, **options)  # type: ignore[misc]
        with closing(stepped(started, inside)) as steps:
            for step in steps:
                yield _checked(step, inside)
        self._offer_to_resume(config, options)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        inside = self._inside()
        started = super().astream(self._input(input, config), config, **options)  # type: ignore[misc]
        async with aclosing(astepped(started, inside)) as steps:
            async for step in steps:
                yield _checked(step, inside)
        self._offer_to_resume(config, options)

    async def __relive_agent__(self: Any, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay. The attempt has a checkpointer of its own, and the graph's is left alone."""
        if "messages" not in self.channels:
            raise SuiteError("the graph's state has no `messages`; pass a function that runs the graph")
        serde = getattr(self.checkpointer, "serde", None)
        saver, earlier = memory().own or (InMemorySaver(serde=serde), history)
        graph = self.copy({"checkpointer": saver})
        messages = with_earlier_messages({"messages": [*earlier, {"role": "user", "content": prompt}]})
        state = await resumed(await graph.ainvoke(messages, _THREAD), graph, _THREAD, {})
        approvals().give_up()
        if state.get("__interrupt__"):
            return memory().keep(None)
        # A graph with no checkpointer carries only its messages from turn to turn.
        memory().keep((saver, []) if self.checkpointer else (InMemorySaver(), state["messages"]))
        return _reply(state)

    def _input(self, given: Any, config: Any) -> Any:
        given = with_decisions(given, config)
        return given if self.checkpointer or attached_run() else with_earlier_messages(given)

    def _offer_to_resume(self, config: Any, options: dict[str, Any]) -> None:
        async def reply() -> Any:
            return _reply(await resumed(None, self, config, {"context": options.get("context")}))

        if self.checkpointer:
            approvals().offer(waiting_calls(config), reply)

    def _inside(self) -> Block:
        return AttachedRun(self._steering).entered if watched() else nullcontext


def _reply(state: Any) -> Any:
    if not isinstance(state, dict) or not state.get("messages"):
        return state
    return state.get("structured_response") or str(state["messages"][-1].text)


def _checked(step: Any, inside: Block) -> Any:
    with inside():
        report_answered_in(step)
    return step


def attach(graph: Pregel[Any, Any, Any, Any], steering: frozenset[str]) -> Pregel[Any, Any, Any, Any]:
    return with_mixin(graph.copy(), _GraphMixin, _steering=steering | getattr(graph, "_steering", steering))


intercept_tools()
capture_chat_models()
watch_interrupts()
