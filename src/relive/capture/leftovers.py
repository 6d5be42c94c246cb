"""The threads, tasks and timers that may call a tool after the agent has replied."""

import atexit
import inspect
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cache, partial
from inspect import CO_COROUTINE
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

from relive.capture.patches import patch, patch_by_name
from relive.capture.queue_workers import frames_of, has_no_job, is_worker
from relive.capture.reach import ANY_TOOL, OWN_FOLDER, Reach, is_application
from relive.capture.scope import LIVE, ReplayTie, RunningReplay, Scope, current, scope_variable
from relive.capture.threads import running_task
from relive.data.errors import UntiedCallError

_MOST_SECONDS = 1.0
_POLL_SECONDS = 0.02
_WAKING_SECONDS = 0.005
# Where a Thread and a Timer keep what they run.
_WORK_OF_THREAD = ("_target", "_args", "_kwargs", "function", "args", "kwargs")

Work = Callable[[], list[Any]]
"""Gives what it is running or will run, which is nothing once it has ended."""

_started_in: WeakKeyDictionary[Any, ReplayTie] = WeakKeyDictionary()
_cut_off: WeakKeyDictionary[Any, RunningReplay] = WeakKeyDictionary()


def cut_off_from() -> RunningReplay | None:
    """The replay that ended while this worker, which is older, may have had a job of it."""
    runners = (running_task(), threading.current_thread()) if _cut_off else ()
    return next((_cut_off[each] for each in runners if each in _cut_off), None)


class Leftovers:
    """What the agent started, and the older workers to whose queues it may have added."""

    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self.started: dict[Any, Work] = {}
        """By the thread, task, future or timer."""
        self._older: set[Any] = set()
        self._given_up: set[Any] = set()

    def tools_in_reach(self) -> set[str]:
        """Those that the unfinished work could call. An older worker can have none answered."""
        self._older.update(filter(_is_free_worker, _other_runners() - self._given_up))
        tools = {name for work in tuple(self.started.values()) for name in self._reach(work())}
        return tools | {ANY_TOOL} if self._busy_workers() else tools

    def wait(self) -> set[str]:
        """Give the work a moment, and return the tools that it could still call."""
        deadline = time.monotonic() + _MOST_SECONDS
        while (tools := self.tools_in_reach()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if tools:
            _cut_off.update(dict.fromkeys(self._busy_workers(), self._replay))
            self._given_up |= {*self.started, *self._older}
        self.started, self._older = {}, set()
        return tools

    def _busy_workers(self) -> list[Any]:
        return [each for each in self._older if self._reach(_running_in(each, self._replay, is_older=True))]

    def _reach(self, roots: list[Any]) -> set[str]:
        return Reach(roots, self._replay, self._replay.recording.tools).tools if roots else set()


def _other_runners() -> set[Any]:
    task = running_task()
    tasks = sys.modules["asyncio"].all_tasks() if task else ()
    return {*threading.enumerate(), *tasks} - {task, threading.current_thread()}


def _is_free_worker(runner: Any) -> bool:
    """Whether it reads a queue, and neither belongs to a running case nor runs a suite."""
    if (lease := _started_in.get(runner)) is not None and lease.active:
        return False
    frames = frames_of(runner)[::-1]
    if any(each.f_code.co_filename.startswith(f"{OWN_FOLDER}run") for each in frames):
        return False
    if isinstance(runner, threading.Thread):
        # Not the frames of whichever task its loop is stepping.
        frames = [*takewhile(lambda each: not each.f_code.co_flags & CO_COROUTINE, frames)]
    return is_worker(frames)


def _running_in(runner: Any, replay: RunningReplay, *, is_older: bool = False) -> list[Any]:
    """Nothing if the thread or task has ended, waits for a job, or has one of another case."""
    if isinstance(runner, threading.Thread):
        if not runner.is_alive() or (isinstance(runner, threading.Timer) and runner.finished.is_set()):
            return []
        work = [runner, type(runner).run, *map(vars(runner).get, _WORK_OF_THREAD)]
    elif runner.done() or runner.cancelling() or not runner.get_loop().is_running():
        return []
    else:
        work = []
    if work and is_worker(frames_of(runner)):
        # A queue may have handed its job to a thread that has not yet woken up.
        time.sleep(_WAKING_SECONDS)
    frames = frames_of(runner)
    # What the agent itself left polling has not finished.
    if has_no_job(frames, may_poll=is_older):
        return []
    held = (each for frame in frames for each in tuple(frame.f_locals.values()))
    scopes = (each.get(scope_variable, LIVE) if type(each) is Context else each for each in held)
    innermost = next((each for each in scopes if type(each) is Scope), LIVE)
    is_anothers = innermost.lease is not None and innermost.lease.active and innermost.replay is not replay
    return [] if is_anothers else [*work, *frames]


@cache
def watch_for_leftovers() -> None:
    patch(threading.Thread, "start", _start)
    patch(atexit, "register", _register)
    patch_by_name("concurrent.futures.thread:ThreadPoolExecutor.submit", _submit)
    for loop in ("asyncio.base_events:BaseEventLoop", "uvloop:Loop"):
        patch_by_name(f"{loop}.create_task", _create_task)
    patch_by_name("asyncio.base_events:BaseEventLoop.call_at", _call_at)


def _note(started: Any, work: Work | None = None) -> None:
    scope = current.get()
    if work is None and scope.lease is not None:
        _started_in[started] = scope.lease
    if (replay := scope.replay) is not None and not scope.checking:
        replay.leftovers.started[started] = work or partial(_running_in, started, replay)


def _start(start: Callable[..., None], thread: threading.Thread) -> None:
    start(thread)
    _note(thread)


def _submit(submit: Callable[..., Any], pool: Any, /, *job: Any, **kwargs: Any) -> Any:
    future = submit(pool, *job, **kwargs)
    _note(future, lambda: [] if future.done() else [job, kwargs, future])
    return future


def _create_task(create: Callable[..., Any], loop: Any, *args: Any, **kwargs: Any) -> Any:
    _note(task := create(loop, *args, **kwargs))
    return task


def _call_at(call_at: Callable[..., Any], loop: Any, when: float, *job: Any, **kwargs: Any) -> Any:
    handle = call_at(loop, when, *job, **kwargs)
    # Two timers may be equal.
    _note(
        id(handle),
        lambda: [job] if loop.is_running() and handle._scheduled and not handle.cancelled() else [],
    )
    return handle


class _AtExit:
    """A job that runs in the scope of its case, which has ended by then, so that its tools refuse."""

    def __init__(self, function: Callable[..., Any], job: Callable[[], Any]) -> None:
        self._function, self.job, self._context = function, job, copy_context()

    def __call__(self) -> None:
        with suppress(UntiedCallError):
            self._context.run(self.job)

    def __eq__(self, other: object) -> bool:
        """`atexit.unregister` finds it so."""
        return other == self._function


def _register(register: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    replay, own = current.get().replay, inspect.unwrap(getattr(function, "func", function))
    # A library's object may hold tools, and only wants to be closed.
    if replay and hasattr(own, "__code__"):
        job = partial(function, *args, **kwargs)
        is_own = is_application(own.__code__.co_filename, own.__module__)
        if is_own and Reach([job], replay, replay.recording.tools).tools:
            registered = weakref.ref(register(_AtExit(function, job)))
            _note(id(job), lambda: [held.job] if (held := registered()) else [])
            return function
    return register(function, *args, **kwargs)
