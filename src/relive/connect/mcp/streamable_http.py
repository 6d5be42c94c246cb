"""Serving a replay over streamable HTTP, on loopback."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

from relive.connect.listener import HttpError, HttpRequest, Listener
from relive.connect.mcp import wire
from relive.connect.mcp.http_messages import SESSION_HEADER, answer_mcp, send_mcp
from relive.connect.mcp.replay import McpReplay
from relive.connect.mcp.session import McpSession
from relive.connect.mcp.signals import StoppableJob

_PATH = re.compile(r"(?:/mcp(?:/(?P<name>[^/?]+))?)?/?(?:\?.*)?")
_KEEP_ALIVE_SECONDS = 15


def serve_http(replay: McpReplay, port: int, on_ready: Callable[[str], None]) -> None:
    """Returns on a stop signal, with every session judged."""
    sessions = _Sessions(replay)
    listener = Listener(sessions.serve, port)
    job = StoppableJob(listener.serve_forever)
    on_ready(f"{listener.url}/mcp")
    job.wait()
    sessions.judge_all()


class _Sessions:
    def __init__(self, replay: McpReplay) -> None:
        self._replay = replay
        self._lock = threading.Lock()
        self._open: dict[str, McpSession] = {}
        """By session id. The stateless revision has none, so there the URL's path stands in."""

    def serve(self, request: HttpRequest) -> None:
        try:
            request.refuse_other_hosts()
            methods = {"POST": self._post, "GET": self._hold_stream, "DELETE": self._delete}
            if request.command not in methods:
                raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "use POST, GET or DELETE")
            methods[request.command](request)
        except HttpError as error:
            send_mcp(request, error.status, wire.RpcError(wire.INVALID_REQUEST, str(error)).reply())

    def judge_all(self) -> None:
        with self._lock:
            for session in self._open.values():
                self._replay.judge(session)

    def _post(self, request: HttpRequest) -> None:
        try:
            body = request.read_body()
        except HttpError as unread:
            send_mcp(request, unread.status, self._session(request).refuse(str(unread), held_a_call=True))
        else:
            answer_mcp(request, body, partial(self._session, request))

    def _hold_stream(self, request: HttpRequest) -> None:
        """Nothing is ever sent on it, but some clients leave with no other sign than closing it."""
        if SESSION_HEADER not in request.headers and _PATH.fullmatch(request.path):
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "this is streamable HTTP; begin with a POST")
        session = self._session(request)
        request.connection.settimeout(_KEEP_ALIVE_SECONDS)
        with suppress(ConnectionError):
            request.begin(HTTPStatus.OK, {"Content-Type": "text/event-stream", "Connection": "close"})
            while True:
                try:
                    request.connection.recv(1)
                    break
                except TimeoutError:
                    request.wfile.write(b":\n\n")
        self._replay.judge(session)

    def _delete(self, request: HttpRequest) -> None:
        session = self._session(request)
        with self._lock:
            self._open.pop(_key(request), None)
            self._replay.judge(session)
        send_mcp(request, HTTPStatus.OK)

    def _session(self, request: HttpRequest, new_id: str | None = None) -> McpSession:
        key, name = new_id or _key(request), _case_name(request)
        with self._lock:
            if key not in self._open:
                if not new_id and SESSION_HEADER in request.headers:
                    raise HttpError(HTTPStatus.NOT_FOUND, "this session is unknown or over; initialize again")
                if (case := self._replay.case_named(name)) is None:
                    raise HttpError(HTTPStatus.NOT_FOUND, "the URL names no case; use /mcp/CASE")
                # Stateless clients of the plain URL cannot be told apart, and never say that they leave.
                self._open[key] = self._replay.session(case, offer_stateless=key != "/")
            return self._open[key]


def _key(request: HttpRequest) -> str:
    return request.headers.get(SESSION_HEADER) or f"/{_case_name(request)}"


def _case_name(request: HttpRequest) -> str:
    if not (path := _PATH.fullmatch(request.path)):
        raise HttpError(HTTPStatus.NOT_FOUND, "the MCP endpoint is /mcp")
    return unquote(path["name"] or "")
