"""Carrying the scope into threads and pools, which do not inherit context variables."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from relive.intercept.patches import patch
from relive.intercept.scope import LIVE, REPLAY_VARIABLE, Scope, current


def carry_scope_into_threads() -> None:
    """From now on, a thread or a pool's task starts in the scope of the code that started it."""
    patch(threading.Thread, "start", _start_in_scope)
    patch(ThreadPoolExecutor, "submit", _submit_in_scope)
    if pools := sys.modules.get("concurrent.futures.process"):
        patch(pools.ProcessPoolExecutor, "submit", _submit_to_process)


def _run_in(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


def _start_in_scope(start: Callable[..., None], thread: threading.Thread) -> None:
    if (scope := current.get()) is not LIVE:
        vars(thread)["run"] = partial(_run_in, scope, thread.run)
    start(thread)


def _submit_in_scope(submit: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    # A pool's threads outlive the case that started them, so each task brings its own scope.
    return submit(pool, partial(_run_in, current.get(), task), *args, **kwargs)


def _submit_to_process(submit: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    if current.get().lease is not None:
        task = partial(_run_as_child_of_replay, os.getpid(), task)
    return submit(pool, task, *args, **kwargs)


def _run_as_child_of_replay(pid: int, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For a worker that was started before the replay, and so inherited nothing from it."""
    os.environ[REPLAY_VARIABLE] = str(pid)
    try:
        return task(*args, **kwargs)
    finally:
        os.environ.pop(REPLAY_VARIABLE, None)
