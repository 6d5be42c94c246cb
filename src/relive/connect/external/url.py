"""`relive.UrlAgent`: an agent that is posted each turn."""

import os
import re
import socket
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from relive.capture.scope import narrowed
from relive.connect.external.attempts import Address
from relive.connect.external.connection import MAX_REPLY_BYTES, TOO_LONG, JsonConnection, read_reply
from relive.connect.stub_calls import Wait
from relive.data.errors import SuiteError
from relive.data.urls import is_web_address
from relive.run.agents.external import AgentFailure, ExternalAgent
from relive.run.attempt import Attempt

_CONNECT_SECONDS = 10
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)


class UrlAgent(ExternalAgent):
    """An agent in any language that answers `POST url`. Pass it to `run` in place of a function.

    `headers` go with each turn. `listen` is where the stubs are served, and `advertise` is that place as
    the agent sees it; both are `HOST` or `HOST:PORT`, and loopback by default.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        listen: str | None = None,
        advertise: str | None = None,
    ) -> None:
        # No value is shown, since it may be a password.
        if not is_web_address(url) or re.search(r"[\x00-\x20@]", urlsplit(url).netloc):
            raise SuiteError(
                "the agent's URL must be like http://localhost:3000/agent; put credentials in a header"
            )
        self._headers = dict(headers or {})
        if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in self._headers.items()):
            raise SuiteError("a header for the agent must be NAME: VALUE, on one line and in ASCII")
        self._url = url
        self._address = Address.read(listen, advertise)

    def connect(self, attempt: Attempt, wait: Wait) -> JsonConnection:
        return _Posts(attempt, wait, self._address, self._url, self._headers)


class _Posts(JsonConnection):
    def __init__(
        self, attempt: Attempt, wait: Wait, address: Address, url: str, headers: dict[str, str]
    ) -> None:
        super().__init__(attempt, wait, address, os.environ)
        self._url = urlsplit(url)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json", **headers}
        self._socket: socket.socket | None = None
        self._over = False

    def send(self, turn: bytes) -> None:
        threading.Thread(target=self._post, args=(turn,), daemon=True).start()

    def hang_up(self, *, patiently: bool) -> None:
        self._over = True
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _post(self, turn: bytes) -> None:
        try:
            # The URL's path may look like that of a model.
            with narrowed(checking=True):
                self.endpoint.end_turn(partial(self._read, *self._exchange(turn)))
        except (OSError, HTTPException, ValueError) as error:
            self.endpoint.end_turn(partial(self._fail, error))

    def _exchange(self, turn: bytes) -> tuple[int, bytes]:
        url, self._socket = self._url, None
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        target = quote(url.path + (url.query and f"?{url.query}"), safe="%/?&=:@!$'()*+,;[]")
        with closing(kind(url.netloc, timeout=_CONNECT_SECONDS)) as connection:
            connection.connect()
            self._socket = connection.sock
            if self._over:
                raise ConnectionAbortedError
            connection.sock.settimeout(None)
            connection.request("POST", target, turn, self._headers)
            with connection.getresponse() as response:
                return response.status, response.read(MAX_REPLY_BYTES + 1)

    def _read(self, status: int, body: bytes) -> Any:
        if len(body) > MAX_REPLY_BYTES:
            raise AgentFailure(TOO_LONG)
        reply = read_reply(body)
        succeeded = HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
        if reply is not None and (succeeded or reply.get("error")):
            return self.output_of(reply)
        problem = 'is not JSON like {"output": ...}' if succeeded else f"has the HTTP status {status}"
        raise AgentFailure(f"the agent's reply {problem}\n{self.excerpt(body.decode(errors='replace'))}")

    def _fail(self, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if self._socket is None:
            raise AgentFailure(f"the agent could not be reached at {self._url.netloc}: {reason}")
        raise AgentFailure(f"the agent's server gave no reply: {self.excerpt(reason)}")
