"""Responses that a client asks for in the background, and fetches later."""

import re
from urllib.parse import parse_qs

from relive.messages.apis.api import Api, Body, Wire

_ONE_RESPONSE = re.compile(r"/responses/([^/]+)/?$")


def fetched_id(method: str, path: str) -> str | None:
    """The response that a request fetches, if that is what it does."""
    found = _ONE_RESPONSE.search(path) if method == "GET" else None
    return found[1] if found else None


def is_unfinished(body: Body) -> bool:
    return body.get("status") in ("queued", "in_progress")


class HeldResponses:
    """A replay answers a background request at once, and gives the same response to whoever fetches it."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Api, Body]] = {}

    def hold(self, api: Api, request: Body, wire: Wire) -> Wire:
        if request.get("background") and wire.status == 200:
            body = api.read_body(wire.content)
            if "id" in body and not is_unfinished(body):
                self._held[body["id"]] = api, body
        return wire

    def fetch(self, method: str, path: str, query: str) -> Wire | None:
        if (held := self._held.get(fetched_id(method, path) or "")) is None:
            return None
        api, body = held
        return api.deliver(body, {"stream": parse_qs(query).get("stream") == ["true"]})
