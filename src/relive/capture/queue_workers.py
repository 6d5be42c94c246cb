"""Threads and tasks that take their jobs from a queue. No scope follows a job, so their code is read."""

import dis
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from queue import Queue, SimpleQueue
from types import CodeType, FrameType, ModuleType
from typing import Any

from relive.capture.context.storage import stored
from relive.capture.reach import runs_application

_VARIABLE_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_METHOD", "LOAD_ATTR")
_POLLS = ("empty", "qsize", "get_nowait")


def frames_of(runner: Any) -> list[FrameType]:
    """Those of a thread or a task, the innermost first."""
    frames: list[FrameType] = []
    if isinstance(runner, threading.Thread):
        is_here = runner is threading.current_thread()
        frame = sys._getframe(1) if is_here else sys._current_frames().get(runner.ident or 0)
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
        return frames
    step = runner.get_coro()
    while (frame := getattr(step, "cr_frame", None)) is not None:
        frames.append(frame)
        step = step.cr_await
    return frames[::-1]


def is_worker(frames: list[FrameType]) -> bool:
    """Whether the application's code reads a queue in one of these."""
    return any(any(_reads(frame)) and runs_application(frame) for frame in frames)


def is_in_worker() -> bool:
    return is_worker(frames_of(threading.current_thread()))


def has_no_job(frames: list[FrameType], *, may_poll: bool) -> bool:
    """Whether they are those of a worker that waits on an empty queue, or that `may_poll` one."""
    for frame in frames:
        polls = may_poll and any(each in frame.f_code.co_names for each in _POLLS)
        if any((waits or polls) and queue.empty() for queue, waits in _reads(frame)):
            return True
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in sys.stdlib_module_names:
            break
    return False


def _reads(frame: FrameType) -> Iterator[tuple[Any, bool]]:
    """Each queue that its code takes from, and whether it is doing so now."""
    if frame.f_code.co_qualname == "Queue.get" and _is_queue(own := frame.f_locals.get("self")):
        yield own, True
    for (variable, *attributes), start, end in _gets(frame.f_code):
        value = frame.f_locals.get(variable, frame.f_globals.get(variable))
        for name in attributes:
            is_namespace = issubclass(type(value), ModuleType | type)
            fields = vars(value) if is_namespace else {**vars(type(value)), **stored(value)}
            value = fields.get(name)
        if _is_queue(value):
            yield value, start <= frame.f_lasti < end


def _is_queue(value: Any) -> bool:
    kinds = type(value).__mro__
    return any(kind in (Queue, SimpleQueue) or kind.__module__ == "asyncio.queues" for kind in kinds)


@lru_cache(maxsize=4096)
def _gets(code: CodeType) -> list[tuple[list[str], int, int]]:
    """For each `self.jobs.get` or the like, its names, and its offsets until what it gives is stored."""
    if "get" not in code.co_names and "get_nowait" not in code.co_names:
        return []
    steps, names, found = [*dis.get_instructions(code)], list[str](), []
    for at, step in enumerate(steps):
        if step.opname.startswith(_VARIABLE_LOADS):
            # From Python 3.13, one instruction may load two variables.
            names = [step.argval[-1] if type(step.argval) is tuple else step.argval]
        elif step.opname in _ATTRIBUTE_LOADS and names:
            if step.argval in ("get", "get_nowait"):
                stores = (each.offset for each in steps[at:] if each.opname.startswith(("STORE", "UNPACK")))
                found.append((names, step.offset, next(stores, len(code.co_code))))
            names = [*names, step.argval]
    return found
