"""How a command that runs an agent ends: on a signal, and when it is done."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from relive.cli.output import COULD_NOT_RUN, INTERRUPTED

_GRACE_SECONDS = 2


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """CI systems and `timeout` stop a job with SIGTERM."""
    own = os.getpid()

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() == own:
            raise KeyboardInterrupt
        # A process that the agent forked ends as it would have.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def ending_promptly() -> Iterator[None]:
    """Once the command is done, the threads and processes that the agent left cannot hold up its exit."""
    status = COULD_NOT_RUN
    try:
        yield
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    except KeyboardInterrupt:
        status = INTERRUPTED
        raise
    finally:
        # With another's streams, the command is a guest in a process whose exit is not its to decide.
        if sys.stdout is sys.__stdout__:
            _end_soon_after_shutdown(status)


def _end_soon_after_shutdown(status: int) -> None:
    shutting_down, threads_ended = threading.Event(), threading.Event()

    def watch() -> None:
        shutting_down.wait()
        stuck = not threads_ended.wait(_GRACE_SECONDS)
        multiprocessing = sys.modules.get("multiprocessing")
        for child in multiprocessing.active_children() if multiprocessing else ():
            child.kill()
        if stuck:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    threading.Thread(target=watch, daemon=True).start()
    # The only hook that runs before Python waits for threads. `atexit` runs after that.
    threading._register_atexit(shutting_down.set)  # type: ignore[attr-defined]
    atexit.register(threads_ended.set)
