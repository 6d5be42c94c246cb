"""Passing a request on to its provider, and the response back. Nothing here keeps or shows a header."""

import selectors
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import urllib3

from relive.capture.scope import narrowed
from relive.connect.listener import LOOPBACK, HttpRequest
from relive.connect.proxy.providers import Target
from relive.data.errors import ReliveError
from relive.messages.apis import api_at, api_for_errors
from relive.messages.apis.api import Wire
from relive.messages.apis.traffic import SentRequest
from relive.remote.http_client import HttpClient, NoReplyError, basic_authorization, no_reply

_HOP_BY_HOP = ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
_NOT_SENT = ("host", "content-length", "accept-encoding", "expect")
# All providers share Relive's host, so a client would send one's cookies to another.
_NOT_RETURNED = ("date", "server", "set-cookie", "alt-svc", "content-length")
_LINKS = ("location", "x-goog-upload-url")
# The client has a time-out of its own. This one only frees the thread.
_TIMEOUT = urllib3.Timeout(connect=30, read=3600)
_PIECE_BYTES = 1 << 16

_client = HttpClient(idle_seconds=120)


class Forwarding:
    """One request of a client. `failure` says why the provider gave no whole response to it."""

    def __init__(self, request: HttpRequest, sent: SentRequest, target: Target) -> None:
        self._request, self._sent, self._target = request, sent, target
        self.status: int | None = None
        self.failure: str | None = None

    def fetch(self, content: bytes | None = None) -> Wire:
        """The whole response, to another body if one is given."""
        try:
            with self._opened(content) as response:
                return Wire(response.status, self._headers_of(response), b"".join(_pieces(response)))
        except NoReplyError:
            return self.bad_gateway()

    def relay(self, keep: Callable[[bytes], object] = len) -> None:
        """Give the client each piece as it comes. `keep` gets it first."""
        try:
            with self._opened(None) as response:
                if response.status == HTTPStatus.SWITCHING_PROTOCOLS:
                    return self._tunnel(response)
                is_plain = "content-encoding" not in response.headers
                length = response.headers.get("content-length") if is_plain else None
                with self._request.streaming(response.status, self._headers_of(response), length) as write:
                    for piece in _pieces(response):
                        keep(piece)
                        write(piece)
        except NoReplyError:
            if self.status is None:
                wire = self.bad_gateway()
                self._request.send(wire.status, wire.headers, wire.content)

    def bad_gateway(self) -> Wire:
        api = api_at(self._sent.path) or api_for_errors(self._sent.headers)
        wire = api.refuse(HTTPStatus.BAD_GATEWAY, f"Relive: {self.failure}", "provider_failed")
        # The client would have tried again after a lost connection.
        del wire.headers["x-should-retry"]
        return wire

    @contextmanager
    def _opened(self, content: bytes | None) -> Iterator[urllib3.BaseHTTPResponse]:
        sent, target, origin = self._sent, self._target, urlsplit(self._target.origin)
        url = f"{origin.scheme}://{target.host}{target.path}{sent.query and '?'}{sent.query}"
        body, headers = content or sent.content, _end_to_end(sent.headers, _NOT_SENT)
        headers["accept-encoding"] = "gzip"
        if origin.username:
            headers["authorization"] = basic_authorization(origin.netloc.rpartition("@")[0])
        if self._request.wants_web_socket:
            headers |= {"connection": "Upgrade", "upgrade": "websocket"}
        self.status = self.failure = response = None
        try:
            if target.signer:
                # It may fetch credentials, and that is no request of this process's own agent.
                with narrowed(checking=True):
                    headers = target.signer.signed(sent.method, url, headers, body)
            direct = bool(LOOPBACK.fullmatch(target.host))
            response = _client.open(sent.method, url, body or None, headers, _TIMEOUT, direct=direct)
            self.status = response.status
            yield response
        except (urllib3.exceptions.HTTPError, ReliveError, NoReplyError) as error:
            verb = "could not be reached" if response is None else "broke its response off"
            self.failure = f"{target.host} {verb}: {no_reply(error)}"
            raise NoReplyError(self.failure) from None
        finally:
            if response is not None:
                # One that was read to its end has given its connection back.
                response.close()

    def _headers_of(self, response: urllib3.BaseHTTPResponse) -> dict[str, str]:
        headers = _end_to_end(response.headers, _NOT_RETURNED)
        if headers.get("content-encoding") in urllib3.HTTPResponse.CONTENT_DECODERS:
            del headers["content-encoding"]
        ours = urlsplit(self._request.path).path.removesuffix(self._sent.path) + self._target.prefix
        for name in filter(headers.get, _LINKS if self._target.prefix else ()):
            link = urlsplit(headers[name])
            if link.netloc in ("", self._target.host) and link.path.startswith("/"):
                host = self._sent.headers.get("host", "")
                headers[name] = link._replace(scheme="http", netloc=host, path=ours + link.path).geturl()
        return headers

    def _tunnel(self, response: Any) -> None:
        """A WebSocket, such as that of a realtime API, is carried but not read."""
        request, provider = self._request, response.connection.sock
        request.begin(
            response.status, {**self._headers_of(response), "Connection": "Upgrade", "Upgrade": "websocket"}
        )
        request.close_connection = True
        # The provider's first frames may have been read along with its headers.
        provider.setblocking(False)
        with suppress(ssl.SSLWantReadError):
            request.wfile.write(response._fp.fp.read1(_PIECE_BYTES) or b"")
        provider.setblocking(True)
        with selectors.DefaultSelector() as selector, suppress(OSError):
            selector.register(provider, selectors.EVENT_READ, request.connection)
            selector.register(request.connection, selectors.EVENT_READ, provider)
            while True:
                ready: Any = selector.select()[0][0]
                if not (piece := ready.fileobj.recv(_PIECE_BYTES)):
                    return
                ready.data.sendall(piece)


def _pieces(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    while piece := response.read1(_PIECE_BYTES):
        yield piece
    response.release_conn()


def _end_to_end(headers: Mapping[str, str], left_out: tuple[str, ...]) -> dict[str, str]:
    named = headers.get("connection", "").lower().replace(",", " ").split()
    lowered = ((name.lower(), headers[name]) for name in headers)
    return {
        name: value
        for name, value in lowered
        if name not in (*_HOP_BY_HOP, *named, *left_out) and not name.startswith("proxy-")
    }
