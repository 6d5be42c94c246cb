"""Attaching an agent, and every agent that it hands off to or starts."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar
from weakref import WeakValueDictionary, ref

from agents import (
    Agent,
    Handoff,
    Model,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResultStreaming,
    RunState,
    Tool,
)

from relive.capture.patches import patch
from relive.connect.approvals.ledger import approvals
from relive.connect.attached_run import (
    AttachedRun,
    attached_run,
    warn_unintercepted,
    watched,
    with_mixin,
)
from relive.connect.memory import memory
from relive.connect.openai_agents.approvals import note_decisions, note_pauses, resumed
from relive.connect.openai_agents.messages import with_earlier_items
from relive.connect.openai_agents.model import CapturingProvider, capturing
from relive.connect.openai_agents.tools import intercepted, out_of_reach
from relive.data.history import Message

_HISTORY_KEEPERS = ("session", "previous_response_id", "conversation_id")


class _Family:
    """The copies that one `attach` leads to. Each agent is copied once, so cycles of hand-offs close."""

    def __init__(self, steering: frozenset[str]) -> None:
        self.steering = steering
        self._copies: WeakValueDictionary[int, Agent[Any]] = WeakValueDictionary()

    def agent(self, agent: Agent[Any]) -> Agent[Any]:
        if isinstance(agent, _AgentMixin):
            return agent
        if (twin := self._copies.get(id(agent))) is None:
            twin = self._copies[id(agent)] = self.copy(agent)
        return twin

    def copy(self, agent: Agent[Any]) -> Agent[Any]:
        # The class keeps the original alive, so that its id is not given to another agent.
        twin = with_mixin(agent, _AgentMixin, _family=self, _original=agent)
        twin.tools, twin.handoffs = list(agent.tools), agent.handoffs
        return twin

    def handoff(self, target: Any) -> Any:
        if isinstance(target, Agent):
            return self.agent(target)
        if not isinstance(target, Handoff) or hasattr(target, "_attached_target"):
            return target

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.agent(await target.on_invoke_handoff(context, arguments))

        twin = copy(target)
        twin.on_invoke_handoff = invoke
        # A saved run finds its agents again through this weak reference.
        known = target._agent_ref and target._agent_ref()
        attached = vars(twin)["_attached_target"] = self.agent(known) if isinstance(known, Agent) else None
        twin._agent_ref = ref(attached) if attached else None
        return twin


class _AgentMixin:
    """Mixed into the agent's own class, so that `clone` and later assignments stay attached."""

    _family: ClassVar[_Family]

    @property
    def model(self) -> Any:
        model = vars(self)["model"]
        return capturing(model) if isinstance(model, Model) and watched() else model

    @model.setter
    def model(self, model: Any) -> None:
        vars(self)["model"] = model

    @property
    def handoffs(self) -> list[Any]:
        targets: list[Any] = vars(self)["handoffs"]
        if watched():
            targets[:] = [self._family.handoff(target) for target in targets]
        return targets

    @handoffs.setter
    def handoffs(self, targets: list[Any]) -> None:
        vars(self)["handoffs"] = copy(targets)

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools: list[Tool] = await super().get_all_tools(run_context)  # type: ignore[misc]
        return intercepted(tools) if watched() else tools

    async def __relive_agent__(self, prompt: Any, history: list[Message]) -> Any:
        """One turn of a replay. After a hand-off, the next turn goes to the agent that took over."""
        last = memory().own
        earlier: list[Any] = last.to_input_list() if last else history
        agent = last.last_agent if last else self
        result = await Runner.run(agent, [*earlier, {"role": "user", "content": prompt}])  # type: ignore[arg-type]
        result = await resumed(result, agent, {})
        approvals().give_up()
        memory().keep(None if result.interruptions else result)
        return result.final_output


def attach(agent: Agent[Any], steering: frozenset[str]) -> Agent[Any]:
    for tool in agent.tools:
        if out_of_reach(tool) and tool.name not in steering:
            warn_unintercepted(tool.name)
    family = _Family(steering | agent._family.steering if isinstance(agent, _AgentMixin) else steering)
    return family.copy(agent) if isinstance(agent, _AgentMixin) else family.agent(agent)


def _prepared(agent: Agent[Any], options: dict[str, Any]) -> tuple[Agent[Any], AttachedRun]:
    """A model that is given by name, or for one run, is known only to the run's configuration."""
    given = options.get("run_config") or {}
    config = RunConfig(**given) if isinstance(given, dict) else given
    model = capturing(config.model) if isinstance(config.model, Model) else config.model
    provider = CapturingProvider(config.model_provider)
    options["run_config"] = replace(config, model=model, model_provider=provider)
    family = agent._family if isinstance(agent, _AgentMixin) else _Family(frozenset())
    return family.agent(agent), AttachedRun(family.steering)


def _concerns_relive(agent: Any) -> bool:
    return watched() and (isinstance(agent, _AgentMixin) or attached_run() is not None)


def _input(given: Any, options: dict[str, Any]) -> Any:
    if isinstance(given, RunState):
        note_decisions(given)
    is_own = attached_run() is not None or any(map(options.get, _HISTORY_KEEPERS))
    return given if is_own else with_earlier_items(given)


def _start(
    start: Callable[..., Any], runner: Any, starting_agent: Any, input: Any, *args: Any, **options: Any
) -> Any:
    if not _concerns_relive(starting_agent):
        return start(runner, starting_agent, input, *args, **options)
    note = partial(note_pauses, agent=starting_agent, options=dict(options))
    agent, run = _prepared(starting_agent, options)
    input = _input(input, options)
    with run.entered():
        result = start(runner, agent, input, *args, **options)
    if isinstance(result, RunResultStreaming) and result.run_loop_task:
        result.run_loop_task.add_done_callback(lambda _: note(result))
    else:
        note(result)
    return result


async def _run(
    start: Callable[..., Any], runner: Any, starting_agent: Any, input: Any, **options: Any
) -> Any:
    if not _concerns_relive(starting_agent):
        return await start(runner, starting_agent, input, **options)
    note = partial(note_pauses, agent=starting_agent, options=dict(options))
    agent, run = _prepared(starting_agent, options)
    input = _input(input, options)
    with run.entered():
        result = await start(runner, agent, input, **options)
    note(result)
    return result


patch(Runner, "run", _run)
patch(Runner, "run_sync", _start)
patch(Runner, "run_streamed", _start)
