"""The two sides that a verdict compares: recorded calls, and the log of attempted ones."""

from collections.abc import Collection, Container, Hashable
from typing import Any, Literal

from msgspec import Struct

from relive.model.findings import Finding
from relive.model.recording import FETCHED_KEY, Observation, RecordingData
from relive.model.settings import ToolSettings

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
        return self.observation.metadata.get(FETCHED_KEY) is True


MissReason = Literal["unknown_tool", "other_arguments", "used_up", "stale", "not_captured", "disagree"]


class Miss(Struct, eq=False):
    reason: MissReason
    times_recorded: int = 0
    unanswered: RecordedCall | None = None
    """The recorded call that matches, but whose answer was not captured."""
    lacking: list[RecordedCall] = []
    """For a stale answer: writes that it was recorded after, and that this replay has not made."""
    surplus: "list[Call]" = []
    """For a stale answer: writes of this replay that it was recorded without."""
    nearest: RecordedCall | None = None
    """The recorded write that differs only in its prose."""
    wrong_facts: list[str] = []
    """Why that prose is more than a rewording, as a phrase for each fact."""
    in_suite: bool = False
    """The recordings that disagree are those of a `shared` read."""
    not_live: str | None = None
    """Why a tool with `live = true` was not run."""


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
    served: Literal["recording", "fixed", "local", "sandbox", "live", "miss", "unseen"] = "miss"
    lent_by: Literal["also", "shared"] | None = None
    """Set if the recording that answered is not the case's own."""
    answered_by: Literal["reuse", "fallback", "the real tool"] | None = None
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
    intercepted: bool = False
    """It is a call of one of today's tools, and not of a name in the registry."""
    opaque: object = None
    """An argument that could only be matched by its description."""
    reworded: bool = False
    """It matched a recorded write whose prose has other words."""
    as_recorded: RecordedCall | None = None
    """The recorded call itself, where `source` is a copy whose answer repeats this replay's words."""
    shown: Container[str] = ()
    """For a miss: the placeholders that the agent was given, which stand for nothing else."""

    @property
    def origin(self) -> str:
        """Where the answer came from: `served`, with "also" or "shared" for another case's recording."""
        return (self.served == "recording" and self.lent_by) or self.served

    @property
    def runs_for_real(self) -> bool:
        """Its own function says whether it worked, whatever the recording says."""
        return self.served in ("local", "sandbox", "live")


class Exchange(Struct):
    """A message that was sent to the agent. `end_nanos` stays 0 if no reply came."""

    prompt: Any
    start_nanos: int
    first_generation: int = 0
    reply: Any = None
    end_nanos: int = 0
    source: Literal["recorded", "function", "simulated"] = "recorded"
    """Who wrote the prompt."""


class Outcome(Struct):
    """What the agent gave back. `replies` is one item for each message that it answered."""

    replies: list[Any]
    crash: str | None = None
    crash_turn: int | None = None
    owed_reply: bool = False
    """The runner drove the agent, and the recording has replies, so silence is an omission."""
    first_turn: int = 0
    exchanges: list[Exchange] | None = None
    """Each message with its reply. None where the user drove the agent, so the turns are unknown."""


class Evidence(Struct):
    """All that a verdict knows of one replay."""

    log: list[Call]
    recorded: list[RecordedCall]
    """What the recorded agent did in the turns that were replayed."""
    by_tool: list[dict[str, list[RecordedCall]]]
    """Every call of the case's recording, then of each `also` recording."""
    known: Collection[str] = ()
    """Tools that the settings name, or that the recorded agent had."""
    still_defined: Collection[str] = ()
    """Recorded tools whose decorated functions exist today."""
    renames: dict[str, str] = {}
    local: Collection[str] = ()
    notes: list[Finding] = []
    secrets: dict[str, str] = {}
    """The placeholder for each real secret that the agent used."""
    recording: RecordingData | None = None
    generations: list[Observation] = []
    """The model calls of this replay that Relive saw."""
    settings: dict[str, ToolSettings] = {}
    """By today's name, for each tool that was recorded or called."""
    sandboxed: Collection[str] | None = None
    """The tools of the sandbox, if there was one."""
    recorded_model: bool = False
    """Whether the recording answered the model calls."""

    def calls_of(self, name: str) -> list[RecordedCall]:
        return [call for calls in self.by_tool for call in calls.get(name, ())]
