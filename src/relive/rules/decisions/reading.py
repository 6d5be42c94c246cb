"""The decisions of a session. A recording and a replay are read alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from relive.data.marks import mark_of, stops_input
from relive.data.recording import (
    APPROVAL_KEY,
    GENERATION,
    KIND_KEY,
    PAUSE_KEY,
    TOOL,
    Observation,
    RecordingData,
    Turn,
)
from relive.messages.asked.roles import is_output_tool, unstubbed_calls
from relive.messages.message import calls_in
from relive.rules.decisions.decision import Decision, Route
from relive.rules.decisions.outputs import outputs_in, stated_in
from relive.values.decoding import table
from relive.values.keys import value_key

Roles = Mapping[str, str]
"""The calls that only direct a run, by name: each is a "hand-off" or an "output"."""


def roles_in(recording: RecordingData, replayed: Iterable[Turn] = (), steering: Iterable[str] = ()) -> Roles:
    """What either session shows of a call holds for both, since only one of them may have had an adapter."""
    found = [(name, "hand-off") for name in steering]
    for each in unstubbed_calls(recording):
        if each.role == "final answer" or is_output_tool(
            each.asked.name, each.asked.asker.observation.request
        ):
            found.append((each.asked.name, "output"))
        elif each.role == "hand-off":
            found.append((each.asked.name, "hand-off"))
    marks = (mark_of(step) for turn in (*recording.traces, *replayed) for step in turn.observations)
    found += [(mark.name, mark.kind) for mark in marks if mark and mark.kind in ("hand-off", "output")]
    # `steering` is for outputs too.
    return dict(sorted(found, key=lambda each: each[1] == "output"))


def recorded_decisions(recording: RecordingData, labels: Sequence[str] = ()) -> list[Decision]:
    """Those that a case of this recording owes."""
    return [each for each in decisions_in(recording.traces, roles_in(recording), 0, labels) if each.is_owed]


def decisions_in(turns: Sequence[Turn], roles: Roles, first: int, labels: Sequence[str]) -> list[Decision]:
    """`first` is the number of the first of these turns, and `labels` are those of `decision_fields`."""
    outputs, hand_offs = ({name for name in roles if roles[name] == kind} for kind in ("output", "hand-off"))
    found: list[Decision] = []
    for number, turn in enumerate(turns, first):
        steps = replayed_steps(turn)
        guardrails = [*_guardrails(steps, number)]
        if any(map(stops_input, steps)):
            steps = []
        found += guardrails
        found += outputs_in(turn, number, steps, outputs)
        found += stated_in(turn, number, labels)
        alike = groupby(_hand_offs(steps, number, hand_offs), lambda each: (each.name, value_key(each.value)))
        found += [next(each) for _, each in alike]
        found += _pauses(steps, number)
        found += _routes(steps, number)
    return found


def replayed_steps(turn: Turn) -> list[Observation]:
    """Without what happened inside a tool, which a replay does not run. Its guardrails do run."""
    steps: list[Observation] = []
    tools: set[str | None] = set()
    inside: set[str | None] = set()
    for step in turn.observations:
        if step.parent_id in inside or (step.parent_id in tools and step.type != "GUARDRAIL"):
            inside.add(step.id)
            continue
        steps.append(step)
        if step.type == TOOL or PAUSE_KEY in step.metadata:
            tools.add(step.id)
    return steps


def _guardrails(steps: list[Observation], turn: int) -> Iterator[Decision]:
    for step in steps:
        if (mark := mark_of(step)) and mark.kind == "guardrail":
            yield Decision("guardrail", mark.name, mark, turn, step)


def _hand_offs(steps: list[Observation], turn: int, names: set[str]) -> Iterator[Decision]:
    """A model's request for one comes before any other trace of it. Those of one reply have no order."""
    asked = {
        step.id: sorted(calls_in(step.output), key=lambda call: call.qualified_name)
        for step in steps
        if names and step.type == GENERATION
    }
    seen = {call.qualified_name for calls in asked.values() for call in calls}
    for step in steps:
        if step.type == GENERATION:
            for call in (each for each in asked.get(step.id, ()) if each.qualified_name in names):
                yield Decision("hand-off", call.qualified_name, call.input, turn, step)
        elif (name := mark.name if (mark := mark_of(step)) else step.name) in names:
            if name not in seen and (mark or step.type == TOOL):
                yield Decision("hand-off", name, step.input if name == step.name else None, turn, step)
        elif step.type == TOOL and (nodes := _next_nodes(step.output)):
            yield Decision("hand-off", step.name, {"goto": nodes}, turn, step)


def _next_nodes(answer: Any) -> list[Any]:
    """Where a LangGraph tool's `Command` sends the graph."""
    commands = (each for each in _listed(answer) if type(each) is dict and each.get(KIND_KEY) == "Command")
    targets = (target for each in commands for target in _listed(each.get("goto", [])))
    return [each.get("node") if type(each) is dict else each for each in targets]


def _routes(steps: list[Observation], turn: int) -> Iterator[Decision]:
    for step in steps:
        if (mark := mark_of(step)) and mark.kind == "route":
            to, calls = (map(str, _listed(table(step.input).get(key, []))) for key in ("to", "calls"))
            route = Route(", ".join(each for each in to if each != "__end__"), ", ".join(calls))
            yield Decision("route", mark.name, route, turn, step)


def _listed(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _pauses(steps: list[Observation], turn: int) -> Iterator[Decision]:
    """A trace has only the person's word on the call. So has a chat log, whose host may be what asked."""
    for step in steps:
        if PAUSE_KEY in step.metadata:
            yield Decision("pause", step.name, None, turn, step)
        elif APPROVAL_KEY in step.metadata and any(each.start_time for each in steps):
            yield Decision("pause", step.name, None, turn, step, is_imported=True)
