"""The server that passes a program's requests on, and hands them to the fixtures off their path."""

import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import Literal
from urllib.parse import urlsplit

from relive.connect.listener import HttpError, HttpRequest, Listener
from relive.connect.model_server import refuse_model, sent_request
from relive.connect.proxy.forwarder import Forwarding
from relive.connect.proxy.providers import Providers
from relive.connect.recorder.fixtures import Fixtures, Passage
from relive.data import times
from relive.messages.apis import api_at
from relive.messages.apis.background import fetched_id

# An agent sends its next request at once after a reply, and must not wait for the interpreter meanwhile.
_PAUSE_SECONDS = 0.05


class RecordingServer:
    def __init__(self, providers: Providers, fixtures: Fixtures, warn: Callable[[str], None]) -> None:
        self._providers, self._fixtures, self._warn = providers, fixtures, warn
        # Relive may sign a request with the user's credentials, so no other process may use it.
        self._secret = f"/{secrets.token_hex(16)}"
        self._now = times.steady_clock()
        self._open: dict[Passage, None] = {}
        self._events: SimpleQueue[Literal["passed", "save", "stop"]] = SimpleQueue()
        listener = Listener(self._serve)
        self.url = listener.url + self._secret
        listener.start()
        self._reader = threading.Thread(target=self._keep_up, daemon=True)
        self._reader.start()

    def save_now(self) -> None:
        """A signal's handler may call it."""
        self._events.put("save")

    def stop(self) -> None:
        """Hand over all that has passed, whole or not."""
        self._events.put("stop")
        self._reader.join()
        for passage in list(self._open):
            self._hand_over(passage)

    def _serve(self, request: HttpRequest) -> None:
        try:
            if not (path := urlsplit(request.path).path).startswith(f"{self._secret}/"):
                raise HttpError(HTTPStatus.NOT_FOUND, "Relive: use the base URL in the environment")
            sent = sent_request(request, request.read_body(sys.maxsize), path.removeprefix(self._secret))
            forwarding = Forwarding(request, sent, self._providers.target(sent.path, sent.headers))
        except HttpError as error:
            return refuse_model(request, error)
        passage, is_read = Passage(sent, self._now()), api_at(path) or fetched_id(sent.method, path)

        def keep(piece: bytes) -> None:
            # A client that has given up did not get this reply.
            if not passage.pieces and request.has_hung_up():
                raise ConnectionAbortedError
            passage.status, passage.end = forwarding.status, self._now()
            passage.pieces.append(piece)

        self._open[passage] = None
        try:
            forwarding.relay(keep if is_read else len)
        finally:
            passage.status, passage.failure, passage.is_over = forwarding.status, forwarding.failure, True
            self._events.put("passed")

    def _keep_up(self) -> None:
        wait = None
        while True:
            events = []
            with suppress(Empty):
                events.append(self._events.get(timeout=wait))
            if events == ["passed"]:
                time.sleep(_PAUSE_SECONDS)
            events += [self._events.get() for _ in range(self._events.qsize())]
            if "stop" in events:
                return
            passages = [(each, each.is_over) for each in list(self._open)]
            latest = max((each.start for each, is_over in passages if is_over), default="")
            for passage, is_over in passages:
                # A client may go on from a stream's last event before the provider has closed it.
                if is_over or "" < passage.end < latest or "save" in events:
                    self._hand_over(passage, only_if_whole=not is_over)
            wait = self._fixtures.save_due(at_once="save" in events)

    def _hand_over(self, passage: Passage, *, only_if_whole: bool = False) -> None:
        try:
            if not self._fixtures.add(passage, only_if_whole=only_if_whole):
                return
        except Exception as error:
            self._warn(f"a model call could not be recorded ({type(error).__name__})")
        del self._open[passage]
