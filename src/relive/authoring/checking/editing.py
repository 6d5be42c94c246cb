"""Copies of a recording in which the agent did or said something else."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import structs

from relive.data.recording import Observation
from relive.formats.recording import Recording

StepEdit = Callable[[Observation], list[Observation]]
"""Gives the steps that stand in place of one."""


def with_steps(recording: Recording, edit: StepEdit, turns: Iterable[int] | None = None) -> Recording:
    """In these turns, or in all."""
    traces = list(recording.traces)
    for at in range(len(traces)) if turns is None else turns:
        steps = [new for step in traces[at].observations for new in edit(step)]
        traces[at] = structs.replace(traces[at], observations=steps)
    return structs.replace(recording, traces=traces)


def with_replies(recording: Recording, edit: Callable[[Any], Any], turns: Iterable[int]) -> Recording:
    traces = list(recording.traces)
    for at in turns:
        traces[at] = structs.replace(traces[at], output=edit(traces[at].output))
    return structs.replace(recording, traces=traces)
