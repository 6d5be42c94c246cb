"""Clients stop a server with a signal, and what it holds must be written first."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_WAKE_SECONDS = 0.2


class StoppableJob:
    """Work on a thread of its own. From here on a stop signal only wakes `wait`, and cuts nothing short."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._events: SimpleQueue[int | Exception | None] = SimpleQueue()
        for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda number, _: self._events.put(number))
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self.thread.start()

    def wait(self) -> int | None:
        """The signal that came, or None if the work ended first."""
        while True:
            # On Windows, a signal's handler runs only once the wait has timed out.
            with suppress(Empty):
                event = self._events.get(timeout=_WAKE_SECONDS)
                break
        if isinstance(event, Exception):
            raise event
        return event

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self._events.put(error)
        else:
            self._events.put(None)
