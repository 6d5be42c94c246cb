"""The threads, tasks and timers that an agent started, and that may call a tool after it has replied."""

import dis
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

from relive.capture.patches import patch, patch_by_name
from relive.capture.reach import Reach
from relive.capture.scope import current

_MOST_SECONDS = 1.0
_POLL_SECONDS = 0.02
# Where a Thread and a Timer keep what they run.
_WORK_OF_THREAD = ("_target", "_args", "_kwargs", "function", "args", "kwargs")

Work = Callable[[], list[Any]]
"""Gives what it is running or will run, which is nothing once it has ended."""


class Leftovers:
    def __init__(self, stubs: object) -> None:
        self._stubs = stubs
        self.started: list[Work] = []

    def tools_in_reach(self) -> set[str]:
        """Those that the unfinished work could call. A worker that waits on an empty queue has none."""
        tools: set[str] = set()
        for work in tuple(self.started):
            if roots := work():
                reach = Reach(roots, self._stubs)
                are_empty = reach.queues and all(queue.empty() for queue in reach.queues)
                if reach.tools and not (are_empty and any(map(_waits_for_work, roots))):
                    tools |= reach.tools
        return tools

    def wait(self) -> set[str]:
        """Give the work a moment, and return the tools that it could still call."""
        deadline = time.monotonic() + _MOST_SECONDS
        while (tools := self.tools_in_reach()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        self.started = []
        return tools


def _waits_for_work(root: Any) -> bool:
    """It looks at the caller, since `SimpleQueue.get` has no frame of its own."""
    if type(root) is not FrameType:
        return False
    done = (each for each in dis.get_instructions(root.f_code) if each.offset <= root.f_lasti)
    return [each.argval for each in done if each.opname in ("LOAD_METHOD", "LOAD_ATTR")][-1:] == ["get"]


@cache
def watch_for_leftovers() -> None:
    patch(threading.Thread, "start", _start)
    patch_by_name("concurrent.futures.thread:ThreadPoolExecutor.submit", _submit)
    for loop in ("asyncio.base_events:BaseEventLoop", "uvloop:Loop"):
        patch_by_name(f"{loop}.create_task", _create_task)
    patch_by_name("asyncio.base_events:BaseEventLoop.call_at", _call_at)


def _note(work: Work) -> None:
    scope = current.get()
    if (replay := scope.replay) is not None and not scope.checking:
        replay.leftovers.started.append(work)


def _start(start: Callable[..., None], thread: threading.Thread) -> None:
    start(thread)
    _note(lambda: _in_thread(thread))


def _in_thread(thread: threading.Thread) -> list[Any]:
    if not thread.is_alive() or (isinstance(thread, threading.Timer) and thread.finished.is_set()):
        return []
    roots = [thread, type(thread).run, *map(vars(thread).get, _WORK_OF_THREAD)]
    frame = sys._current_frames().get(thread.ident or 0)
    while frame is not None:
        roots.append(frame)
        frame = frame.f_back
    return roots


def _submit(submit: Callable[..., Any], pool: Any, /, *job: Any, **kwargs: Any) -> Any:
    future = submit(pool, *job, **kwargs)
    _note(lambda: [] if future.done() else [job, kwargs])
    return future


def _create_task(create: Callable[..., Any], loop: Any, *args: Any, **kwargs: Any) -> Any:
    task = create(loop, *args, **kwargs)
    _note(lambda: _in_task(task))
    return task


def _in_task(task: Any) -> list[Any]:
    if task.done() or task.cancelling() or not task.get_loop().is_running():
        return []
    roots, step = [], task.get_coro()
    while (frame := getattr(step, "cr_frame", None)) is not None:
        roots.append(frame)
        step = step.cr_await
    return roots


def _call_at(call_at: Callable[..., Any], loop: Any, when: float, *job: Any, **kwargs: Any) -> Any:
    handle = call_at(loop, when, *job, **kwargs)
    _note(lambda: [job] if loop.is_running() and not handle.cancelled() and handle._scheduled else [])
    return handle
