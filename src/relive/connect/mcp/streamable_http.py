"""Serving a replay over streamable HTTP, on loopback."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

from relive.connect.loopback import LoopbackServer, Refusal
from relive.connect.mcp import wire
from relive.connect.mcp.http_messages import SESSION_HEADER, McpHandler
from relive.connect.mcp.replay import Replay
from relive.connect.mcp.session import Session
from relive.connect.mcp.signals import Job

_PATH = re.compile(r"(?:/mcp(?:/(?P<name>[^/?]+))?)?/?(?:\?.*)?")
_KEEP_ALIVE_SECONDS = 15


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


class _Handler(McpHandler):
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
            self._name = unquote(path["name"] or "")
            action(self.headers.get(SESSION_HEADER) or f"/{self._name}")
        except Refusal as refusal:
            self.send_mcp(refusal.status, wire.RpcError(wire.INVALID_REQUEST, str(refusal)).reply())

    def _post(self, key: str) -> None:
        try:
            body = self.read_body()
        except Refusal as unread:
            self.send_mcp(unread.status, self._session(key).refuse(str(unread), held_a_call=True))
        else:
            self.answer_mcp(body, partial(self._session, key))

    def _hold_stream(self, key: str) -> None:
        """Nothing is ever sent on it, but some clients leave with no other sign than closing it."""
        if SESSION_HEADER not in self.headers:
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
        self.send_mcp(HTTPStatus.OK)

    def _session(self, key: str, new_id: str | None = None) -> Session:
        sessions, replay, key = self.server.sessions, self.server.replay, new_id or key
        with self.server.lock:
            if key not in sessions:
                if not new_id and SESSION_HEADER in self.headers:
                    raise Refusal(HTTPStatus.NOT_FOUND, "this session is unknown or over; initialize again")
                if (case := replay.case_named(self._name)) is None:
                    raise Refusal(HTTPStatus.NOT_FOUND, "the URL names no case; use /mcp/CASE")
                # Stateless clients of the plain URL cannot be told apart, and never say that they leave.
                sessions[key] = replay.session(case, offer_stateless=key != "/")
            return sessions[key]
