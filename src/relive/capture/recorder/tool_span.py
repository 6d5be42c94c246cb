"""Capturing how one tool call ends."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from relive.capture.scope import narrowed
from relive.capture.streams import Stream, is_stream
from relive.data.recording import CLASS_KEY, STREAM_KEY, Observation, ToolInfo
from relive.values import exceptions
from relive.values.context import Fields, as_metadata
from relive.values.plain import freeze

if TYPE_CHECKING:
    from relive.capture.context.live import LiveContext


class ToolSpan:
    def __init__(self, observation: Observation, tool: ToolInfo, now: Callable[[], str]) -> None:
        self.observation = observation
        self._tool = tool
        self._now = now
        self._watched: tuple[LiveContext, Fields] | None = None

    def watch(self, context: "LiveContext") -> None:
        if (before := context.read()) is not None:
            self._watched = context, before

    def run(self, answer: Callable[[], Any]) -> Any:
        with self._running():
            if type(value := answer()) is not CoroutineType:
                return self._returned(value)
        self._tool.awaited = True
        return self.arun(lambda: value)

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
            self._keep_context()
            raise
        finally:
            call.end_time = self._now()

    def _keep_context(self) -> None:
        if self._watched:
            call, (context, before) = self.observation, self._watched
            named = [call.input, None if self._tool.writes else call.output]
            if (changes := context.changes_since(before, named)) or not context.has_nothing(before):
                call.metadata = call.metadata | as_metadata(before, changes)

    def _returned(self, value: Any) -> Any:
        if is_stream(value):
            return Stream(value, self._streamed, self._running).relayed()
        call = self.observation
        call.output, call.captured = freeze(value), True
        if type(call.output) is dict and not issubclass(type(value), Mapping):
            call.metadata = call.metadata | {CLASS_KEY: type(value).__qualname__}
        self._keep_context()
        return value

    def _streamed(self, stream: Stream) -> None:
        call = self.observation
        if not stream.is_whole:
            # What its reader made of it is no answer of the tool, nor is it a failure.
            call.error, call.raised, call.level, call.captured = None, None, "DEFAULT", False
            return
        call.output, call.captured = stream.items, True
        call.metadata = call.metadata | {STREAM_KEY: stream.mark}
        self._keep_context()
