"""The HTTP client for Relive's own requests. It follows no redirect and repeats no request."""

import os
import ssl
import time
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
import urllib3
from msgspec import Struct
from urllib3 import exceptions

from relive.capture.scope import narrowed

# A server or a firewall may have dropped an older connection without a word.
_IDLE_SECONDS = 4
_KEPT_CONNECTIONS = 100
_PIECE_BYTES = 1 << 18


class NoReplyError(Exception):
    """No whole reply came. The message says why, and holds no header or password."""


class ConnectError(NoReplyError):
    """The request was not sent."""


class TimedOutError(NoReplyError):
    """The time ran out."""


class Response(Struct, frozen=True):
    status: int
    reason: str
    headers: Mapping[str, str]
    """Names match in any case."""
    content: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class HttpClient:
    """Requests to one host, through the proxy and with the certificates that the environment names.

    Safe to share between threads, and with a forked child.
    """

    def __init__(self) -> None:
        self._pools: dict[int, tuple[urllib3.PoolManager, float]] = {}
        """By process id, each with the time of its last use."""

    def send(
        self,
        method: str,
        url: str,
        content: bytes | None,
        headers: Mapping[str, str],
        *,
        seconds: float,
        connect_seconds: float | None = None,
    ) -> Response:
        """`seconds` is for the whole exchange. Any status is a reply; anything less is a NoReplyError."""
        deadline = time.monotonic() + seconds
        try:
            # The request is no part of the agent, so a recorded model must not refuse it.
            with narrowed(checking=True):
                response = self._pool(url).urlopen(
                    method,
                    url,
                    body=content,
                    headers={"Accept-Encoding": "gzip", **headers},
                    timeout=urllib3.Timeout(total=seconds, connect=connect_seconds or seconds),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
            body = _read(response, deadline)
        except (exceptions.HTTPError, OSError) as error:
            raise no_reply(error) from None
        return Response(response.status, response.reason or "", response.headers, body)

    def _pool(self, url: str) -> urllib3.PoolManager:
        now = time.monotonic()
        pool, used = self._pools.get(os.getpid(), (None, now))
        if pool is None or now - used > _IDLE_SECONDS:
            pool = new_pool(url, _certificates_for(url))
        self._pools = {os.getpid(): (pool, now)}
        return pool


def basic_authorization(user_and_password: str) -> str:
    """The header's value for the `USER:PASSWORD` of a URL."""
    pair = unquote(user_and_password if ":" in user_and_password else user_and_password + ":")
    return urllib3.make_headers(basic_auth=pair.encode().decode("latin-1"))["authorization"]


def new_pool(url: str, trusted: ssl.SSLContext | None, *, direct: bool = False) -> urllib3.PoolManager:
    """Connections to the host of `url`, through the environment's proxy unless they are `direct`."""
    target, proxies = urlsplit(url), getproxies()
    proxy = None if direct else proxies.get(target.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(target.netloc.rpartition("@")[2]) or proxy_bypass(target.hostname or ""):
        return urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS, ssl_context=trusted)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        address = urllib3.util.parse_url(proxy)
        return urllib3.ProxyManager(
            address._replace(auth=None).url,
            proxy_headers={"Proxy-Authorization": basic_authorization(address.auth)} if address.auth else {},
            proxy_ssl_context=_certificates_for(proxy),
            maxsize=_KEPT_CONNECTIONS,
            ssl_context=trusted,
        )
    except ValueError:
        # The value is not shown, since it may hold a password.
        variable = f"{target.scheme if proxies.get(target.scheme) else 'all'}_proxy".upper()
        raise ConnectError(f"{variable} is no http:// or https:// address") from None


def _certificates_for(url: str) -> ssl.SSLContext | None:
    if not url.lower().startswith("https:"):
        return None
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=1)
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    try:
        return ssl.create_default_context(cafile=file or certifi.where())
    except OSError as error:
        raise ConnectError(f"SSL_CERT_FILE cannot be read: {error.strerror}") from None


def _read(response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
    pieces = []
    try:
        # A socket limits each wait alone, so a reply that trickles in would never time out.
        while piece := response.read1(_PIECE_BYTES):
            if time.monotonic() > deadline:
                raise TimeoutError
            pieces.append(piece)
    except BaseException:
        response.close()
        raise
    response.release_conn()
    return b"".join(pieces)


def no_reply(error: BaseException) -> NoReplyError:
    """In the words of the innermost error, such as "Connection refused"."""
    cause = error
    while inner := cause.__cause__ or next((arg for arg in cause.args if isinstance(arg, Exception)), None):
        cause = inner
    if isinstance(cause, TimeoutError | exceptions.ReadTimeoutError):
        return TimedOutError("timed out")
    reason = str(cause) or type(cause).__name__
    if isinstance(error, exceptions.ProxyError):
        return ConnectError(f"the proxy failed: {reason}")
    unsent = isinstance(error, exceptions.NewConnectionError) or isinstance(cause, ssl.CertificateError)
    return ConnectError(reason) if unsent else NoReplyError(reason)
