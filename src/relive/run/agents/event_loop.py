"""The one event loop on which a run's async agents all run, since their clients are bound to a loop."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from typing import Any

_GRACE_SECONDS = 1.0

# The SDKs keep connections from one run to the next, and those break if their loop is closed.
_idle: list[asyncio.AbstractEventLoop] = []


class AgentLoop:
    """The caller's loop under `arun`, and otherwise one of our own on a thread."""

    def __init__(self, borrowed: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = borrowed
        self._borrowed = borrowed is not None
        self._lock = threading.Lock()

    def submit(self, coroutine: Coroutine[Any, Any, Any]) -> "Future[Any]":
        with self._lock:
            if self._loop is None:
                try:
                    self._loop = _idle.pop()
                except IndexError:
                    self._loop = asyncio.new_event_loop()
                self._stopped = threading.Event()
                thread = threading.Thread(target=_serve, args=(self._loop, self._stopped), daemon=True)
                Context().run(thread.start)
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def replace_if_blocked(self) -> None:
        """An agent that never yields holds the loop for good, so later cases get another."""
        if self._loop is not None and not self._borrowed:
            responsive = threading.Event()
            self._loop.call_soon_threadsafe(responsive.set)
            if not responsive.wait(_GRACE_SECONDS):
                self.close(wait=False)

    def close(self, *, wait: bool = True) -> None:
        with self._lock:
            if self._loop is None or self._borrowed:
                return
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None
        if wait:
            self._stopped.wait(_GRACE_SECONDS)


def _serve(loop: asyncio.AbstractEventLoop, stopped: threading.Event) -> None:
    asyncio.set_event_loop(loop)
    while True:
        # `sys.exit` in one of an agent's tasks breaks out of the loop, and must not end the other cases.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            break
    leftovers = asyncio.all_tasks(loop)
    for task in leftovers:
        task.cancel()
    if leftovers:
        loop.run_until_complete(asyncio.wait(leftovers, timeout=_GRACE_SECONDS / 2))
    _idle.append(loop)
    stopped.set()


@atexit.register
def _close_idle() -> None:
    for loop in _idle:
        loop.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
