"""Tying running code to the replay that answers its calls, and refusing calls that are tied to none."""

import os
import threading
from collections.abc import Callable
from itertools import count
from typing import Any

from msgspec import structs

from relive.capture import processes
from relive.capture.hooks import capture_models
from relive.capture.leftovers import cut_off_from, watch_for_leftovers
from relive.capture.patches import restore_patches
from relive.capture.queue_workers import is_in_worker
from relive.capture.scope import REPLAY_VARIABLE, RunningReplay, Scope, current, scope_variable
from relive.capture.threads import carry_scope_into_threads
from relive.data.errors import UntiedCallError
from relive.data.findings import Finding
from relive.values.tagged import from_json

_lock = threading.Lock()
_reading = threading.RLock()
_leases: "set[Lease]" = set()
_numbers = count(1)
_inherited_ticket: str | None = None


class Lease:
    """Ties the code that runs inside it, with its tasks and threads, to one replay."""

    def __init__(self, replay: Callable[[], RunningReplay | None], *, of_test: bool = False) -> None:
        self.replay = replay
        self.of_test = of_test
        """It ties a whole test, which is more than its agent, to the stubs that the test made last."""
        self.number = next(_numbers)
        self.pid = os.getpid()

    @property
    def active(self) -> bool:
        return self in _leases

    def hold(self) -> "Lease":
        """Count as a running replay, without tying any code to it."""
        global _inherited_ticket
        carry_scope_into_threads()
        watch_for_leftovers()
        processes.guard_child_processes()
        capture_models()
        restore_patches()
        with _lock:
            if not _leases:
                # What was refused while no replay ran is no replay's doing.
                processes.new_refusals()
                _inherited_ticket = os.environ.get(REPLAY_VARIABLE)
                os.environ[REPLAY_VARIABLE] = processes.ticket(0, os.getpid())
            processes.raise_flag()
            _leases.add(self)
        return self

    def __enter__(self) -> "Lease":
        self.hold()
        self._outer = scope_variable.get()
        scope_variable.set(structs.replace(current.get(), lease=self, running=None, online=False))
        return self

    def __exit__(self, *_: object) -> None:
        scope_variable.set(self._outer)
        self.end()

    def end(self) -> None:
        """From now on, whatever is left running inside the lease gets errors."""
        note_refusals_in_children()
        with _lock:
            if _leases == {self}:
                processes.lower_flag()
                if _inherited_ticket is None:
                    os.environ.pop(REPLAY_VARIABLE, None)
                else:
                    os.environ[REPLAY_VARIABLE] = _inherited_ticket
            _leases.discard(self)


def running_replays() -> list[RunningReplay]:
    return [replay for lease in tuple(_leases) if (replay := lease.replay()) is not None]


def note_refusals_in_children() -> None:
    """Tell the running replays what their child processes were refused. Call it before a verdict."""
    with _reading:
        for refusal in processes.new_refusals() if _leases else ():
            running = tuple(_leases)
            owners = [lease for lease in running if lease.number == refusal.lease]
            message = f"{refusal.tool} was called in a child process, where no stub can answer"
            fix = "call tools from the agent's own process, in threads or tasks"
            finding = Finding("drift", "untied_call", message, tool=refusal.tool, fix=fix, cause=message)
            for lease in owners or running:
                if (replay := lease.replay()) is not None:
                    replay.note(finding)
                    if owners and refusal.arguments is not None:
                        replay.steered(refusal.tool, from_json(refusal.arguments))


def _forget_parent() -> None:
    global _lock, _reading
    _lock, _reading = threading.Lock(), threading.RLock()
    _leases.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)


def replay_of(scope: Scope, name: str, arguments: dict[str, Any] | None = None) -> RunningReplay | None:
    """The replay that must answer a call of `name`, or None if the call may run live."""
    lease = scope.lease
    if lease is not None and lease.active and (replay := lease.replay()) is not None:
        return replay
    with _lock:
        running = list(_leases)
        ticket = None if running else processes.parents_ticket()
    if ticket is not None:
        processes.report_refusal(ticket, name, arguments)
        raise UntiedCallError(f"{name} was called in a child process of a replay, where no stub can answer")
    if lease is None and not running and cut_off_from() is None:
        return None
    left_over = not running if lease is None else lease not in running
    place = (
        "a thread or task left over from a case that ended"
        if left_over
        else "a thread that belongs to no case"
    )
    message = f"{name} was called from {place}, so it was refused"
    fix = "start the thread for each case, or hand it contextvars.copy_context()"
    finding = Finding("drift", "untied_call", message, tool=name, fix=fix, cause=message)
    if left_over:
        # A worker may be doing the job of the case that is running now.
        finding.kind = "drift" if is_in_worker() else "warning"
        finding.code = "left_over_call"
    for replay in running_replays():
        replay.note(finding)
    raise UntiedCallError(f"{message}; {fix}")
