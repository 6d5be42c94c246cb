"""All that a verdict knows of one replay."""

from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding
from relive.data.recording import Observation, RecordingData
from relive.data.settings import ToolSettings

PlayedBy = Literal["agent", "model", "session"]
"""A bare model has none of the application's code. A session that is played back shows all that it did."""


class Exchange(Struct):
    """A message that was sent to the agent. `end_nanos` stays 0 if no reply came."""

    prompt: Any
    start_nanos: int
    first_generation: int = 0
    reply: Any = None
    end_nanos: int = 0
    source: Literal["recorded", "function", "simulated"] = "recorded"
    """Who wrote the prompt."""
    position: int | None = None
    """Which of the case's recorded messages it is, if any."""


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
    recorded_messages: int = 0
    """How many messages the case has to send."""
    was_cut_short: bool = False
    """The user had more to say when the conversation reached its limit."""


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
    whole_recording: list[RecordedCall] = []
    """Every call of the case's own recording, in order."""
    unchecked: list[Finding] = []
    """Findings that excuse nothing which the agent left out, unlike drift among the `notes`."""
    marked_secrets: list[str] = []
    """Those that stood under a credential's name, or had its shape, anywhere in the replay."""
    only_asked: list[Call] = []
    """The calls that a model asked for, and that reached no stub."""
    steps: list[tuple[int, Observation]] = []
    """The agent's own model calls, and what adapters observed, each with its turn."""
    ran_attached: bool = False
    played_by: PlayedBy = "agent"
    still_true: list[Observation] = []
    """The recorded calls to which a sandbox or a `live` tool has given the recorded answer again."""

    def calls_of(self, name: str) -> list[RecordedCall]:
        return [call for calls in self.by_tool for call in calls.get(name, ())]
