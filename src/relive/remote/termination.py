"""Saving what is in memory when SIGTERM comes, since a process that it ends runs no `atexit`."""

import signal
import threading
from collections.abc import Callable
from typing import Any


def saves_on_sigterm(save: Callable[[], None]) -> bool:
    """Whether `save` will run before the signal has its usual effect. Only the main thread can arrange it."""
    handler = signal.getsignal(signal.SIGTERM)
    if isinstance(handler, _SavingFirst) or handler == signal.SIG_IGN:
        return True
    # None is a handler that was set from C, which could not be called in its turn.
    if handler is None or threading.current_thread() is not threading.main_thread():
        return False
    signal.signal(signal.SIGTERM, _SavingFirst(save, handler))
    return True


class _SavingFirst:
    def __init__(self, save: Callable[[], None], earlier: Any) -> None:
        self._save = save
        self._earlier = earlier

    def __call__(self, number: int, frame: Any) -> None:
        try:
            self._save()
        finally:
            if callable(self._earlier):
                self._earlier(number, frame)
            # Otherwise a later handler has called this one, and decides itself how the process ends.
            elif signal.getsignal(number) is self:
                signal.signal(number, signal.SIG_DFL)
                signal.raise_signal(number)
