"""The two sides that a verdict compares: recorded calls, and the log of attempted ones."""

from collections.abc import Container, Hashable, Sequence
from typing import Any, Literal

from msgspec import Struct

from relive.data.recording import Observation, is_assumed, is_kept

Arguments = dict[str, Any]


class RecordedCall(Struct, eq=False):
    """A recorded tool call under today's names."""

    name: str
    arguments: Arguments | None
    fields: Arguments
    """The arguments as they are compared: defaults spelled out, ignored paths left out."""
    key: Hashable
    """Equal for calls that match, and for no others."""
    observation: Observation
    turn: int
    writes: bool | None
    failed: bool
    writes_before: int
    """How many successful writes its recording made before it."""
    batch: str | None
    """Calls that one model reply asked for share a batch, and may come in any order."""

    @property
    def fetched(self) -> bool:
        """`relive update` added it: it answers calls, but the recorded agent never made it."""
        return is_kept(self.observation)

    def overlaps(self, other: "RecordedCall") -> bool:
        """One model reply asked for both, or they ran at the same time."""
        return (self.batch is not None and self.batch == other.batch) or self.ran_beside(other)

    def ran_beside(self, other: "RecordedCall") -> bool:
        mine, theirs = self.observation, other.observation
        return all(
            start and end and start < end
            for start, end in ((mine.start_time, theirs.end_time), (theirs.start_time, mine.end_time))
        )


MissReason = Literal[
    "unknown_tool", "other_arguments", "used_up", "stale", "not_captured", "disagree", "other_context"
]


class Miss(Struct, eq=False):
    reason: MissReason
    times_recorded: int = 0
    unanswered: RecordedCall | None = None
    """The recorded call that matches, but whose answer was not captured."""
    lacking: list[RecordedCall] = []
    """For a stale answer: writes that it was recorded after, and that this replay has not made."""
    surplus: "list[Call]" = []
    """For a stale answer: writes of this replay that it was recorded without."""
    out_of_turn: RecordedCall | None = None
    """The owed write that this one is. It is stale only as an earlier write was skipped or put off."""
    nearest: RecordedCall | None = None
    """The recorded write that differs only in its prose."""
    wrong_facts: list[str] = []
    """Why that prose is more than a rewording, as a phrase for each fact."""
    in_suite: bool = False
    """The recordings that disagree are those of a `shared` read."""
    not_live: str | None = None
    """Why the real tool was not run, under `live = true` or `passthrough`."""


class Call(Struct, eq=False):
    """An attempted call. `arguments` is None if only its name was reported."""

    name: str
    arguments: Arguments | None
    turn: int | None = None
    fields: Arguments | None = None
    defaults: Arguments | None = None
    key: Hashable = None
    writes: bool | None = None
    start_nanos: int = 0
    writes_before: int = 0
    """How many successful writes the replay had made when this call began."""
    generations_before: int = 0
    """How many model calls the replay had made when this call began."""
    calls_before_answer: int | None = None
    """How many calls had begun when the agent got its answer. None while it has none."""
    served: Literal["recording", "fixed", "local", "sandbox", "live", "miss", "unseen"] = "miss"
    borrowed_from: Literal["also", "shared"] | None = None
    """Set if the recording that answered is not the case's own."""
    answered_by: Literal["reuse", "fallback", "the real tool", "its acknowledgement"] | None = None
    """Who answered a miss, if anyone."""
    source: RecordedCall | None = None
    """The recorded call that it matched in the right state."""
    miss: Miss | None = None
    failed: bool = False
    answer: Any = None
    error: str | None = None
    exception: Exception | None = None
    finished: bool = False
    """A live function was run for it, and returned or raised `exception`."""
    takes_stream: bool = True
    """False if a generator's items are wanted all at once, as a list."""
    stream: dict[str, Any] | None = None
    """Set if `answer` lists what a generator yielded; see `STREAM_KEY`."""
    intercepted: bool = False
    """It is a call of one of today's tools, and not of a name in the registry."""
    at_model: bool = False
    """Relive answered it in the model's traffic, so the agent never got it."""
    opaque: object = None
    """An argument that could only be matched by its description."""
    reworded: bool = False
    """It matched a recorded write whose prose has other words."""
    as_recorded: RecordedCall | None = None
    """The recorded call itself, where `source` is a copy whose answer repeats this replay's words."""
    shown: Container[str] = ()
    """For a miss: the placeholders that the agent was given, which stand for nothing else."""
    context: dict[Any, Any] | None = None
    """The plain fields of its context as it began, if it has one and so has the recording."""
    context_differences: Sequence[Any] = ()
    """Each `Difference` from the recorded call's context."""
    context_changes: Sequence[Any] = ()
    """Each `FieldChange` that it made."""

    @property
    def origin(self) -> str:
        """Where the answer came from: `served`, with "also" or "shared" for another case's recording."""
        return (self.served == "recording" and self.borrowed_from) or self.served

    @property
    def mark(self) -> Literal["kept", "assumed"] | None:
        """Set if its answer is one that no recorded agent got from a real tool."""
        if self.source is None or self.served != "recording":
            return None
        return "assumed" if is_assumed(self.source.observation) else "kept" if self.source.fetched else None

    @property
    def runs_for_real(self) -> bool:
        """Its own function says whether it worked, whatever the recording says."""
        return self.served in ("local", "sandbox", "live")
