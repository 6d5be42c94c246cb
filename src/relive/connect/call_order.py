"""Answering the parallel calls of one model reply in their recorded order.

Frameworks run them on threads. Left to that race, a read could come before or after the write beside it, and
the same agent would pass one replay and drift in the next.
"""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import asynccontextmanager, contextmanager, suppress

from msgspec import Struct, field

from relive.capture.scope import RunningReplay
from relive.connect.attached_run import kept_for_replay, running_replay
from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.messages.message import ToolCall, reply_calls

# An earlier call may never come: the framework may refuse it, or run the calls one by one.
_PATIENCE_SECONDS = 2.0

_lock = threading.Lock()


class _QueuePlace(Struct):
    earlier: list[Future[None]] = []
    answered: Future[None] = field(default_factory=Future)


class _Order:
    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self._places: dict[tuple[str, str | None], _QueuePlace] = {}
        self._positions: dict[object, deque[int]] = defaultdict(deque)
        turns = replay.recording.traces[replay.start_turn :]
        for position, call in enumerate(call for turn in turns for call in turn.tool_calls):
            if type(call.stored_input) is dict and call.metadata.get(APPROVAL_KEY) != REJECTED:
                self._positions[replay.recorded_key(call.name, call.stored_input)].append(position)

    def place_of(self, call_id: str) -> _QueuePlace:
        for generation in reversed(self._replay.generations):
            calls = reply_calls(generation.output or {})
            if any(each.id == call_id for each in calls):
                if (generation.id, call_id) not in self._places:
                    self._line_up(generation.id, calls)
                return self._places[generation.id, call_id]
        return _QueuePlace()

    def _line_up(self, reply_id: str, calls: list[ToolCall]) -> None:
        """A call that the recording lacks waits for none, and none waits for it."""
        recorded: dict[int, _QueuePlace] = {}
        for call in calls:
            place = self._places[reply_id, call.id] = _QueuePlace()
            if positions := self._positions.get(
                self._replay.recorded_key(call.qualified_name, call.input or {})
            ):
                recorded[positions.popleft()] = place
        earlier: list[Future[None]] = []
        for _, place in sorted(recorded.items()):
            place.earlier, earlier = earlier, [*earlier, place.answered]


@contextmanager
def _place_of(call_id: str | None) -> Iterator[list[Future[None]]]:
    """Gives the earlier calls that are still to be answered."""
    if running_replay() is None or call_id is None:
        yield []
        return
    with _lock:
        place = kept_for_replay(_Order).place_of(call_id)
    try:
        yield [each for each in place.earlier if not each.done()]
    finally:
        # A call that is tried again comes with the same id.
        with suppress(InvalidStateError):
            place.answered.set_result(None)


@contextmanager
def in_recorded_order(call_id: str | None) -> Iterator[None]:
    with _place_of(call_id) as earlier:
        wait(earlier, _PATIENCE_SECONDS)
        yield


@asynccontextmanager
async def ain_recorded_order(call_id: str | None) -> AsyncIterator[None]:
    with _place_of(call_id) as earlier:
        if earlier:
            await asyncio.wait([*map(asyncio.wrap_future, earlier)], timeout=_PATIENCE_SECONDS)
        yield
