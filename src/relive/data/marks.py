"""How an adapter or an importer says that a step is a hand-off, an output, a guardrail or a route."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from relive.data.recording import PAUSE_KEY, Observation

MARK_KEY = "relive.decision"
Stage = Literal["input", "output", "tool"]


class Mark(msgspec.Struct, omit_defaults=True):
    """`name` is that of the guardrail or route, or of the call by which a model hands off or answers."""

    kind: Literal["hand-off", "output", "guardrail", "route"]
    name: str
    tripped: bool | None = None
    """None if the guardrail never finished, or if its source does not say."""
    stage: Stage | None = None
    """What it screens. None for a guardrail of the application's own, which no adapter sees."""
    tool: str | None = None

    def stored(self) -> dict[str, Any]:
        return {MARK_KEY: msgspec.to_builtins(self)}


def mark_of(step: Observation) -> Mark | None:
    if MARK_KEY not in step.metadata:
        return None
    try:
        return msgspec.convert(step.metadata[MARK_KEY], Mark)
    except msgspec.ValidationError:
        # A span's metadata is whatever its sender wrote.
        return None


def tripped(steps: Iterable[Observation]) -> set[str]:
    """The names of the guardrails that tripped."""
    return {mark.name for mark in map(mark_of, steps) if mark and mark.tripped}


def stops_input(step: Observation) -> bool:
    """The agent ran beside such a guardrail until it tripped, so how far it got is chance."""
    mark = mark_of(step)
    return mark is not None and mark.stage == "input" and bool(mark.tripped)


def is_node_pause(step: Observation) -> bool:
    pause = step.metadata.get(PAUSE_KEY)
    return isinstance(pause, dict) and pause.get("place") == "node"
