"""A pause, and how a recording holds it.

A pause is an EVENT observation with `PAUSE_KEY` in its metadata. The call that it leads to is the only TOOL
observation, and has `APPROVAL_KEY`. An imported session has only the latter.
"""

from typing import Any, Literal

from msgspec import Struct, convert

from relive.data.recording import APPROVAL_KEY, APPROVED, PAUSE_KEY, Observation, RecordingData
from relive.values.display import as_text

EVENT = "EVENT"

Place = Literal["before", "inside", "node", "unknown"]
"""The framework paused before the tool; the tool's own code did; a graph's node did; or no source says."""


class Decision(Struct):
    approved: bool | None
    """None for an answer that is neither yes nor no."""
    answer: Any = None
    """What else the person gave: a reason, other arguments, or the value that a graph is resumed with."""


class Asked(Struct):
    """What a recording keeps under `PAUSE_KEY`. A tool may ask several questions, one after another."""

    place: Place
    questions: list[Any] = []
    decisions: list[Decision] = []
    later: bool = False
    """The decision came in another turn, so the agent's own code took it from the user's message."""


class RecordedPause(Struct, eq=False):
    name: str
    arguments: dict[str, Any]
    turn: int
    asked: Asked


class Pause(Struct, eq=False):
    """A call of the running agent that has paused."""

    name: str
    arguments: dict[str, Any]
    asked: Asked
    turn: Any
    """The recorder's turn in which it paused."""
    observation: Observation | None = None
    recorded: Asked | None = None
    """In a replay, how the same pause went in the recording."""
    is_waiting: bool = True

    @property
    def recorded_decision(self) -> Decision | None:
        """What a replay resumes it with."""
        recorded, number = self.recorded, len(self.asked.decisions)
        is_known = recorded and not recorded.later and number < len(recorded.decisions)
        return recorded.decisions[number] if recorded and is_known else None


def recorded_pauses(recording: RecordingData, start_turn: int) -> list[RecordedPause]:
    pauses: list[RecordedPause] = []
    paused: set[str | None] = set()
    for number, turn in enumerate(recording.traces):
        for each in turn.observations:
            if PAUSE_KEY in each.metadata:
                paused.add(each.call_id)
                asked = convert(each.metadata[PAUSE_KEY], Asked)
            elif APPROVAL_KEY in each.metadata and each.call_id not in paused:
                approved = each.metadata[APPROVAL_KEY] == APPROVED
                reason = None if approved else as_text(each.output) or each.error
                asked = Asked("unknown", decisions=[Decision(approved, reason)])
            else:
                continue
            if number >= start_turn and isinstance(each.input, dict):
                pauses.append(RecordedPause(each.name, each.input, number, asked))
    return pauses
