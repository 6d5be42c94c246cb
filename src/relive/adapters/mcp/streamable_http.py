"""Serving a replay over streamable HTTP, on loopback."""

import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from relive.adapters.mcp import wire
from relive.adapters.mcp.replay import Replay
from relive.adapters.mcp.session import Session
from relive.adapters.mcp.signals import Job
from relive.model.errors import FormatError
from relive.world.loopback import LoopbackHandler, LoopbackServer, Refusal

_SESSION_HEADER = "Mcp-Session-Id"
_PATH = re.compile(r"(?:/mcp(?:/(?P<name>[^/?]+))?)?/?(?:\?.*)?")
_KEEP_ALIVE_SECONDS = 15
_VERSION_HEADER = "MCP-Protocol-Version"
# By JSON-RPC error. Before the stateless revision, a 404 told a client that its session was over.
_STATUSES = dict.fromkeys((wire.INVALID_REQUEST, wire.UNSUPPORTED_VERSION), HTTPStatus.BAD_REQUEST)
_STATELESS_STATUSES = _STATUSES | {
    wire.INVALID_PARAMS: HTTPStatus.BAD_REQUEST,
    wire.METHOD_NOT_FOUND: HTTPStatus.NOT_FOUND,
}


def serve_http(replay: Replay, port: int, on_ready: Callable[[str], None]) -> None:
    """Returns on a stop signal, with every session judged."""
    server = _Server(replay, port)
    job = Job(server.serve_forever)
    on_ready(f"{server.url}/mcp")
    job.wait()
    with server.lock:
        for session in server.sessions.values():
            replay.judge(session)


class _Server(LoopbackServer):
    def __init__(self, replay: Replay, port: int) -> None:
        super().__init__(port, _Handler)
        self.replay = replay
        self.lock = threading.Lock()
        self.sessions: dict[str, Session] = {}
        """By session id. The stateless revision has none, so there the URL's path stands in."""


class _Handler(LoopbackHandler):
    server: _Server

    def do_POST(self) -> None:
        self._serve(self._post)

    def do_GET(self) -> None:
        self._serve(self._hold_stream)

    def do_DELETE(self) -> None:
        self._serve(self._delete)

    def _serve(self, action: Callable[[str], None]) -> None:
        try:
            self.refuse_other_hosts()
            if not (path := _PATH.fullmatch(self.path)):
                raise Refusal(HTTPStatus.NOT_FOUND, "the MCP endpoint is /mcp")
            action(self.headers.get(_SESSION_HEADER) or f"/{path['name'] or ''}")
        except Refusal as refusal:
            self._send(refusal.status, wire.RpcError(wire.INVALID_REQUEST, str(refusal)).reply())

    def _post(self, key: str) -> None:
        try:
            body = self.read_body()
        except Refusal as unread:
            self._send(unread.status, self._session(key).refuse(str(unread), held_a_call=True))
        else:
            self._answer(key, body)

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
        meta = wire.table(wire.table(wire.table(message).get("params")).get("_meta"))
        versions = (meta.get(wire.VERSION_KEY), self.headers.get(_VERSION_HEADER))
        statuses = _STATELESS_STATUSES if wire.STATELESS_VERSION in versions else _STATUSES
        return self._send(statuses.get(code or 0, HTTPStatus.OK), reply, headers)

    def _hold_stream(self, key: str) -> None:
        """Nothing is ever sent on it, but some clients leave with no other sign than closing it."""
        if _SESSION_HEADER not in self.headers:
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "this is streamable HTTP; begin with a POST")
        session = self._session(key)
        self.connection.settimeout(_KEEP_ALIVE_SECONDS)
        with suppress(ConnectionError):
            self.begin(HTTPStatus.OK, {"Content-Type": "text/event-stream", "Connection": "close"})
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
                    raise Refusal(HTTPStatus.NOT_FOUND, "this session is unknown or over; initialize again")
                # Stateless clients of the plain URL cannot be told apart, and never say that they leave.
                sessions[key] = self.server.replay.session(offer_stateless=key != "/")
            return sessions[key]

    def _send(self, status: HTTPStatus, reply: Any = None, headers: dict[str, str] | None = None) -> None:
        body = b"" if reply is None else wire.encode(reply)
        kind = {"Content-Type": "application/json"} if body else {}
        self.send(status, {**kind, **(headers or {})}, body)
