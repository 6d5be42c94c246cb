"""Running the real function that answers a call, be it plain, async or a generator."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from msgspec import Struct

from relive.capture.leases import Lease
from relive.capture.scope import RunningReplay, current, narrowed
from relive.capture.streams import Stream, is_stream
from relive.capture.tool_calls import settled
from relive.data.calls import Call

enclosing_call: ContextVar[Call | None] = ContextVar("relive_enclosing_call", default=None)
"""The call whose real function is running."""


class RealRun(Struct):
    replay: RunningReplay
    log: list[Call]
    call: Call
    name: str
    """As the agent called it."""
    on_result: Callable[[Call, Any], Any]
    on_error: Callable[[Call, Exception], None]
    relay: Callable[[Call, Stream], Any]
    """Hands a generator to the agent."""

    def start(self, function: Callable[[], Any]) -> Any:
        with self._running():
            result = function()
        return self._await(result) if inspect.isawaitable(result) else self._returned(result)

    async def _await(self, pending: Awaitable[Any]) -> Any:
        with self._running():
            result = await pending
        return await settled(self._returned(result))

    def _returned(self, result: Any) -> Any:
        if is_stream(result):
            return self.relay(self.call, Stream(result, self._stream_ended, self._running))
        return self.on_result(self.call, result)

    def _stream_ended(self, stream: Stream) -> None:
        self.call.calls_before_answer = len(self.log)
        if stream.is_whole and not stream.failed:
            self.call.stream = stream.mark
            self.on_result(self.call, stream.items)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Let this one tool run for real. Others that it calls still go to the stubs."""
        outer = enclosing_call.get()
        enclosing_call.set(self.call)
        # A bare registry ties nothing to the stubs, but what a live function calls must not go live too.
        lease = nullcontext() if current.get().lease else Lease(lambda: self.replay)
        try:
            with lease, narrowed(running=self.name):
                yield
        except Exception as error:
            self.on_error(self.call, error)
            raise
        finally:
            enclosing_call.set(outer)
