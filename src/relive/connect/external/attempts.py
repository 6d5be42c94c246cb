"""The one HTTP server of a process through which agents outside it reach their attempts.

/SESSION/tools/NAME   a tool call
/SESSION/mcp          the same tools over MCP
/SESSION/model/...    the recorded model
"""

import logging
import os
import re
import threading
from contextvars import Context
from functools import partial
from http import HTTPStatus
from typing import Self
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from relive.connect.external.endpoint import Endpoint, OutOfTurn
from relive.connect.loopback import LOOPBACK_HOST, LoopbackServer, Refusal
from relive.connect.mcp import wire
from relive.connect.mcp.answers import as_json
from relive.connect.mcp.http_messages import McpHandler
from relive.connect.model_server import ModelHandler
from relive.data.errors import FormatError, SuiteError, UntiedCallError
from relive.data.findings import Finding

_PATH = re.compile(r"/(?P<session>[\w-]+)/(?:tools/+(?P<tool>.+)|(?P<mcp>mcp)/?|model/.*)")
_HOST_AND_PORT = re.compile(r"([\w.-]+)(?::(\d{1,5}))?", re.ASCII)
_HIGHEST_PORT = 65535
_MOST_REMEMBERED = 10_000
_NEVER_POLL = 3600

_lock = threading.Lock()
_listeners: "dict[tuple[str, int], Listener]" = {}


class Address(Struct, frozen=True):
    """Where to listen, and what to tell the agent. A port of 0 is a free one, and then that one."""

    host: str
    port: int
    told_host: str
    told_port: int

    @classmethod
    def read(cls, listen: str | None, advertise: str | None) -> Self:
        host, port = _host_and_port("listen", listen or LOOPBACK_HOST)
        if host == "0.0.0.0" and not advertise:
            raise SuiteError(
                "an agent cannot connect to 0.0.0.0; name this machine as it sees it, "
                "with --advertise or advertise="
            )
        return cls(host, port, *_host_and_port("advertise", advertise or host))


def _host_and_port(option: str, text: str) -> tuple[str, int]:
    found = _HOST_AND_PORT.fullmatch(text)
    if not found or int(found[2] or 0) > _HIGHEST_PORT:
        raise SuiteError(f"{option} is {text!r}; write it as HOST or HOST:PORT, with a name or IPv4 address")
    return found[1], int(found[2] or 0)


def listener_at(address: Address) -> "Listener":
    """It stays open until the process ends, so that a late call is told why it is refused."""
    with _lock:
        if (key := (address.host, address.port)) not in _listeners:
            listener = _listeners[key] = Listener(*key)
            thread = threading.Thread(target=listener.serve_forever, args=(_NEVER_POLL,), daemon=True)
            Context().run(thread.start)
        return _listeners[key]


class Listener(LoopbackServer):
    def __init__(self, host: str, port: int) -> None:
        cure = "change --listen; with --workers, leave its port out"
        super().__init__(port, _Handler, host=host, cure=cure)
        self._running: dict[str, Endpoint] = {}
        self._ended: dict[str, str] = {}
        """The case of each session that is over."""

    def add(self, endpoint: Endpoint, address: Address) -> str:
        """Serve an attempt, and return the start of its URLs."""
        with _lock:
            self._running[endpoint.session] = endpoint
        return f"http://{address.told_host}:{address.told_port or self.server_address[1]}/{endpoint.session}"

    def remove(self, endpoint: Endpoint) -> None:
        with _lock:
            self._running.pop(endpoint.session, None)
            self._ended[endpoint.session] = endpoint.case
            if len(self._ended) > _MOST_REMEMBERED:
                del self._ended[next(iter(self._ended))]

    def endpoint(self, session: str) -> Endpoint:
        with _lock:
            if session in self._running:
                return self._running[session]
            if session in self._ended:
                raise OutOfTurn
        raise Refusal(HTTPStatus.NOT_FOUND, "no attempt has this URL; use the ones that came with the turn")

    def report_late(self, session: str, called: str) -> None:
        """Tell its own attempt. If that has its verdict, tell the running ones, whose call it may be."""
        with _lock:
            own, case = self._running.get(session), self._ended.get(session)
            others = list(self._running.values())
        if own is not None:
            return own.note_late(called)
        cause = f"{called} was called at the URL of a case that had ended, so it was refused"
        fix = "await every call before replying, and use the URLs of each new session"
        for other in others:
            other.note(Finding("warning", "left_over_call", cause, detail=f"of {case}", fix=fix, cause=cause))
        if not others:
            logging.getLogger("relive").warning("%s: %s; %s", case, cause, fix)


class _Handler(McpHandler, ModelHandler):
    """It checks neither Host nor Origin: the session in the path is the secret."""

    server: Listener

    def do_POST(self) -> None:
        self._called: str | None = None
        route = _PATH.fullmatch(urlsplit(self.path).path)
        try:
            if route is None:
                raise Refusal(HTTPStatus.NOT_FOUND, "use toolsUrl/NAME, mcpUrl or modelUrl")
            if route["tool"]:
                self._tool(route["session"], unquote(route["tool"]))
            elif route["mcp"]:
                self._mcp(route["session"])
            else:
                self._model(route["session"])
        except (OutOfTurn, UntiedCallError):
            if route and self._called:
                self.server.report_late(route["session"], self._called)
            self._refuse(HTTPStatus.GONE, "the turn is over, so this call was refused")
        except Refusal as refusal:
            self._refuse(refusal.status, str(refusal))

    do_GET = do_DELETE = do_POST

    def _tool(self, session: str, name: str) -> None:
        self._called = name
        body, endpoint = self._body(session), self.server.endpoint(session)
        try:
            if self.command != "POST":
                raise FormatError(f"{name} was asked for with {self.command}; use POST")
            reply = endpoint.run(partial(endpoint.call_tool, name, wire.parse(body or b"{}")))
        except FormatError as error:
            endpoint.note_unreadable(str(error))
            raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
        self._send_json(HTTPStatus.OK, reply)

    def _mcp(self, session: str) -> None:
        body = self._body(session)
        if b"tools/call" in body:
            self._called = "an MCP tool"
        endpoint = self.server.endpoint(session)
        if self.command != "POST":
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "there is no stream to open, nor a session to end")
        self.answer_mcp(body, lambda _: endpoint.mcp)

    def _model(self, session: str) -> None:
        self._called = "the model"
        body, endpoint = self._body(session), self.server.endpoint(session)
        if not endpoint.serves_model:
            raise Refusal(HTTPStatus.NOT_FOUND, "the model is served only under --model recorded")
        try:
            self.answer_model(body, endpoint.call_model, endpoint.held)
        except Refusal as refusal:
            endpoint.note_unserved(str(refusal))
            self.refuse_model(refusal)

    def _body(self, session: str) -> bytes:
        try:
            return self.read_body()
        except Refusal as refusal:
            self.server.endpoint(session).note_unreadable(str(refusal))
            raise

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send_json(status, {"error": {"type": "ReliveError", "message": f"Relive: {message}"}})

    def _send_json(self, status: HTTPStatus, reply: object) -> None:
        body = as_json(reply, ascii=True).encode()
        self.send(status, {"Content-Type": "application/json"}, body)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_listeners.clear)
