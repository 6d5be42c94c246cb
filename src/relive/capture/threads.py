"""Carrying the scope into threads and pools, which inherit no context variables, and out of generators."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import cache, partial
from importlib import import_module
from typing import Any

from msgspec import structs

from relive.capture.patches import patch, patch_by_name
from relive.capture.scope import LIVE, Scope, bound_frames, current, scope_variable

_job = threading.local()


@cache
def carry_scope_into_threads() -> None:
    """From now on, a thread or a pool's task starts in the scope of the code that started it."""
    patch(threading.Thread, "start", _start_in_scope)
    # That module cannot be imported once the main thread has ended.
    patch_by_name("concurrent.futures.thread:ThreadPoolExecutor.submit", _submit_in_scope)


def carry_scope_out_of_generators() -> None:
    """A generator's scope is in no context variable, so the tasks that it starts must be handed it."""
    asyncio = import_module("asyncio")
    patch(asyncio.BaseEventLoop, "create_task", _create_task_in_scope)
    if uvloop := sys.modules.get("uvloop"):
        patch(uvloop.Loop, "create_task", _create_task_in_scope)
    if "anyio" in sys.modules:
        with suppress(ImportError, AttributeError):
            backend = import_module("anyio._backends._asyncio").AsyncIOBackend
            patch(backend, "run_sync_in_worker_thread", _hand_over_in_scope)


def running_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio.current_task() if asyncio else None
    except (RuntimeError, AttributeError):
        return None


def runners_of(scope: Scope) -> list[Any]:
    """The threads and tasks through which the running code was reached."""
    return [each for each in (*scope.runners, *getattr(_job, "runners", ()), running_task()) if each]


def run_in(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = scope_variable.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        scope_variable.reset(token)


def _run_job_in(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The job may run in a copy of its sender's context, which lacks a generator's scope and the runners."""
    _job.runners = scope.runners
    if scope.stream is not None:
        bound_frames[sys._getframe()] = scope
    try:
        return run_in(scope, function, *args, **kwargs)
    finally:
        _job.runners = ()
        bound_frames.pop(sys._getframe(), None)


def _through(scope: Scope, *runners: Any) -> Scope:
    if scope.recorder is None:
        return scope
    added = [runner for runner in runners if runner is not None and runner not in scope.runners]
    # A chain of threads that each start the next must not grow for ever.
    return structs.replace(scope, runners=(*scope.runners, *added)[-8:]) if added else scope


def _start_in_scope(start: Callable[..., None], thread: threading.Thread) -> None:
    if (scope := current.get()) is not LIVE:
        in_a_copy = type(getattr(vars(thread).get("_target"), "__self__", None)) is Context
        run = _run_job_in if in_a_copy else run_in
        vars(thread)["run"] = partial(run, _through(scope, thread), thread.run)
    start(thread)


def _submit_in_scope(submit: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    # A pool's threads outlive the case that started them, so each task brings its own scope.
    scope = current.get()
    if scope.recorder is not None:
        scope = _through(scope, running_task())
    return submit(pool, partial(_run_job_in, scope, task), *args, **kwargs)


def _create_task_in_scope(create: Callable[..., Any], loop: Any, *args: Any, **kwargs: Any) -> Any:
    scope = current.get()
    if scope.stream is None:
        return create(loop, *args, **kwargs)
    context = kwargs.get("context")
    if context is not None and context.get(scope_variable, LIVE).stream is not scope.stream:
        with suppress(RuntimeError):  # It is the running context.
            context.run(scope_variable.set, scope)
    return run_in(scope, create, loop, *args, **kwargs)


def _hand_over_in_scope(run: Callable[..., Any], backend: Any, job: Any, *args: Any, **kwargs: Any) -> Any:
    scope = current.get()
    return run(backend, job if scope.stream is None else partial(run_in, scope, job), *args, **kwargs)
