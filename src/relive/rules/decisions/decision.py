"""One thing that an agent decided."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from relive.data.recording import Observation

Kind = Literal["reply", "output", "label", "hand-off", "guardrail", "pause", "route"]

# The names of those that have none. Each has a space, so that `ignore_decisions` takes no field for one.
REPLY, OUTPUT, LABEL = "the reply", "the model's output", "the model's label"


class Route(NamedTuple):
    to: str
    """The nodes that came next, or "" for the end."""
    calls: str
    """The tools that the node's model had just asked for."""


class Decision(Struct, eq=False):
    """`value` is a structured value, a label, a hand-off's arguments, a `Route` or a guardrail's `Mark`."""

    kind: Kind
    name: str
    value: Any
    turn: int
    source: Observation | None = None
    is_owed: bool = True
    """False if it only repeats the reply. It may still stand for a decision of the other session."""
    is_imported: bool = False
    """Its source does not show how the application made it, so a replay may make it where none can see."""
    task: str = ""
    """The first words of the prompt that asked for a model's label."""

    @property
    def is_in_reply(self) -> bool:
        return self.kind == "reply" or (self.kind == "label" and self.source is None)

    @property
    def title(self) -> str:
        if self.name in (REPLY, OUTPUT, LABEL) or self.kind == "route":
            return self.name
        return f"the pause before {self.name}" if self.kind == "pause" else f"the {self.kind} {self.name}"
