"""Requests to the server, with one deadline and a bounded number of tries for each."""

import base64
import gzip
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from msgspec import Struct

from relive.data.errors import SessionLoadError
from relive.data.findings import printable
from relive.remote.settings import API, Settings, read_settings

if TYPE_CHECKING:
    from relive.remote.http_client import Reply

_PAUSES = (0.2, 0.6, 1.2)
_LONGEST_PAUSE = 5.0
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


class Retries(Struct, frozen=True):
    """`pauses` are the seconds between tries, unless the server's `Retry-After` asks for others.

    A patient client waits for as long as it is asked to, up to `longest_pause`, and gives each try the whole
    timeout. Any other keeps one deadline for all its tries.
    """

    pauses: tuple[float, ...]
    longest_pause: float
    is_patient: bool = False
    on_pause: Callable[[ServerError, float], None] | None = None


def segment(name: str) -> str:
    """Any text as one part of a path. Dots are encoded too, or `..` would climb."""
    return quote(name, safe="", errors="surrogatepass").replace(".", "." if name.strip(".") else "%2E")


class Connection:
    """Safe to share between threads."""

    def __init__(
        self,
        *,
        host: str | None = None,
        public_key: str | None = None,
        secret_key: str | None = None,
        timeout_seconds: float = 30,
        settings: Settings | None = None,
        retries: Retries | None = None,
    ) -> None:
        # Slow to import, and a suite in a folder never needs it.
        from relive.remote.http_client import HttpClient

        self._settings = settings = settings or read_settings(host, public_key, secret_key)
        self.host = settings.host
        self._timeout = timeout_seconds
        self._retries = retries or Retries(_PAUSES, _LONGEST_PAUSE)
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
        arrived: Callable[[], bool] = lambda: False,
    ) -> bytes:
        """`body` is JSON data or its bytes.

        The request must be safe to repeat, or `arrived` must tell whether a try that failed took effect.
        """
        from relive.remote.http_client import NoReplyError, TimedOutError

        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**(headers or {}), **({} if content is None else {"Content-Type": "application/json"})}
        headers["Authorization"] = f"Basic {self._token}"
        if content and compress:
            content, headers["Content-Encoding"] = gzip.compress(content, 3), "gzip"
        url = self._url(path, query)
        deadline, pauses = time.monotonic() + self._timeout, iter(self._retries.pauses)
        while True:
            try:
                seconds = max(deadline - time.monotonic(), 0.001)
                reply = self._client.send(method, url, content, headers, seconds=seconds)
                if reply.is_success:
                    return reply.content
                failure, wanted = self._refusal(reply), reply.headers.get("Retry-After", "")
            except TimedOutError:
                cure = "try again" if self._retries.is_patient else "try again, or raise timeout_seconds"
                raise ServerError(f"{self.host} timed out after {self._timeout:g} s; {cure}") from None
            except NoReplyError as error:
                cure = f"start the server, or check {self._settings.host_variable}"
                failure, wanted = ServerError(f"cannot reach {self.host} ({self._safe(error)}); {cure}"), ""
            pause = self._pause(failure, next(pauses, None), _seconds(wanted))
            if self._retries.is_patient:
                deadline = time.monotonic() + pause + self._timeout
            if time.monotonic() + pause >= deadline:
                raise failure
            if self._retries.on_pause:
                self._retries.on_pause(failure, pause)
            time.sleep(pause)
            if arrived():
                return b""

    def _url(self, path: str, query: Mapping[str, Any] | None) -> str:
        try:
            url = self.host + API + path + (f"?{urlencode(query, doseq=True)}" if query else "")
            if len(url) <= _LONGEST_URL:
                return url
            problem = "it is too long"
        except UnicodeError as error:
            problem = str(error)
        raise ServerError(f"{self.host}: cannot ask for that name ({problem}); change it", 400)

    def _pause(self, failure: ServerError, planned: float | None, wanted: float | None) -> float:
        """The seconds until the next try. If there is none, the failure is raised."""
        retries = self._retries
        if planned is None or not failure.outage:
            raise failure
        if wanted is None:
            return planned
        if retries.is_patient and wanted > retries.longest_pause:
            raise ServerError(f"{failure}; it asks to be left alone for {wanted:.0f} s", failure.status)
        return min(wanted, retries.longest_pause)

    def _refusal(self, reply: "Reply") -> ServerError:
        status, prefix, variable = reply.status, self._settings.prefix, self._settings.host_variable
        if status in (401, 403):
            problem = f"refused the keys (HTTP {status}); check {prefix}_PUBLIC_KEY and {prefix}_SECRET_KEY"
        elif 300 <= status < 400:
            target = self._safe(reply.headers.get("Location", "another address").partition(API)[0])
            problem = f"redirects to {target} (HTTP {status}), and keys follow no redirect; set {variable}"
        else:
            problem = f"answered HTTP {status}: {self._safe(_reason(reply.content) or reply.reason)}"
        return ServerError(f"{self.host} {problem}", status)

    def _safe(self, said: object) -> str:
        """Others' words on one short line, without the keys that they may echo."""
        text = str(said)
        for key in (self._token, self._settings.secret_key, self._settings.public_key):
            text = text.replace(key, "[key]")
        return printable(" ".join(text.split())[:_SHOWN_CHARACTERS])


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return None


def _reason(answer: bytes) -> str:
    try:
        return str(json.loads(answer)["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return answer.decode(errors="replace")
