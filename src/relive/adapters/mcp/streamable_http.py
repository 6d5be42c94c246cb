"""Serving a replay over streamable HTTP, on loopback."""

import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from relive.adapters.mcp import wire
from relive.adapters.mcp.replay import Replay
from relive.adapters.mcp.session import Session
from relive.adapters.mcp.signals import Job
from relive.model.errors import FormatError, ReliveError

_SESSION_HEADER = "Mcp-Session-Id"
_LOOPBACK = re.compile(r"(?i)(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_PATH = re.compile(r"(?:/mcp(?:/(?P<name>[^/?]+))?)?/?(?:\?.*)?")
_KEEP_ALIVE_SECONDS = 15


def serve_http(replay: Replay, port: int, on_ready: Callable[[str], None]) -> None:
    """Returns on a stop signal, with every session judged."""
    try:
        server = _Server(replay, port)
    except OSError as error:
        raise ReliveError(f"cannot listen on port {port}: {error.strerror}; choose another --port") from None
    job = Job(server.serve_forever)
    on_ready(f"http://127.0.0.1:{server.server_address[1]}/mcp")
    job.wait()
    with server.lock:
        for session in server.sessions.values():
            replay.judge(session)


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, replay: Replay, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.replay = replay
        self.lock = threading.Lock()
        self.sessions: dict[str, Session] = {}
        """By session id. The stateless revision has none, so there the URL's path stands in."""


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status = status
        self.reply = wire.RpcError(wire.INVALID_REQUEST, message).reply()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stderr is for verdicts."""

    def do_POST(self) -> None:
        self._serve(self._post)

    def do_GET(self) -> None:
        self._serve(self._hold_stream)

    def do_DELETE(self) -> None:
        self._serve(self._delete)

    def _serve(self, action: Callable[[str], None]) -> None:
        try:
            # A web page can reach loopback too, also under a name of its own that resolves to it.
            places = (self.headers.get("Host", ""), self.headers.get("Origin", "localhost"))
            if not all(map(_LOOPBACK.fullmatch, places)):
                raise _Refusal(HTTPStatus.FORBIDDEN, "Host and Origin must be localhost or 127.0.0.1")
            if not (path := _PATH.fullmatch(self.path)):
                raise _Refusal(HTTPStatus.NOT_FOUND, "the MCP endpoint is /mcp")
            action(self.headers.get(_SESSION_HEADER) or f"/{path['name'] or ''}")
        except _Refusal as refusal:
            # The request's body may be unread, so the connection cannot serve another.
            self._send(refusal.status, refusal.reply, {"Connection": "close"})

    def _post(self, key: str) -> None:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,20}", length):
            self._refuse_unread(key, HTTPStatus.LENGTH_REQUIRED, "a request needs a Content-Length")
        elif int(length) > wire.MAX_BYTES:
            self._refuse_unread(key, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, wire.TOO_LONG)
        else:
            self._answer(key, self.rfile.read(int(length)))

    def _refuse_unread(self, key: str, status: HTTPStatus, problem: str) -> None:
        self._send(status, self._session(key).refuse(problem, held_a_call=True), {"Connection": "close"})

    def _answer(self, key: str, body: bytes) -> None:
        try:
            message = wire.parse(body)
        except FormatError as error:
            refusal = self._session(key).refuse(str(error), held_a_call=b"tools/call" in body)
            return self._send(HTTPStatus.BAD_REQUEST, refusal)
        headers = {}
        if wire.table(message).get("method") == "initialize":
            key = headers[_SESSION_HEADER] = secrets.token_hex(16)
        reply = self._session(key, new=bool(headers)).answer(message)
        if reply is None:
            return self._send(HTTPStatus.ACCEPTED)
        code = wire.table(wire.table(reply).get("error")).get("code")
        invalid = code in (wire.INVALID_REQUEST, wire.UNSUPPORTED_VERSION)
        return self._send(HTTPStatus.BAD_REQUEST if invalid else HTTPStatus.OK, reply, headers)

    def _hold_stream(self, key: str) -> None:
        """Nothing is ever sent on it, but some clients leave with no other sign than closing it."""
        if _SESSION_HEADER not in self.headers:
            raise _Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "this is streamable HTTP; begin with a POST")
        session = self._session(key)
        self.connection.settimeout(_KEEP_ALIVE_SECONDS)
        with suppress(ConnectionError):
            self._begin(HTTPStatus.OK, {"Content-Type": "text/event-stream", "Connection": "close"})
            while True:
                try:
                    self.connection.recv(1)
                    break
                except TimeoutError:
                    self.wfile.write(b":\n\n")
        self.server.replay.judge(session)

    def _delete(self, key: str) -> None:
        session = self._session(key)
        with self.server.lock:
            self.server.sessions.pop(key, None)
            self.server.replay.judge(session)
        self._send(HTTPStatus.OK)

    def _session(self, key: str, *, new: bool = False) -> Session:
        sessions = self.server.sessions
        with self.server.lock:
            if key not in sessions:
                if not new and _SESSION_HEADER in self.headers:
                    raise _Refusal(HTTPStatus.NOT_FOUND, "this session is unknown or over; initialize again")
                # Stateless clients of the plain URL cannot be told apart, and never say that they leave.
                sessions[key] = self.server.replay.session(offer_stateless=key != "/")
            return sessions[key]

    def _send(self, status: HTTPStatus, reply: Any = None, headers: dict[str, str] | None = None) -> None:
        body = b"" if reply is None else wire.encode(reply)
        kind = {"Content-Type": "application/json"} if body else {}
        self._begin(status, {**kind, "Content-Length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def _begin(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
