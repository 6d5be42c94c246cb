"""Running what stands around the agent (its user, `llm`, judges and scorers) apart from it."""

import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import cached_property
from typing import Any

from relive.capture.scope import narrowed
from relive.run.attempt import Attempt
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import StubOptions


class OwnCode:
    """`wait` blocks until an awaitable has finished on the agents' event loop."""

    def __init__(self, attempt: Attempt, wait: Callable[[Awaitable[Any]], Any]) -> None:
        self._attempt = attempt
        self._wait = wait
        self.running: str | None = None
        """What has its turn now in place of the agent, such as "the judge"."""
        self.seconds = 0.0

    @cached_property
    def _stubs(self) -> Stubs:
        """Tools that this code calls stay stubbed, and are none of the agent's calls."""
        stubs = self._attempt.stubs
        return Stubs(stubs.world, StubOptions(), stubs.start_turn)

    @contextmanager
    def turn_of(self, who: str) -> Iterator[None]:
        self.running, started = who, time.monotonic()
        try:
            yield
        finally:
            self.running = None
            self.seconds += time.monotonic() - started

    def call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Sync or async. Its model calls go live, and are not captured."""
        self._stubs.turn = self._attempt.stubs.turn
        try:
            with self._stubs, narrowed(checking=True):
                result = function(*arguments, **named)
                return self._wait(_without_exit(result)) if inspect.isawaitable(result) else result
        except (Exception, KeyboardInterrupt):
            raise
        except BaseException as error:
            # `sys.exit` or `pytest.skip` in a scorer must not decide how the run ends.
            raise RuntimeError(f"it stopped with {error!r}") from None


async def _without_exit(pending: Awaitable[Any]) -> Any:
    """`sys.exit` in a task would stop the loop, which may be the caller's."""
    try:
        return await pending
    except SystemExit as error:
        raise RuntimeError(f"it stopped with {error!r}") from None


async def off_the_loop(function: Callable[[], Any]) -> Any:
    """Not in the loop's executor, which is small, is the agent's, and holds up the exit."""
    import asyncio
    from concurrent.futures import Future

    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)
