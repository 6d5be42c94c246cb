"""A model API over HTTP on loopback, on the standard library."""

import json
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from relive.capture.providers import api_at, api_for_errors
from relive.capture.providers.api import MALFORMED, Api, Body, Wire

Answer = Callable[[Api, Body], Wire]

_LARGEST_REQUEST = 64 * 2**20
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, answer: Answer, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no error."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        wire = self._answer()
        self.send_response(wire.status)
        # A refused request's body may be unread, so its connection cannot carry another.
        closing = {} if wire.status == 200 else {"connection": "close"}
        for name, value in (wire.headers | closing | {"content-length": str(len(wire.content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(wire.content)

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self) -> Wire:
        path = urlsplit(self.path).path
        api = api_at(path)
        errors = api or api_for_errors([name.lower() for name in self.headers])
        try:
            content = self._content()
        except ValueError:
            return errors.refuse(400, "the request's length is not a number", "invalid_request")
        if content is None:
            return errors.refuse(413, "the request is larger than 64 MiB", "request_too_large")
        # A web page can reach loopback under a name of its own, and must not read the recording.
        if self.headers.get("host", "localhost").partition(":")[0] not in _LOOPBACK_NAMES:
            return errors.refuse(403, f"call this endpoint as {self.server.url}", "unknown_host")
        if api is None or self.command != "POST":
            served = "POST /v1/chat/completions, /v1/responses and /v1/messages"
            return errors.refuse(404, f"{self.command} {path} is not served; use {served}", "unknown_url")
        try:
            return self.server.answer(api, json.loads(content))
        except MALFORMED as error:
            problem = f"not a valid {api.name} request ({type(error).__name__}: {error})"
            return api.refuse(400, problem, "invalid_request")

    def _content(self) -> bytes | None:
        """None if it is too large."""
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            length = int(self.headers.get("content-length", 0))
            return self.rfile.read(length) if 0 <= length <= _LARGEST_REQUEST else None
        content = bytearray()
        while length := int(self.rfile.readline(64).partition(b";")[0], 16):
            if not 0 < length <= _LARGEST_REQUEST - len(content):
                return None
            content += self.rfile.read(length)
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(content)
