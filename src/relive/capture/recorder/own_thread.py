"""Doing the recorder's slow or deep work on a thread of its own, never on the application's executor."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from relive.capture.scope import LIVE
from relive.capture.threads import run_in

T = TypeVar("T")


def start(work: Callable[[], T]) -> "Future[T]":
    """The thread has a whole stack to itself, and the interpreter waits for it at exit."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(run_in(LIVE, work))
        except Exception as error:
            done.set_exception(error)

    try:
        threading.Thread(target=run, name="relive-recorder", daemon=False).start()
    except RuntimeError:
        # The interpreter is shutting down, or has no thread left.
        run()
    return done


async def finished(done: "Future[None]") -> None:
    """Wait without blocking asyncio's loop. If the task is cancelled, the work still goes on."""
    try:
        waiting = sys.modules["asyncio"].wrap_future(done, loop=sys.modules["asyncio"].get_running_loop())
    except (KeyError, RuntimeError):
        # Another kind of loop.
        done.result()
    else:
        await waiting
