"""The HTTP server through which other processes reach the model, MCP and an attempt."""

import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from relive.data.errors import ReliveError
from relive.data.limits import MAX_REQUEST_BYTES

LOOPBACK_HOST = "127.0.0.1"
LOOPBACK = re.compile(r"(?i)(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_NEVER_POLL = 3600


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
        self.note_malformed: Callable[[str], None] = lambda line: None
        """Gets the first line of a request that is refused before `serve` sees it."""
        self.url = f"http://{host}:{self.server_address[1]}"

    def start(self) -> None:
        """Serve until the process ends, outside any recording or replay that the caller is in."""
        Context().run(threading.Thread(target=self.serve_forever, args=(_NEVER_POLL,), daemon=True).start)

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

    def __getattr__(self, name: str) -> Callable[[], None]:
        """Any other method is served alike."""
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.do_POST

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.server.note_malformed(self.requestline)
        super().send_error(code, message, explain)

    @property
    def wants_web_socket(self) -> bool:
        return self.headers.get("Upgrade", "").lower() == "websocket"

    def has_hung_up(self) -> bool:
        self.connection.setblocking(False)
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        finally:
            self.connection.setblocking(True)

    def log_message(self, format: str, *args: Any) -> None:
        """Stderr is for misses and verdicts."""

    def refuse_other_hosts(self) -> None:
        """A web page can reach loopback too, also under a name of its own that resolves to it."""
        if not all(LOOPBACK.fullmatch(self.headers.get(name, "localhost")) for name in ("Host", "Origin")):
            raise HttpError(HTTPStatus.FORBIDDEN, "Host and Origin must be localhost or 127.0.0.1")

    def read_body(self, most: int = MAX_REQUEST_BYTES) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(_length(self.headers.get("Content-Length", "0"), 10, most))
        body = bytearray()
        while length := _length(self.rfile.readline(64).partition(b";")[0], 16, most - len(body)):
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
        self.wfile.write(b"" if self.command == "HEAD" else body)

    @contextmanager
    def streaming(
        self, status: int, headers: Mapping[str, str], length: str | None
    ) -> Iterator[Callable[[bytes], object]]:
        """Gives a function that sends a piece. If the block raises, the client sees a cut response."""
        has_body = self.command != "HEAD" and status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
        is_chunked = has_body and length is None and self.request_version == "HTTP/1.1"
        framing = {"Transfer-Encoding": "chunked"} if is_chunked else {}
        framing |= {"Content-Length": length} if length else {}
        self.begin(status, {**headers, **framing})
        closes, self.close_connection = self.close_connection, True
        yield self._send_chunk if is_chunked else self.wfile.write
        if is_chunked:
            self._send_chunk(b"")
        self.close_connection = closes or (has_body and not framing)

    def _send_chunk(self, piece: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))


def _length(spelled: str | bytes, base: int, room: int) -> int:
    try:
        length = int(spelled, base)
    except ValueError:
        raise HttpError(HTTPStatus.BAD_REQUEST, "the request's length is not a number") from None
    if not 0 <= length <= room:
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "a request is longer than the limit of 64 MiB")
    return length
