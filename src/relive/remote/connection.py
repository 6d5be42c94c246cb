"""Requests to the server, with one deadline and a bounded number of tries for each."""

import base64
import gzip
import json
import time
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from relive.data.errors import SessionLoadError
from relive.data.findings import printable
from relive.remote.settings import API, Settings, read_settings

if TYPE_CHECKING:
    from relive.remote.retries import Outcome, Retries

_PAUSES = (0.2, 0.6, 1.2)
_PASSING = (429, 502, 503, 504)
_SHOWN_CHARACTERS = 200
_LONGEST_URL = 65536


class ServerError(SessionLoadError):
    """A request failed. `status` is None if no reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def outage(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status is None or self.status in _PASSING

    @property
    def absent(self) -> bool:
        """Whether the server lacks the thing, or the whole route."""
        return self.status in (404, 405, 501)


def segment(name: str) -> str:
    """Any text as one part of a path. Dots are encoded too, or `..` would climb."""
    return quote(name, safe="", errors="surrogatepass").replace(".", "." if name.strip(".") else "%2E")


class Connection:
    """Safe to share between threads. A request is tried again if its status is among the `passing`."""

    def __init__(
        self,
        *,
        host: str | None = None,
        public_key: str | None = None,
        secret_key: str | None = None,
        timeout_seconds: float = 30,
        settings: Settings | None = None,
        retries: "Retries | None" = None,
        passing: Container[int] = _PASSING,
        on_pause: Callable[[ServerError, float], None] = lambda *_: None,
    ) -> None:
        # Slow to import, and a suite in a folder never needs it.
        from relive.remote.http_client import HttpClient
        from relive.remote.retries import Retries

        self._settings = settings = settings or read_settings(host, public_key, secret_key)
        self.host = settings.host
        self._timeout = timeout_seconds
        self._retries = retries or Retries(_PAUSES)
        self._passing, self._on_pause = passing, on_pause
        pair = f"{settings.public_key}:{settings.secret_key}"
        self._token = base64.b64encode(pair.encode(errors="replace")).decode()
        self._client = HttpClient()

    def find(self, path: str, **query: Any) -> dict[str, Any] | None:
        """The JSON object at `path`, or None if the server has none."""
        try:
            content = self.send("GET", path, query=query)
        except ServerError as error:
            if error.absent:
                return None
            raise
        try:
            found = json.loads(content)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise self.strange_reply(path)
        return found

    def strange_reply(self, path: str) -> ServerError:
        message = f"{self.host} did not answer {API}{path} with the JSON of {self._settings.kind}"
        return ServerError(f"{message}; check {self._settings.host_variable}", 200)

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        compress: bool = False,
        more_seconds: float = 0,
        arrived: Callable[[], bool] = lambda: False,
    ) -> bytes:
        """`body` is JSON data or its bytes.

        The request must be safe to repeat, or `arrived` must tell whether a try that failed took effect.
        """
        from relive.remote.http_client import Response

        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**(headers or {}), **({} if content is None else {"Content-Type": "application/json"})}
        headers["Authorization"] = f"Basic {self._token}"
        if content and compress:
            content, headers["Content-Encoding"] = gzip.compress(content, 3), "gzip"
        url = self._url(path, query)

        def attempt(seconds: float) -> Response:
            if failed and arrived():
                return Response(200, "", {}, b"")
            return self._client.send(method, url, content, headers, seconds=seconds)

        def pause(outcome: "Outcome", seconds: float) -> None:
            failed.append(outcome)
            self._on_pause(self._failure(outcome), seconds)
            time.sleep(seconds)

        failed: list[Outcome] = []
        outcome = self._retries.run(attempt, self._timeout + more_seconds, self._may_pass, pause)
        if isinstance(outcome, Response) and outcome.is_success:
            return outcome.content
        raise self._failure(outcome)

    def _may_pass(self, outcome: "Outcome") -> bool:
        return isinstance(outcome, Exception) or outcome.status in self._passing

    def _url(self, path: str, query: Mapping[str, Any] | None) -> str:
        try:
            url = self.host + API + path + (f"?{urlencode(query, doseq=True)}" if query else "")
            if len(url) <= _LONGEST_URL:
                return url
            problem = "it is too long"
        except UnicodeError as error:
            problem = str(error)
        raise ServerError(f"{self.host}: cannot ask for that name ({problem}); change it", 400)

    def _failure(self, reply: "Outcome") -> ServerError:
        from relive.remote.http_client import TimedOutError
        from relive.remote.retries import asked_pause

        if isinstance(reply, TimedOutError):
            advice = "try again" if self._retries.patience else "try again, or raise timeout_seconds"
            return ServerError(f"{self.host} timed out after {self._timeout:g} s; {advice}")
        if isinstance(reply, Exception):
            advice = f"start the server, or check {self._settings.host_variable}"
            return ServerError(f"cannot reach {self.host} ({self._safe(reply)}); {advice}")
        status, prefix, variable = reply.status, self._settings.prefix, self._settings.host_variable
        if status in (401, 403):
            problem = f"refused the keys (HTTP {status}); check {prefix}_PUBLIC_KEY and {prefix}_SECRET_KEY"
        elif 300 <= status < 400:
            target = self._safe(reply.headers.get("Location", "another address").partition(API)[0])
            problem = f"redirects to {target} (HTTP {status}), and keys follow no redirect; set {variable}"
        else:
            problem = f"answered HTTP {status}: {self._safe(_reason(reply.content) or reply.reason)}"
        asked = asked_pause(reply)
        if asked and asked > (self._retries.patience or self._timeout):
            problem += f"; it asks to be left alone for {asked:.0f} s"
        return ServerError(f"{self.host} {problem}", status)

    def _safe(self, said: object) -> str:
        """Others' words on one short line, without the keys that they may echo."""
        text = str(said)
        for key in (self._token, self._settings.secret_key, self._settings.public_key):
            text = text.replace(key, "[key]")
        return printable(" ".join(text.split())[:_SHOWN_CHARACTERS])


def _reason(answer: bytes) -> str:
    try:
        return str(json.loads(answer)["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return answer.decode(errors="replace")
