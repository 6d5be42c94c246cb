"""The one loop in which a request is tried again."""

import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from urllib3 import Retry, exceptions

from relive.remote.http_client import NoReplyError, Response, TimedOutError

Outcome = Response | NoReplyError


class Retries(Struct, frozen=True):
    """`pauses` are the seconds between tries, unless the service asks for others. No try comes sooner.

    A client with `patience` waits up to that many seconds at a time, and gives each try the whole timeout.
    Any other keeps one deadline for all its tries.
    """

    pauses: tuple[float, ...]
    patience: float | None = None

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
            wait = planned if asked is None else asked
            if wait > (self.patience or deadline - time.monotonic()):
                return outcome
            if self.patience:
                deadline = time.monotonic() + wait + seconds
            pause(outcome, wait)


def asked_pause(outcome: Outcome) -> float | None:
    """The seconds for which a service asks to be left alone, by the most exact way that it says so."""
    if not isinstance(outcome, Response):
        return None
    if (milliseconds := _number(outcome.headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    asked = outcome.headers.get("Retry-After", "")
    if (seconds := _number(asked)) is not None:
        return seconds
    with suppress(exceptions.InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(asked)
    return _googles_delay(outcome.content)


def _googles_delay(content: bytes) -> float | None:
    """A `RetryInfo` among an error's details. Gemini may put the error in a list, and drops the fraction."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        body = json.loads(content)
        for detail in (body[0] if type(body) is list else body)["error"]["details"]:
            if (seconds := _number(detail.get("retryDelay", "").removesuffix("s"))) is not None:
                return seconds + seconds.is_integer()
    return None


def _number(text: Any) -> float | None:
    with suppress(ValueError, TypeError):
        if 0 <= (number := float(text)) < math.inf:
            return number
    return None
