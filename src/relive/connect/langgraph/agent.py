"""Hooking `stream` and `astream`, in which every way to run any graph ends."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from relive.capture.patches import patch
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import (
    Attached,
    AttachedRun,
    astepped,
    attached_run,
    attached_steering,
    starts_a_run,
    stepped,
    with_mixin,
)
from relive.connect.langgraph.approvals import resumed, waiting_calls, watch_interrupts, with_decisions
from relive.connect.langgraph.messages import with_earlier_messages
from relive.connect.langgraph.model import capture_chat_models
from relive.connect.langgraph.routes import watch_routes
from relive.connect.langgraph.tools import intercept_tools
from relive.connect.langgraph.unreached import report_answered_in
from relive.connect.memory import memory
from relive.connect.run_context import record_start, run_contexts
from relive.data.errors import SuiteError
from relive.data.history import Message

_THREAD: RunnableConfig = {"configurable": {"thread_id": "relive"}}


class _GraphMixin(Attached):
    async def __relive_agent__(self: Any, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay. The attempt has a checkpointer of its own, and the graph's is left alone."""
        if "messages" not in self.channels:
            raise SuiteError("the graph's state has no `messages`; pass a function that runs the graph")
        serde = getattr(self.checkpointer, "serde", None)
        saver, earlier = memory().own or (InMemorySaver(serde=serde), history)
        graph = self.copy({"checkpointer": saver})
        messages = with_earlier_messages({"messages": [*earlier, {"role": "user", "content": prompt}]})
        given = run_contexts().graph_input(self.channels, keeps_state=bool(self.checkpointer))
        options = {"context": run_contexts().context(self.context_schema)}
        state = await resumed(
            await graph.ainvoke(given | messages, _THREAD, **options), graph, _THREAD, options
        )
        approvals().give_up()
        if state.get("__interrupt__"):
            return memory().keep(None)
        # A graph with no checkpointer carries only its messages from turn to turn.
        memory().keep((saver, []) if self.checkpointer else (InMemorySaver(), state["messages"]))
        return _reply(state)


def _stream(
    start: Callable[..., Any], graph: Any, input: Any, config: Any = None, **options: Any
) -> Iterator[Any]:
    if not starts_a_run(graph):
        yield from start(graph, input, config, **options)
        return
    ended = _record_start(input, options)
    run, started = AttachedRun(graph), start(graph, _input(graph, input, config), config, **options)
    with closing(stepped(started, run.entered)) as steps:
        for step in steps:
            yield _checked(step, run)
    ended()
    _offer_to_resume(graph, config, options)


async def _astream(
    start: Callable[..., Any], graph: Any, input: Any, config: Any = None, **options: Any
) -> AsyncIterator[Any]:
    if not starts_a_run(graph):
        async with aclosing(start(graph, input, config, **options)) as steps:
            async for step in steps:
                yield step
        return
    ended = _record_start(input, options)
    run, started = AttachedRun(graph), start(graph, _input(graph, input, config), config, **options)
    async with aclosing(astepped(started, run.entered)) as steps:
        async for step in steps:
            yield _checked(step, run)
    ended()
    _offer_to_resume(graph, config, options)


def _record_start(given: Any, options: dict[str, Any]) -> Callable[[], None]:
    return record_start(options.get("context"), None if isinstance(given, Command) else given)


def _input(graph: Any, given: Any, config: Any) -> Any:
    given = with_decisions(given, config)
    return given if graph.checkpointer or attached_run() else with_earlier_messages(given)


def _offer_to_resume(graph: Any, config: Any, options: dict[str, Any]) -> None:
    async def reply() -> Any:
        return _reply(await resumed(None, graph, config, {"context": options.get("context")}))

    if graph.checkpointer:
        approvals().offer(waiting_calls(config), reply)


def _reply(state: Any) -> Any:
    if not isinstance(state, dict) or not state.get("messages"):
        return state
    return state.get("structured_response") or str(state["messages"][-1].text)


def _checked(step: Any, run: AttachedRun) -> Any:
    with run.entered():
        report_answered_in(step)
    return step


def attach(graph: Pregel[Any, Any, Any, Any], steering: frozenset[str]) -> Pregel[Any, Any, Any, Any]:
    return with_mixin(graph.copy(), _GraphMixin, _steering=attached_steering(graph, steering))


patch(Pregel, "stream", _stream)
patch(Pregel, "astream", _astream)
intercept_tools()
capture_chat_models()
watch_interrupts()
watch_routes()
