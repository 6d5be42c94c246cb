"""The context that says whether a call is live, being recorded or being replayed.

The protocols are all that interception needs of a replay and of a recorder, which live in higher packages.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from msgspec import Struct, structs

from relive.intercept.live_tool import LiveTool
from relive.model.findings import Finding, Kind
from relive.model.history import Message
from relive.model.recording import Observation, RecordingData

# Child processes inherit it, which is how they know not to run a tool live.
REPLAY_VARIABLE = "RELIVE_REPLAYING_PID"


class ModelAnswer(Struct):
    """A recorded reply. `generation` is where it came from, unless it is an empty final reply."""

    message: Message
    generation: Observation | None = None


class ModelSource(Protocol):
    """What answers model calls under `model="recorded"`."""

    def answer(
        self, model: str | None, messages: list[Message], request: dict[str, Any], source: str
    ) -> ModelAnswer: ...

    def note(self, kind: Kind, code: str, message: str, *, fix: str) -> None: ...


class Replay(Protocol):
    """The stubs of a running case."""

    start_turn: int
    turn: int | None
    model: str
    generations: list[Observation]
    attachments: dict[str, Any]

    @property
    def recording(self) -> RecordingData: ...

    @property
    def recorded_model(self) -> ModelSource: ...

    def call(
        self,
        name: str,
        arguments: dict[str, Any],
        tool: LiveTool | None = None,
        run: Callable[[], Any] | None = None,
    ) -> Any: ...

    def steered(self, name: str, arguments: dict[str, Any]) -> None: ...

    def recorded_key(self, name: str, arguments: dict[str, Any]) -> object:
        """Equal for two calls exactly when they match under the case's tool settings."""

    def note(self, finding: Finding) -> None: ...

    def bind_secrets(self, recorded: Any, given: Any) -> bool: ...


class ReplayTie(Protocol):
    """What ties code to a replay; see `leases.Lease`."""

    replay: Callable[[], Replay | None]

    @property
    def active(self) -> bool: ...


class ToolCapture(Protocol):
    """Runs one tool call and keeps how it ends."""

    def run(self, answer: Callable[[], Any]) -> Any: ...

    async def arun(self, answer: Callable[[], Awaitable[Any]]) -> Any: ...


class SessionRecorder(Protocol):
    """A session that is being recorded."""

    def now(self) -> str: ...

    def event(self, type: str, data: Any = None) -> None: ...

    def begin(self, scope: "Scope", type: str, **fields: Any) -> Observation: ...

    def tool_call(
        self, scope: "Scope", tool: LiveTool, arguments: dict[str, Any], call_id: str | None
    ) -> ToolCapture: ...


class Scope(Struct, frozen=True):
    lease: ReplayTie | None = None
    recorder: SessionRecorder | None = None
    turn: Any = None
    """The recorder's open turn; only the recorder looks inside."""
    parent_id: str | None = None
    running: str | None = None
    """The tool whose real code is running, so that a second wrapper around it steps aside."""
    attached: Any = None
    """The run of an attached agent that this code is part of; only the adapters look inside."""
    unseen: set[str] | None = None
    """Tools that a model has asked for, and whose calls have not come through Relive since."""
    checking: bool = False
    """This code checks the agent and is no part of it, so its model calls go live and are not captured."""


LIVE = Scope()
current: ContextVar[Scope] = ContextVar("relive_scope", default=LIVE)


@contextmanager
def narrowed(**changes: Any) -> Iterator[None]:
    """Change some fields of the scope inside a block."""
    outer = current.get()
    current.set(structs.replace(outer, **changes))
    try:
        yield
    finally:
        # Not `reset`: a generator may be closed in another context than it started in.
        current.set(outer)
