"""The one loop in which a request is tried again."""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from urllib3 import Retry, exceptions

from relive.remote.http_client import NoReplyError, Response, TimedOutError

Outcome = Response | NoReplyError


class Retries(Struct, frozen=True):
    """`pauses` are the seconds between tries, unless the server's `Retry-After` asks for others.

    A patient client waits for as long as it is asked to, up to `longest_pause`, and gives each try the whole
    timeout. Any other keeps one deadline for all its tries.
    """

    pauses: tuple[float, ...]
    longest_pause: float
    is_patient: bool = False

    def run(
        self,
        send: Callable[[float], Response],
        seconds: float,
        may_pass: Callable[[Outcome], bool],
        pause: Callable[[Outcome, float], None] = lambda _, seconds: time.sleep(seconds),
    ) -> Outcome:
        """The last try's outcome. `send` gets the seconds that it has. A time-out is not tried again."""
        deadline, pauses = time.monotonic() + seconds, list(self.pauses)
        while True:
            try:
                outcome: Outcome = send(max(deadline - time.monotonic(), 0.001))
            except NoReplyError as error:
                outcome = error
            if not pauses or isinstance(outcome, TimedOutError) or not may_pass(outcome):
                return outcome
            planned, asked = pauses.pop(0), asked_pause(outcome)
            wait = planned if asked is None else min(asked, self.longest_pause)
            if self.is_patient:
                deadline = time.monotonic() + wait + seconds
            if self.is_too_long(asked) or time.monotonic() + wait >= deadline:
                return outcome
            pause(outcome, wait)

    def is_too_long(self, asked: float | None) -> bool:
        return self.is_patient and asked is not None and asked > self.longest_pause


def asked_pause(outcome: Outcome) -> float | None:
    """`Retry-After` holds seconds or a date."""
    asked = outcome.headers.get("Retry-After", "") if isinstance(outcome, Response) else ""
    if asked.replace(".", "", 1).isdecimal():
        return float(asked)
    with suppress(exceptions.InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(asked)
    return None
