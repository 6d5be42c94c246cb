"""Capturing how one tool call ends."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CoroutineType
from typing import Any

from relive.capture.scope import narrowed
from relive.data.recording import CLASS_KEY, Observation, ToolInfo
from relive.values import exceptions
from relive.values.plain import freeze


class ToolSpan:
    def __init__(self, observation: Observation, tool: ToolInfo, now: Callable[[], str]) -> None:
        self.observation = observation
        self._tool = tool
        self._now = now

    def run(self, answer: Callable[[], Any]) -> Any:
        with self._running():
            value = answer()
        if type(value) is CoroutineType:
            self._tool.awaited = True
            return self.arun(lambda: value)
        return self._returned(value)

    async def arun(self, answer: Callable[[], Awaitable[Any]]) -> Any:
        with self._running():
            return self._returned(await answer())

    @contextmanager
    def _running(self) -> Iterator[None]:
        call = self.observation
        try:
            with narrowed(parent_id=call.id, running=call.name):
                yield
        except Exception as error:
            # A cancelled call has no answer, so only real exceptions count as captured.
            with suppress(Exception):
                call.error, call.raised = exceptions.message_of(error), exceptions.describe(error)
                call.level, call.captured = "ERROR", True
            raise
        finally:
            call.end_time = self._now()

    def _returned(self, value: Any) -> Any:
        call = self.observation
        call.output, call.captured = freeze(value), True
        if type(call.output) is dict and not issubclass(type(value), Mapping):
            call.metadata = {CLASS_KEY: type(value).__qualname__}
        return value
