"""The context that says whether a call is live, being recorded or being replayed.

The protocols are all that interception needs of a replay and of a recorder, which live in higher packages.
"""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol

from msgspec import Struct, structs

from relive.capture.generators import streaming_frame
from relive.capture.hosts import AllowedHosts, Place
from relive.capture.live_tool import LiveTool
from relive.data.findings import Finding, Kind
from relive.data.history import Message
from relive.data.recording import Observation, RecordingData

# Child processes inherit it, which is how they know not to run a tool live.
REPLAY_VARIABLE = "RELIVE_REPLAYING_PID"


class ModelAnswer(Struct):
    """A recorded reply. `generation` is where it came from, unless it is an empty final reply."""

    message: Message
    generation: Observation | None = None


class ModelSource(Protocol):
    """What answers model calls under `model="recorded"`."""

    def answer(
        self,
        model: str | None,
        messages: list[Message],
        request: dict[str, Any],
        source: str,
        after: Observation | None,
    ) -> ModelAnswer: ...

    def is_over_http(self, framework: str, model: str) -> bool: ...

    def note(self, kind: Kind, code: str, message: str, *, fix: str) -> None: ...


class RunningReplay(Protocol):
    """The stubs of a running case."""

    start_turn: int
    turn: int | None
    model: str
    takes_tools: bool
    allowed_hosts: AllowedHosts | None
    generations: list[Observation]
    turn_of_generation: dict[str, int]
    clock_turn: int | None
    ran_attached: bool
    becomes_recording: bool
    resume: Callable[[], Awaitable[Any]] | None
    derived: dict[object, Any]
    if_crashed: list[Finding]
    leftovers: Any
    """See `leftovers.Leftovers`."""

    @property
    def closed(self) -> bool: ...

    @property
    def recording(self) -> RecordingData: ...

    @property
    def recorded_model(self) -> ModelSource: ...

    @property
    def model_traffic(self) -> Any:
        """See `stubs.models.traffic`."""

    def call(
        self,
        name: str,
        arguments: dict[str, Any],
        tool: LiveTool | None = None,
        run: Callable[[], Any] | None = None,
        *,
        awaited: bool = False,
        context: Any = None,
    ) -> Any: ...

    def steered(self, name: str, arguments: dict[str, Any]) -> None: ...

    def keep(self, observation: Observation) -> None: ...

    def mask(self, text: str) -> str: ...

    def recorded_key(self, name: str, arguments: dict[str, Any]) -> object:
        """Equal for two calls exactly when they match under the case's tool settings."""

    def note(self, finding: Finding) -> None: ...

    def bind_secrets(self, recorded: Any, given: Any) -> bool: ...


class ReplayTie(Protocol):
    """What ties code to a replay; see `leases.Lease`."""

    replay: Callable[[], RunningReplay | None]
    number: int
    pid: int
    of_test: bool

    @property
    def active(self) -> bool: ...


class ToolCapture(Protocol):
    """Runs one tool call and keeps how it ends."""

    observation: Observation

    def watch(self, context: Any) -> None:
        """Keep this `LiveContext` too, with what the call does to it."""

    def run(self, answer: Callable[[], Any]) -> Any: ...

    async def arun(self, answer: Callable[[], Awaitable[Any]]) -> Any: ...


class SessionRecorder(Protocol):
    """A session that is being recorded."""

    now: Callable[[], str]

    def warn(self, message: str) -> None: ...

    def event(self, type: str, data: Any = None) -> None: ...

    def begin(self, scope: "Scope", type: str, **fields: Any) -> Observation: ...

    def tool_call(
        self, scope: "Scope", tool: LiveTool, arguments: dict[str, Any], call_id: str | None
    ) -> ToolCapture | None: ...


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
    online: bool = False
    """This code may open connections: it sends a request to the live model, or the user named it."""
    destination: Place | None = None
    """Where the HTTP request that this code is sending goes, whichever socket or proxy carries it."""
    stream: object = None
    """Marks the block in a generator that this scope comes from, if any."""
    runners: tuple[Any, ...] = ()
    """The threads and tasks that a recorder's scope has passed through."""

    @property
    def replay(self) -> RunningReplay | None:
        """The one that this code is tied to, even if it has ended."""
        return self.lease.replay() if self.lease else None


LIVE = Scope()
scope_variable: ContextVar[Scope] = ContextVar("relive_scope", default=LIVE)
bound_frames: dict[FrameType, Scope] = {}
"""The scope of each generator that is inside a block, for all that it calls."""


class _Current:
    def get(self) -> Scope:
        scope = scope_variable.get()
        frame = sys._getframe(1) if bound_frames else None
        # An event loop that a generator runs may serve others' tasks too.
        while frame is not None and frame.f_code.co_qualname != "Handle._run":
            if (bound := bound_frames.get(frame)) is not None:
                if scope.stream is bound.stream:
                    break
                # Whoever steps the generator during a replay gets no real tool from it.
                return structs.replace(bound, lease=scope.lease) if scope.lease else bound
            frame = frame.f_back
        return scope


current = _Current()


class ScopeBlock:
    """Puts the `with` block that the caller is entering in a scope, until `leave`."""

    def __init__(self, scope: Scope) -> None:
        self.generator = streaming_frame(sys._getframe(1))
        self._recorder = scope.recorder
        if self.generator is None:
            self.outer: Scope | None = scope_variable.get()
            scope_variable.set(scope)
        else:
            self.outer = bound_frames.get(self.generator)
            bound_frames[self.generator] = structs.replace(scope, stream=object())

    def leave(self) -> None:
        if self.generator is None:
            # Another session's block may still be open here, if the two do not nest.
            if scope_variable.get().recorder in (self._recorder, None):
                # Not `reset`: a block may be left in another context than it was entered in.
                scope_variable.set(self.outer or LIVE)
        elif self.outer is None:
            bound_frames.pop(self.generator, None)
        else:
            bound_frames[self.generator] = self.outer
        self.generator = None


@contextmanager
def narrowed(**changes: Any) -> Iterator[None]:
    """Change some fields of the scope inside a block."""
    outer = current.get()
    scope = structs.replace(outer, **changes)
    if outer.stream is None:
        scope_variable.set(scope)
        try:
            yield
        finally:
            scope_variable.set(outer)
    else:
        block = ScopeBlock(scope)
        try:
            yield
        finally:
            block.leave()
