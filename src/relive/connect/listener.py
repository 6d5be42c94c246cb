"""The HTTP server through which other processes reach the model, MCP and an attempt."""

import re
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from relive.data.errors import ReliveError
from relive.data.limits import MAX_REQUEST_BYTES

LOOPBACK_HOST = "127.0.0.1"
_LOOPBACK = re.compile(r"(?i)(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class HttpError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Listener(ThreadingTCPServer):
    """Hands each request to `serve`, on a thread of its own."""

    # On Windows it would let a second server take a port that is in use.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        serve: "Callable[[HttpRequest], None]",
        port: int = 0,
        *,
        host: str = LOOPBACK_HOST,
        advice: str = "choose another with --port",
    ) -> None:
        try:
            super().__init__((host, port), HttpRequest)
        except OSError as error:
            place = f"port {port}" if host == LOOPBACK_HOST else f"{host}:{port}"
            raise ReliveError(f"cannot listen on {place}: {error.strerror}; {advice}") from None
        self.serve = serve
        self.url = f"http://{host}:{self.server_address[1]}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no error."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class HttpRequest(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.server.serve(self)

    do_GET = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Stderr is for misses and verdicts."""

    def refuse_other_hosts(self) -> None:
        """A web page can reach loopback too, also under a name of its own that resolves to it."""
        if not all(_LOOPBACK.fullmatch(self.headers.get(name, "localhost")) for name in ("Host", "Origin")):
            raise HttpError(HTTPStatus.FORBIDDEN, "Host and Origin must be localhost or 127.0.0.1")

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(_length(self.headers.get("Content-Length", "0"), 10, MAX_REQUEST_BYTES))
        body = bytearray()
        while length := _length(
            self.rfile.readline(64).partition(b";")[0], 16, MAX_REQUEST_BYTES - len(body)
        ):
            body += self.rfile.read(length)
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        # A refused request's body may be unread, so its connection cannot carry another.
        closing = {"Connection": "close"} if status >= HTTPStatus.BAD_REQUEST else {}
        self.begin(status, {**headers, **closing, "Content-Length": str(len(body))})
        self.wfile.write(body)


def _length(spelled: str | bytes, base: int, room: int) -> int:
    try:
        length = int(spelled, base)
    except ValueError:
        raise HttpError(HTTPStatus.BAD_REQUEST, "the request's length is not a number") from None
    if not 0 <= length <= room:
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "a request is longer than the limit of 64 MiB")
    return length
