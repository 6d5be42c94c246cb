"""Hooking the SDK's runner, so that every agent's tools and model go through Relive."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from agents import Agent, Model, RunConfig, RunContextWrapper, Runner, RunResultStreaming, RunState, Tool

from relive.capture.patches import patch, patch_by_name
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import (
    Attached,
    AttachedRun,
    attached_run,
    attached_steering,
    is_intercepted,
    remember,
    steering_of,
    warn_unintercepted,
    with_mixin,
)
from relive.connect.memory import memory
from relive.connect.openai_agents.approvals import note_decisions, note_pauses, resumed
from relive.connect.openai_agents.guardrails import watch_guardrails
from relive.connect.openai_agents.messages import with_earlier_items
from relive.connect.openai_agents.model import CapturingProvider, capturing
from relive.connect.openai_agents.tools import intercepted, out_of_reach
from relive.connect.run_context import record_start, run_contexts
from relive.data.history import Message

_HISTORY_KEEPERS = ("session", "previous_response_id", "conversation_id")


class _AgentMixin(Attached):
    async def __relive_agent__(self, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay. After a hand-off, the next turn goes to the agent that took over."""
        last = memory().own
        earlier: list[Any] = last.to_input_list() if last else history
        agent = last.last_agent if last else self
        declared = next(iter(get_args(vars(self).get("__orig_class__"))), None)
        context = run_contexts().context(declared)
        result = await Runner.run(agent, [*earlier, {"role": "user", "content": prompt}], context=context)  # type: ignore[arg-type]
        result = await resumed(result, agent, {})
        approvals().give_up()
        memory().keep(None if result.interruptions else result)
        return result.final_output


def attach(agent: Agent[Any], steering: frozenset[str]) -> Agent[Any]:
    for tool in agent.tools:
        if out_of_reach(tool) and tool.name not in steering:
            warn_unintercepted(tool.name)
    twin = with_mixin(agent, _AgentMixin, _steering=attached_steering(agent, steering))
    twin.tools, twin.handoffs = list(agent.tools), list(agent.handoffs)
    return twin


async def _get_tools(get: Callable[..., Any], agent: Agent[Any], *args: Any, **options: Any) -> list[Tool]:
    tools: list[Tool] = await get(agent, *args, **options)
    return intercepted(tools) if is_intercepted(agent) else tools


def _hook_subclasses(kind: type[Agent[Any]]) -> None:
    """A subclass may add tools of its own, and may be defined at any time."""
    for subclass in kind.__subclasses__():
        if subclass.get_all_tools is not kind.get_all_tools:
            patch(subclass, "get_all_tools", _get_tools)
        _hook_subclasses(subclass)


def _get_model(get: Callable[..., Model], agent: Agent[Any], *args: Any, **options: Any) -> Model:
    model = get(agent, *args, **options)
    return capturing(model) if is_intercepted(agent) else model


def _input(given: Any, options: dict[str, Any]) -> Any:
    if isinstance(given, RunState):
        note_decisions(given)
    is_own = attached_run() is not None or any(map(options.get, _HISTORY_KEEPERS))
    return given if is_own else with_earlier_items(given)


class _Run(AttachedRun):
    """It changes the `options` that the run is started with."""

    def __init__(self, agent: Agent[Any], options: dict[str, Any]) -> None:
        super().__init__(agent)
        context = options.get("context")
        self._ended = record_start(context.context if isinstance(context, RunContextWrapper) else context)
        _hook_subclasses(Agent)
        self._note_pauses = partial(note_pauses, agent=agent, options=dict(options))
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        options["run_config"] = replace(config, model_provider=CapturingProvider(config.model_provider))

    def end(self, result: Any) -> None:
        self._ended()
        self._note_pauses(result)
        # The application may start its next turn there.
        if self.steering:
            remember(result.last_agent, self.steering | steering_of(result.last_agent))


def _start(
    start: Callable[..., Any], runner: Any, starting_agent: Any, input: Any, *args: Any, **options: Any
) -> Any:
    if not is_intercepted(starting_agent):
        return start(runner, starting_agent, input, *args, **options)
    run, input = _Run(starting_agent, options), _input(input, options)
    with run.entered():
        result = start(runner, starting_agent, input, *args, **options)
    if isinstance(result, RunResultStreaming) and result.run_loop_task:
        result.run_loop_task.add_done_callback(lambda _: run.end(result))
    else:
        run.end(result)
    return result


async def _run(
    start: Callable[..., Any], runner: Any, starting_agent: Any, input: Any, **options: Any
) -> Any:
    if not is_intercepted(starting_agent):
        return await start(runner, starting_agent, input, **options)
    run, input = _Run(starting_agent, options), _input(input, options)
    with run.entered():
        result = await start(runner, starting_agent, input, **options)
    run.end(result)
    return result


patch(Agent, "get_all_tools", _get_tools)
_hook_subclasses(Agent)
watch_guardrails()
# No public hook sees the model that an agent holds itself.
patch_by_name("agents.run_internal.run_loop:get_model", _get_model)
patch(Runner, "run", _run)
patch(Runner, "run_sync", _start)
patch(Runner, "run_streamed", _start)
