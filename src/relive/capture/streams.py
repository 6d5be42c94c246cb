"""Standing between a tool's generator and the code that reads it, without either noticing."""

import inspect
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from relive.values.plain import freeze


def is_stream(value: Any) -> bool:
    """A generator that has not begun. One that has cannot be passed on as it is."""
    if type(value) is GeneratorType:
        return inspect.getgeneratorstate(value) == inspect.GEN_CREATED and not inspect.isawaitable(value)
    return type(value) is AsyncGeneratorType and not getattr(value, "ag_suspended", False)


def generator_function(start: Callable[..., Any]) -> Callable[..., Any]:
    """Its generators call `start` at their first step, and then act as the one that it gives."""

    def relay(*args: Any, **kwargs: Any) -> Any:
        return (yield from start(*args, **kwargs))

    return relay


def async_generator_function(start: Callable[..., Any]) -> Callable[..., Any]:
    """The same for async generators, which have no `yield from`."""

    async def relay(*args: Any, **kwargs: Any) -> Any:
        steps = start(*args, **kwargs)
        step = _unseen_by_loop(steps.asend, None)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = steps.asend((yield item))
            except BaseException as error:
                step = steps.athrow(error)

    return relay


def _unseen_by_loop(step: Callable[[Any], Awaitable[Any]], given: Any) -> Awaitable[Any]:
    """A loop closes the generators that it saw begin, all at once. The relay alone must close this one."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return step(given)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class Stream:
    """Keeps what a generator yields as `relayed` is read. Each step runs inside `running`."""

    def __init__(
        self,
        source: Any,
        ended: Callable[["Stream"], object],
        running: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self._source, self._ended, self._running = source, ended, running
        self.items: list[Any] = []
        self.mark: dict[str, Any] = {"async": type(source) is AsyncGeneratorType}
        """What is stored under `STREAM_KEY`."""
        self.is_whole = self.failed = self._was_closed = False
        self.was_steered = False
        """Its reader sent or threw something in, on which the rest may depend."""

    def relayed(self) -> Any:
        relay = (async_generator_function if self.mark["async"] else generator_function)(lambda: self)()
        relay.__name__, relay.__qualname__ = self._source.__name__, self._source.__qualname__
        return relay

    def read_out(self) -> Any:
        """All of its items, or an awaitable for them."""

        async def gathered() -> list[Any]:
            return [item async for item in self.relayed()]

        return gathered() if self.mark["async"] else list(self.relayed())

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        return self._step(self._source.send, None)

    def send(self, value: Any) -> Any:
        self.was_steered = True
        return self._step(self._source.send, value)

    def throw(self, *error: Any) -> Any:
        self.was_steered = True
        return self._step(lambda _: self._source.throw(*error), None)

    def close(self) -> None:
        self._was_closed = True
        self._step(lambda _: self._source.close(), None)

    def asend(self, value: Any) -> Awaitable[Any]:
        self.was_steered |= value is not None
        return self._astep(self._source.asend, value)

    def athrow(self, error: BaseException) -> Awaitable[Any]:
        self._was_closed |= isinstance(error, GeneratorExit)
        self.was_steered |= not isinstance(error, GeneratorExit)
        return self._astep(self._source.athrow, error)

    def _step(self, step: Callable[[Any], Any], given: Any) -> Any:
        try:
            with self._running():
                try:
                    return self._kept(step(given))
                except StopIteration as end:
                    returned = end.value
        except Exception:
            self._end(failed=True)
            raise
        if returned is not None:
            self.mark["returned"] = freeze(returned)
        self._end(failed=False)
        raise StopIteration(returned)

    async def _astep(self, step: Callable[[Any], Awaitable[Any]], given: Any) -> Any:
        try:
            with self._running():
                try:
                    return self._kept(await _unseen_by_loop(step, given))
                except StopAsyncIteration:
                    pass
        except Exception:
            self._end(failed=True)
            raise
        self._end(failed=False)
        raise StopAsyncIteration

    def _kept(self, item: Any) -> Any:
        self.items.append(freeze(item))
        return item

    def _end(self, *, failed: bool) -> None:
        self.failed, self.is_whole = failed, not (self._was_closed or self.was_steered)
        self._ended(self)
