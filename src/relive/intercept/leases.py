"""Tying running code to the replay that answers its calls, and refusing calls that are tied to none."""

import os
import threading
from collections.abc import Callable

from msgspec import structs

from relive.intercept.patches import restore_patches
from relive.intercept.scope import REPLAY_VARIABLE, Replay, Scope, current
from relive.intercept.threads import carry_scope_into_threads
from relive.model.errors import UntiedCallError
from relive.model.findings import Finding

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
        carry_scope_into_threads()
        restore_patches()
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
