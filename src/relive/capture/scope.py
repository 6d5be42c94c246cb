"""The context that says whether a tool call is live, being recorded or being replayed."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct, structs

from relive.model.errors import UntiedCallError
from relive.model.findings import Finding
from relive.model.recording import Observation, Recording

if TYPE_CHECKING:
    from relive.capture.live_tool import LiveTool
    from relive.capture.recorder import Recorder, TurnRecorder

# Child processes inherit it, which is how they know not to run a tool live.
REPLAY_VARIABLE = "RELIVE_REPLAYING_PID"


class Replay(Protocol):
    """What capture needs of a case's stubs."""

    recording: Recording
    start_turn: int
    turn: int | None
    model: str
    generations: list[Observation]
    attachments: dict[str, Any]

    def call(
        self,
        name: str,
        arguments: dict[str, Any],
        tool: "LiveTool | None" = None,
        run: Callable[[], Any] | None = None,
    ) -> Any: ...

    def steered(self, name: str, arguments: dict[str, Any]) -> None: ...

    def note(self, finding: Finding) -> None: ...

    def bind_secrets(self, recorded: Any, given: Any) -> bool: ...


class Scope(Struct, frozen=True):
    lease: "Lease | None" = None
    recorder: "Recorder | None" = None
    turn: "TurnRecorder | None" = None
    parent_id: str | None = None
    running: str | None = None
    """The tool whose real code is running, so that a second wrapper around it steps aside."""
    attached: Any = None
    """The run of an attached agent that this code is part of; only the adapters look inside."""
    unseen: set[str] | None = None
    """Tools that a model has asked for, and whose calls have not come through Relive since."""


LIVE = Scope()
current: ContextVar[Scope] = ContextVar("relive_scope", default=LIVE)

_lock = threading.Lock()
_leases: "set[Lease]" = set()
_inherited_pid = os.environ.get(REPLAY_VARIABLE)


class Lease:
    """Ties the code that runs inside it, with its tasks and threads, to one replay."""

    def __init__(self, replay: Callable[[], Replay | None]) -> None:
        self.replay = replay
        self._pid = os.getpid()

    @property
    def active(self) -> bool:
        return self in _leases and self._pid == os.getpid()

    def hold(self) -> "Lease":
        """Count as a running replay, without tying any code to it."""
        from relive.capture.threads import carry_scope_into_threads

        carry_scope_into_threads()
        with _lock:
            if not _leases:
                os.environ[REPLAY_VARIABLE] = str(self._pid)
            _leases.add(self)
        return self

    def __enter__(self) -> "Lease":
        self.hold()
        self._outer = current.get()
        current.set(structs.replace(self._outer, lease=self, running=None))
        return self

    def __exit__(self, *_: object) -> None:
        current.set(self._outer)
        self.end()

    def end(self) -> None:
        """From now on, whatever is left running inside the lease gets errors."""
        with _lock:
            _leases.discard(self)
            if not _leases and _inherited_pid is None:
                os.environ.pop(REPLAY_VARIABLE, None)


def replay_of(scope: Scope, name: str) -> Replay | None:
    """The replay that must answer a call of `name`, or None if the call may run live."""
    lease = scope.lease
    if lease is not None and lease.active and (replay := lease.replay()) is not None:
        return replay
    if lease is None and not _leases and REPLAY_VARIABLE not in os.environ:
        return None
    with _lock:
        running = [other for other in _leases if other.active]
    left_over = lease is not None and lease not in _leases
    if not running and not left_over:
        raise UntiedCallError(f"{name} was called in a child process of a replay, where no stub can answer")
    place = (
        "a thread or task left over from a case that ended"
        if left_over
        else "a thread that belongs to no case"
    )
    message = f"{name} was called from {place}, so it was refused"
    fix = "start the thread for each case, or hand it contextvars.copy_context()"
    finding = Finding("drift", "untied_call", message, tool=name, fix=fix, cause=message)
    if left_over:
        finding.kind, finding.code = "warning", "left_over_call"
    for other in running:
        if (replay := other.replay()) is not None:
            replay.note(finding)
    raise UntiedCallError(f"{message}; {fix}")


@contextmanager
def narrowed(**changes: Any) -> Iterator[None]:
    outer = current.get()
    current.set(structs.replace(outer, **changes))
    try:
        yield
    finally:
        # Not `reset`: a generator may be closed in another context than it started in.
        current.set(outer)
