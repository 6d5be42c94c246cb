"""`relive.now()`: a clock that a replay turns back to the time of the recording."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain

from relive.capture.scope import RunningReplay, current
from relive.data import times
from relive.data.findings import Finding
from relive.data.recording import Turn

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> datetime:
    """The real time in UTC. Inside a replay, the time at which the running turn was recorded."""
    replay = current.get().replay
    return datetime.now(UTC) if replay is None else recorded_time(replay)


def recorded_time(replay: RunningReplay) -> datetime:
    """A turn with no time takes the nearest one before it, or else after it."""
    turns = replay.recording.traces
    number = min(_running_turn(replay), len(turns) - 1)
    nearest = chain(range(number, -1, -1), range(number + 1, len(turns)))
    if moment := next((moment for each in nearest for moment in _moments(turns[each]) if moment), None):
        return _EPOCH + timedelta(microseconds=times.to_nanos(moment) // 1000)
    message = "the recording has no times, so the agent was given the real time"
    fix = "if the case depends on the date, give its first turn a startTime in the fixture"
    replay.note(Finding("warning", "no_recorded_time", message, fix=fix, cause=message))
    return datetime.now(UTC)


def _running_turn(replay: RunningReplay) -> int:
    if replay.turn is not None:
        return replay.turn if replay.clock_turn is None else replay.clock_turn
    # In a loop that the user drives, only the calls show how far the agent has come.
    reached = (call.source.turn for call in getattr(replay, "log", ()) if call.source)
    return max([replay.start_turn, *reached])


def _moments(turn: Turn) -> Iterator[str | None]:
    yield turn.start_time
    yield from (each.start_time for each in turn.observations)
    yield turn.end_time
