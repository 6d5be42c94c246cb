"""The one HTTP server of a process through which agents outside it reach their attempts.

/SESSION/tools            the names of the tools that the agent will call here
/SESSION/tools/NAME       a tool call; DELETE says that its stream was left unfinished
/SESSION/mcp              the same tools over MCP
/SESSION/model/...        the recorded model
/SESSION/live-model/...   the way to the provider
"""

import logging
import os
import re
import threading
from functools import partial
from http import HTTPStatus
from typing import Self
from urllib.parse import unquote

from msgspec import Struct

from relive.connect.external.endpoint import Endpoint, OutOfTurn
from relive.connect.external.models import ModelEndpoint
from relive.connect.listener import LOOPBACK_HOST, HttpError, HttpRequest, Listener
from relive.connect.mcp import wire
from relive.connect.mcp.http_messages import answer_mcp
from relive.connect.plain_json import as_json
from relive.connect.stub_calls import unreadable_call
from relive.data.errors import FormatError, SuiteError, UntiedCallError
from relive.data.findings import Finding

_SESSION = re.compile(r"/+([0-9a-f]{32})")
_ROUTE = re.compile(
    r"/(?:(?P<tools>tools)(?:/+(?P<tool>.*))?|(?P<mcp>mcp)/?|(?P<live>live-)?model(?P<model>/.*))"
)
_HOST_AND_PORT = re.compile(r"([\w.-]+)(?::(\d{1,5}))?", re.ASCII)
_HIGHEST_PORT = 65535
_MOST_REMEMBERED = 10_000

_lock = threading.Lock()
_listeners: "dict[tuple[str, int], Attempts]" = {}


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


def attempts_at(address: Address) -> "Attempts":
    """They are served until the process ends, so that a late call is told why it is refused."""
    with _lock:
        if (key := (address.host, address.port)) not in _listeners:
            _listeners[key] = Attempts(*key)
        return _listeners[key]


class Attempts:
    """It checks neither Host nor Origin: the session in the path is the secret."""

    def __init__(self, host: str, port: int) -> None:
        self._running: dict[str, Endpoint] = {}
        self._models: dict[str, ModelEndpoint] = {}
        self._ended: dict[str, str] = {}
        """The case of each session that is over."""
        advice = "change --listen; with --workers, leave its port out"
        listener = Listener(self._serve, port, host=host, advice=advice)
        listener.note_malformed = self._note_malformed
        self._port = listener.server_address[1]
        listener.start()

    def add(self, endpoint: Endpoint, model: ModelEndpoint, address: Address) -> str:
        """Serve an attempt, and return the start of its URLs."""
        with _lock:
            self._running[endpoint.session], self._models[endpoint.session] = endpoint, model
        return f"http://{address.told_host}:{address.told_port or self._port}/{endpoint.session}"

    def remove(self, endpoint: Endpoint) -> None:
        with _lock:
            self._running.pop(endpoint.session, None)
            self._models.pop(endpoint.session, None)
            self._ended[endpoint.session] = endpoint.case
            if len(self._ended) > _MOST_REMEMBERED:
                del self._ended[next(iter(self._ended))]

    def _endpoint(self, session: str) -> tuple[Endpoint, ModelEndpoint]:
        with _lock:
            if session in self._running:
                return self._running[session], self._models[session]
            if session in self._ended:
                raise OutOfTurn
        raise HttpError(HTTPStatus.NOT_FOUND, "no attempt has this URL; use the ones that came with the turn")

    def _report_late(self, session: str, called: str) -> None:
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

    def _note_refusal(self, method: str, session: str, problem: str) -> None:
        """It may have been a forbidden call. One that has lost its session may be any running attempt's."""
        with _lock:
            suspects = [self._running[session]] if session in self._running else []
            if not session and method == "POST":
                suspects = list(self._running.values())
        for each in suspects:
            each.note(unreadable_call(problem))

    def _note_malformed(self, line: str) -> None:
        method, _, target = line.partition(" ")
        self._note_refusal(method, _split(target)[0], "the request is not valid HTTP")

    def _serve(self, request: HttpRequest) -> None:
        session, path = _split(request.path)
        called = None
        try:
            body, route = request.read_body(), _ROUTE.fullmatch(path)
            called = _called(route, body) if route else path
            endpoint, model = self._endpoint(session)
            if route is None:
                raise HttpError(
                    HTTPStatus.NOT_FOUND, f"{path} is not served; use toolsUrl/NAME, mcpUrl or modelUrl"
                )
            if route["tools"]:
                _serve_tools(request, body, endpoint, unquote(route["tool"] or ""))
            elif route["mcp"]:
                _serve_mcp(request, body, endpoint)
            else:
                model.serve(request, route["model"], body)
        except (OutOfTurn, UntiedCallError):
            if called:
                self._report_late(session, called)
            _refuse(request, HTTPStatus.GONE, "the turn is over, so this call was refused")
        except HttpError as error:
            self._note_refusal(request.command, session, str(error))
            _refuse(request, error.status, str(error))


def _split(target: str) -> tuple[str, str]:
    """A request's session, if it has one, and the rest of its path."""
    path = target.partition("?")[0]
    return (found[1], path[found.end() :]) if (found := _SESSION.match(path)) else ("", path)


def _called(route: re.Match[str], body: bytes) -> str | None:
    """What a request calls, unless it would do no harm to leave it out."""
    if route["mcp"]:
        return "an MCP tool" if b"tools/call" in body else None
    if route["tools"]:
        return unquote(route["tool"] or "")
    return None if route["live"] and b'"tools"' not in body else "the model"


def _serve_tools(request: HttpRequest, body: bytes, endpoint: Endpoint, name: str) -> None:
    if request.command == "DELETE" and name:
        endpoint.run(partial(endpoint.note_unfinished, name))
        return _send_json(request, HTTPStatus.OK, {"output": None})
    try:
        if request.command != "POST":
            raise FormatError(f"{name or 'toolsUrl'} was asked for with {request.command}; use POST")
        given, reply = wire.parse(body or b"{}"), {"output": None}
        if name:
            reply = endpoint.run(partial(endpoint.call_tool, name, given))
        else:
            endpoint.declare_tools(given)
    except FormatError as error:
        raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from None
    _send_json(request, HTTPStatus.OK, reply)


def _serve_mcp(request: HttpRequest, body: bytes, endpoint: Endpoint) -> None:
    if request.command in ("GET", "DELETE"):
        # The protocol has its clients try both, so neither is a fault.
        return _refuse(
            request, HTTPStatus.METHOD_NOT_ALLOWED, "there is no stream to open, nor a session to end"
        )
    if request.command != "POST":
        raise HttpError(
            HTTPStatus.METHOD_NOT_ALLOWED, f"mcpUrl was asked for with {request.command}; use POST"
        )
    answer_mcp(request, body, lambda _: endpoint.mcp)


def _refuse(request: HttpRequest, status: HTTPStatus, message: str) -> None:
    _send_json(request, status, {"error": {"type": "ReliveError", "message": f"Relive: {message}"}})


def _send_json(request: HttpRequest, status: HTTPStatus, reply: object) -> None:
    request.send(status, {"Content-Type": "application/json"}, as_json(reply, ascii=True).encode())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_listeners.clear)
