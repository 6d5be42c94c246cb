"""Why a request was not served. `status` is the HTTP status that says so."""

import logging
from functools import cache
from typing import TypeVar

from relive.data.errors import ReliveError, SuiteError

log = logging.getLogger("relive")

_Thing = TypeVar("_Thing")


@cache
def hint(advice: str) -> None:
    """Log it once: an exporter repeats its mistake every few seconds, and few show their user a reply."""
    log.warning("%s", advice)


class Refusal(ReliveError):
    status = 400


class Unauthorized(Refusal):
    status = 401


class NotFound(Refusal):
    status = 404

    def __init__(self, noun: str, name: str) -> None:
        super().__init__(f"this project has no {noun} {name[:200]!r}")


def existing(found: _Thing | None, noun: str, name: str) -> _Thing:
    if found is None:
        raise NotFound(noun, name)
    return found


class Conflict(Refusal):
    status = 409


class Unsound(Refusal, SuiteError):
    """A change would leave a set with a case that cannot be run or passed."""


class Taken(Refusal):
    """The request was to act only on something new, or on a certain version of it."""

    status = 412


class TooLarge(Refusal):
    status = 413


class UnsupportedMedia(Refusal):
    status = 415


class Unavailable(Refusal):
    """A fault that passes, so the request should be sent again."""

    status = 503

    def logged(self) -> "Unavailable":
        """What to tell the caller instead: the cause may name the database's address or tables."""
        log.warning("%s", self, exc_info=self.__cause__)
        return Unavailable("the server or its database is busy or down; try again")
