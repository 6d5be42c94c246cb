"""Readings of the clock, and times that lie a fixed offset from it."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

_DAY = 86_400
# Seconds since 1970 have ten digits, and each finer unit has three more.
_EPOCH = re.compile(r"(\d{10}(?:\d{3}){0,3})(\.\d+)?")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


class Moment(NamedTuple):
    seconds: float
    """Since 1970. A time with no zone is read as UTC."""
    step: int
    """What it may have been cut to: a second, a minute or a day."""
    form: str
    has_zone: bool


def moment_in(word: str) -> Moment | None:
    if epoch := _EPOCH.fullmatch(word):
        seconds = float(word) / 10 ** (len(epoch[1]) - 10)
        return Moment(seconds, 1 if seconds % 60 else 60, f"{len(epoch[1])} digits", True)
    form = "date" if len(word) == len("2000-01-01") else "time"
    if _TIME_OF_DAY.fullmatch(word):
        word, form = f"{datetime.now(UTC).date()}T{word}", "time of day"
    with suppress(ValueError, OverflowError):
        if word[4:5] == "-":
            read = datetime.fromisoformat(word)
            seconds = read.replace(tzinfo=read.tzinfo or UTC).timestamp()
            step = _DAY if form == "date" else 1 if seconds % 60 else 60
            return Moment(seconds, step, form, read.tzinfo is not None)
    return None


class Period(Struct):
    """When a sandbox was open, in seconds since 1970."""

    start: float
    end: float

    def has_reading(self, moment: Moment) -> bool:
        zones = (0,) if moment.has_zone else (0, time.localtime(self.start).tm_gmtoff)
        # A database may round to the second, or have a clock of its own.
        periods = (Period(self.start + zone - 1, self.end + zone + 1) for zone in zones)
        return any(least <= 0 <= most for least, most in (each.offsets(moment) for each in periods))

    def offsets(self, moment: Moment) -> tuple[float, float]:
        """The least and the most that a time can have been ahead of the clock, when it was made."""
        cut, start, end = (each - each % moment.step for each in (moment.seconds, self.start, self.end))
        return cut - end, cut - start


def have_one_offset(*made: tuple[Moment, Period]) -> bool:
    step = min(moment.step for moment, _ in made)
    least, most = zip(*(period.offsets(moment._replace(step=step)) for moment, period in made), strict=True)
    return bool(max(least) <= min(most))
