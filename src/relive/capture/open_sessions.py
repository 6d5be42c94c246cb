"""Keeping one session's calls out of another's, when a worker serves both.

A thread or task belongs to the session that started it. One that outlives its session is a worker, and what
it did while other sessions were open may have been for them.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from relive.capture.queue_workers import is_in_worker
from relive.capture.scope import Scope, SessionRecorder
from relive.capture.threads import runners_of, running_task
from relive.data.recording import Observation

LEFT_OUT = (
    "calls were left out, because they came from a thread or task that may serve other sessions too; "
    "run each of its jobs in the sender's contextvars.copy_context()"
)
OVERLAPPED = (
    "calls were left out, because two sessions overlapped in one thread or task, where their calls cannot be "
    "told apart; give each a task of its own, or put its `with` block in the generator that makes its calls"
)

open_sessions: set[SessionRecorder] = set()


class _DoubtfulCall(Struct):
    call: Observation
    runners: list[Any]
    sessions: tuple[SessionRecorder, ...]


class WorkerWatch:
    """For one session."""

    def __init__(self) -> None:
        self._own: set[Any] = set()
        self._doubts: list[_DoubtfulCall] = []

    def trust_caller(self) -> None:
        """Code that opens or closes a block of the session works for it."""
        self._own.update((running_task(), threading.current_thread()))

    def saw(self, call: Observation, scope: Scope) -> None:
        if len(open_sessions) > 1:
            runners = [each for each in runners_of(scope) if each not in self._own]
            if runners:
                self._doubts.append(_DoubtfulCall(call, runners, tuple(open_sessions)))

    def settle(self) -> tuple[set[str], set[SessionRecorder]]:
        """At the session's end: the ids of the calls to leave out, and the sessions that they may be of."""
        self.trust_caller()
        doubts = [
            doubt
            for doubt in self._doubts
            if any(each not in self._own and _goes_on(each) for each in doubt.runners)
        ]
        self._doubts, self._own = [], set()
        return {doubt.call.id for doubt in doubts}, {each for doubt in doubts for each in doubt.sessions}


def warn_all(sessions: Iterable[SessionRecorder]) -> None:
    for session in tuple(sessions):
        session.warn(LEFT_OUT)


def warn_if_from_worker() -> None:
    """For a call that no session has. A worker that is older than the open ones may have made it for one."""
    # Recording never raises into the application.
    with suppress(Exception):
        if open_sessions and is_in_worker():
            warn_all(open_sessions)


def _goes_on(runner: Any) -> bool:
    return (
        runner.is_alive()
        if isinstance(runner, threading.Thread)
        else not (runner.done() or runner.cancelling())
    )
