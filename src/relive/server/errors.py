"""Why a request was not served. `status` is the HTTP status that says so."""

from relive.model.errors import ReliveError


class Refusal(ReliveError):
    status = 400


class Unauthorized(Refusal):
    status = 401


class NotFound(Refusal):
    status = 404

    def __init__(self, noun: str, name: str) -> None:
        super().__init__(f"this project has no {noun} {name[:200]!r}")


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class UnsupportedMedia(Refusal):
    status = 415


class Unavailable(Refusal):
    """A fault that passes, so the request should be sent again."""

    status = 503
