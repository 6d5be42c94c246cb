"""A model API over HTTP on loopback."""

import json
from collections.abc import Callable
from urllib.parse import urlsplit

from relive.messages.apis import api_at, api_for_errors
from relive.messages.apis.api import MALFORMED, Api, Body, Wire
from relive.world.loopback import LoopbackHandler, LoopbackServer, Refusal

Answer = Callable[[Api, Body], Wire]


class ModelServer(LoopbackServer):
    def __init__(self, answer: Answer, port: int = 0) -> None:
        super().__init__(port, _Handler)
        self.answer = answer


class _Handler(LoopbackHandler):
    server: ModelServer

    def do_POST(self) -> None:
        wire = self._answer()
        self.send(wire.status, wire.headers, wire.content)

    do_GET = do_POST

    def _answer(self) -> Wire:
        path = urlsplit(self.path).path
        api = api_at(path)
        errors = api or api_for_errors([name.lower() for name in self.headers])
        try:
            content = self.read_body()
            self.refuse_other_hosts()
        except Refusal as refusal:
            return errors.refuse(refusal.status, str(refusal), "invalid_request")
        if api is None or self.command != "POST":
            served = "POST /v1/chat/completions, /v1/responses and /v1/messages"
            return errors.refuse(404, f"{self.command} {path} is not served; use {served}", "unknown_url")
        try:
            return self.server.answer(api, json.loads(content))
        except MALFORMED as error:
            problem = f"not a valid {api.name} request ({type(error).__name__}: {error})"
            return api.refuse(400, problem, "invalid_request")
