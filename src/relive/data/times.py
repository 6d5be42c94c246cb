"""Times are UTC text of one width, with nanoseconds, so they sort as text and read well."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from relive.data.errors import FormatError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"[.,](?<=\d\d.)(\d+)")
_SECOND = 10**9


def from_nanos(nanos: int) -> str:
    seconds, fraction = divmod(nanos, _SECOND)
    return f"{_whole_second(seconds)}.{fraction:09d}Z"


@lru_cache(maxsize=1024)
def _whole_second(seconds: int) -> str:
    try:
        return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]
    except OverflowError:
        raise FormatError("a time lies outside the years 1 to 9999") from None


def to_nanos(text: str) -> int:
    """Read an ISO 8601 time. One with no zone is UTC."""
    fraction = _FRACTION.search(text)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", text.strip().upper(), count=1))
    except ValueError:
        raise FormatError(
            f"{text[:60]!r} is not an ISO 8601 time; write it like 2025-01-31T09:30:00Z"
        ) from None
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(seconds=1)
    return seconds * _SECOND + (int(fraction[1][:9].ljust(9, "0")) if fraction else 0)


def normalise(text: str) -> str:
    return from_nanos(to_nanos(text))


def now() -> str:
    return from_nanos(time.time_ns())


def steady_clock() -> Callable[[], str]:
    """A `now` for one session. The wall clock can step back; the order of calls must not."""
    offset = time.time_ns() - time.perf_counter_ns()
    return lambda: from_nanos(offset + time.perf_counter_ns())
