"""A graph's interrupts, and the `Command(resume=...)` that answers them."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Interrupt
from msgspec import Struct

from relive.capture.patches import patch
from relive.connect.approvals.ledger import approvals
from relive.connect.approvals.pause import Decision
from relive.connect.attached_run import AttachedRun, attached_run
from relive.values.approvals import is_approval
from relive.values.paths import mapped
from relive.values.plain import freeze

asking_call: ContextVar[str | None] = ContextVar("relive_asking_call", default=None)
"""The call whose tool is running, and so is the one that asks if there is an interrupt."""


class _OpenInterrupt(Struct):
    """One interrupt. `HumanInTheLoopMiddleware` asks about one call or a batch; other code for a value."""

    thread: Any
    call_ids: list[str]
    form: str = "value"


def with_decisions(given: Any, config: Any) -> Any:
    """Note what a graph is resumed with. In a replay, the recorded decisions take its place."""
    if not isinstance(given, Command) or given.resume is None:
        return given
    waiting = _waiting(config)
    by_id = isinstance(given.resume, dict) and given.resume.keys() & waiting.keys()
    answers: Any = given.resume if by_id else dict.fromkeys(list(waiting)[-1:], given.resume)
    decided = {}
    for key in answers.keys() & waiting.keys():
        asked = approvals().interrupts.pop(key)
        own = _decisions(asked, answers[key])
        held = [
            approvals().decide(call_id, decision, ends_call=asked.form != "value")
            for call_id, decision in zip(asked.call_ids, own, strict=False)
        ]
        if held != own and len(own) == len(asked.call_ids):
            decided[key] = _answer(asked, held)
    return replace(given, resume={**answers, **decided}) if decided else given


def waiting_calls(config: Any) -> list[str]:
    return [call_id for each in _waiting(config).values() for call_id in each.call_ids]


async def resumed(state: Any, graph: Any, config: Any, options: dict[str, Any]) -> Any:
    """The graph's state, after it has been taken on for as long as the recording has decisions."""
    while decisions := approvals().recorded_decisions(waiting_calls(config)):
        answers = {
            key: _answer(asked, [decisions[call_id] for call_id in asked.call_ids])
            for key, asked in _waiting(config).items()
        }
        state = await graph.ainvoke(Command(resume=answers), config, **options)
    return state


def _waiting(config: Any) -> dict[str, _OpenInterrupt]:
    return {key: each for key, each in approvals().interrupts.items() if each.thread == _thread(config)}


def _thread(config: Any) -> str:
    return str((config or {}).get("configurable", {}).get("thread_id"))


def _decisions(asked: _OpenInterrupt, answer: Any) -> list[Decision]:
    listed = answer.get("decisions") if asked.form == "batch" and isinstance(answer, dict) else None
    return [Decision(is_approval(each), each) for each in (listed if isinstance(listed, list) else [answer])]


def _answer(asked: _OpenInterrupt, decisions: list[Decision]) -> Any:
    if asked.form == "value":
        return decisions[0].approved if decisions[0].answer is None else decisions[0].answer
    answers = [each.answer if isinstance(each.answer, dict) else _for_middleware(each) for each in decisions]
    return {"decisions": answers} if asked.form == "batch" else answers[0]


def _for_middleware(decision: Decision) -> dict[str, str]:
    """An imported rejection has only what the model was told: the reason, in the middleware's words."""
    if decision.approved:
        return {"type": "approve"}
    told = str(decision.answer or "")
    reason = told.partition(" with reason: ")[2] if told.startswith("User rejected the tool call") else told
    return {"type": "reject", "message": reason}


def _asked(run: AttachedRun, interrupt: Interrupt, config: Any) -> _OpenInterrupt:
    thread, ledger = _thread(config), approvals()
    if (call_id := asking_call.get()) is not None:
        return _OpenInterrupt(thread, [call_id])
    match interrupt.value:
        case {
            "type": "tool_approval",
            "tool_call_id": str(call_id),
            "name": str(name),
            "args": dict(arguments),
        }:
            ledger.paused(call_id, name, arguments)
            return _OpenInterrupt(thread, [call_id], "one")
        case {"action_requests": list(actions), "review_configs": _}:
            call_ids: list[str] = []
            for action in actions:
                equal = (
                    each.id
                    for each in run.calls
                    if (each.name, each.input) == (action["name"], action["args"])
                )
                call_ids.append(
                    next(
                        (each for each in equal if each and each not in call_ids),
                        f"{interrupt.id}-{len(call_ids)}",
                    )
                )
                ledger.paused(call_ids[-1], action["name"], action["args"])
            return _OpenInterrupt(thread, call_ids, "batch")
    node = config.get("metadata", {}).get("langgraph_node", "interrupt")
    ledger.paused(interrupt.id, node, {"question": _without_ids(freeze(interrupt.value), run)}, "node")
    return _OpenInterrupt(thread, [interrupt.id])


def _without_ids(question: Any, run: AttachedRun) -> Any:
    """A live model gives its calls new ids in every run."""
    return mapped(question, lambda _, each: None if any(each == call.id for call in run.calls) else each)


def _interrupted(start: Callable[..., None], stop: GraphInterrupt, *args: Any, **named: Any) -> None:
    start(stop, *args, **named)
    if (run := attached_run()) is not None:
        # Outside a node there is no config: the graph is only passing on what a node raised.
        with suppress(RuntimeError, LookupError, TypeError):
            for interrupt in stop.args[0]:
                if interrupt.id not in approvals().interrupts:
                    approvals().interrupts[interrupt.id] = _asked(run, interrupt, get_config())


def watch_interrupts() -> None:
    """Some stream modes never show an interrupt, so it is noted where it is raised."""
    patch(GraphInterrupt, "__init__", _interrupted)
