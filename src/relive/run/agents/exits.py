"""Keeping an agent from deciding how the process ends: a run that was cut short is never a success.

C's `_exit` runs no code of ours. Only a parent sees that, as it does for a worker.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any, NoReturn

from relive.capture.scope import current
from relive.data.errors import ReliveError
from relive.data.findings import Finding

_CUT_SHORT = "the process was told to exit in the middle of a replay, so the run has no verdict"

_lock = threading.Lock()
_guards = 0
_installed = ExitStack()
_watched_by_parent = False
_real_exit = os._exit


def leave_exits_to_parent() -> None:
    """For a worker, whose death its parent sees and reports."""
    global _watched_by_parent
    _watched_by_parent = True


@contextmanager
def exits_guarded() -> Iterator[None]:
    """Inside a case, `os._exit` and `os.exec*` fail the case. Any other exit is never with status 0."""
    global _guards
    with _lock:
        _guards += 1
        if _guards == 1 and not _watched_by_parent:
            _install()
    try:
        yield
    except SystemExit as stop:
        if stop.code:
            raise
        raise ReliveError(_CUT_SHORT) from stop
    finally:
        with _lock:
            _guards -= 1
            if not _guards:
                _installed.close()


def _install() -> None:
    # The other `exec` functions call these two.
    for name in ("_exit", "execv", "execve"):
        real = getattr(os, name)
        guarded = partial(_guarded, name, real, os.getpid())
        for namespace, key in _places_of(real, len(sys.modules)):
            if namespace.get(key) is real:
                namespace[key] = guarded
                _installed.callback(namespace.__setitem__, key, real)
    if (hook := _c_exit_hook()) is not None:
        _installed.enter_context(hook.armed())


@lru_cache(maxsize=3)
def _places_of(function: object, _modules_loaded: int) -> list[tuple[dict[str, Any], str]]:
    """Its name in `os`, and in each module that imported it. They are sought again after any import."""
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)]
    # `vars` would wake a lazy module.
    namespaces = [object.__getattribute__(each, "__dict__") for each in modules]
    return [
        (namespace, key)
        for namespace in namespaces
        if namespace is not globals()
        for key, value in namespace.copy().items()
        if value is function
    ]


def _guarded(name: str, real: Callable[..., Any], pid: int, *arguments: Any, **named: Any) -> Any:
    if os.getpid() != pid or not _guards:
        return real(*arguments, **named)
    scope = current.get()
    if scope.lease is not None:
        message = f"the agent tried to end the process with os.{name}"
        if (replay := scope.replay) is not None:
            # Noted, since the agent may swallow the exception, or be on a thread of its own.
            replay.note(Finding("violation", "process_exit", message, cause=message))
        raise SystemExit(f"os.{name} was refused")
    # Perhaps a watchdog or a signal handler, which must still be able to stop the process.
    _cut_short(arguments[0] if name == "_exit" and arguments else 0)


def _cut_short(status: int) -> NoReturn:
    with suppress(OSError):
        os.write(2, f"error: {_CUT_SHORT}; with --workers 1 the other cases would go on\n".encode())
    _real_exit(status % 256 or 1)


class _CExitHook:
    """Turns a C library's `exit(0)` into a failure. glibc can take an exit handler back, which this needs."""

    def __init__(self) -> None:
        import ctypes

        libc = ctypes.CDLL(None)
        self._register, self._finalize = libc["__cxa_atexit"], libc["__cxa_finalize"]
        self._handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._on_exit)
        self._owner = ctypes.c_void_p(id(self))
        self._armed_in: int | None = None
        # The handler is Python code, so it must be gone before Python is.
        atexit.register(self._disarm)

    @contextmanager
    def armed(self) -> Iterator[None]:
        self._armed_in = os.getpid()
        self._register(self._handler, None, self._owner)
        try:
            yield
        finally:
            self._disarm()

    def _disarm(self) -> None:
        self._armed_in = None
        self._finalize(self._owner)

    def _on_exit(self, _: object) -> None:
        if self._armed_in == os.getpid():
            _cut_short(0)


@cache
def _c_exit_hook() -> _CExitHook | None:
    with suppress(AttributeError, ValueError, OSError, ImportError):
        if os.confstr("CS_GNU_LIBC_VERSION"):
            return _CExitHook()
    return None


def abandon_pool_threads(earlier: Collection[threading.Thread]) -> None:
    """Python waits at exit even for a pool's daemon threads, and one of a timed-out agent may never end."""
    waited_for = getattr(sys.modules.get("concurrent.futures.thread"), "_threads_queues", {})
    for thread in threading.enumerate():
        if thread.daemon and thread not in earlier:
            waited_for.pop(thread, None)
