"""The HTTP client for Relive's own requests. It follows no redirect and repeats no request."""

import os
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
import urllib3
from msgspec import Struct
from urllib3 import exceptions

from relive.capture.scope import narrowed

_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
    *("CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"),
)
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
    """Requests through the proxy, and with the certificates, that the environment names.

    Safe to share between threads, and with a forked child. A connection is not used again after
    `idle_seconds`, since a server or a firewall may have dropped it without a word.
    """

    def __init__(self, idle_seconds: float = 4) -> None:
        self._idle_seconds = idle_seconds
        self._pools: dict[tuple[int, str, str], tuple[urllib3.PoolManager, float]] = {}
        """By process, scheme and host, each with the time of its last use."""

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
        timeout = urllib3.Timeout(total=seconds, connect=connect_seconds or seconds)
        response = self.open(method, url, content, {"Accept-Encoding": "gzip", **headers}, timeout)
        try:
            body = _read(response, deadline)
        except (exceptions.HTTPError, OSError) as error:
            raise no_reply(error) from None
        return Response(response.status, response.reason or "", response.headers, body)

    def open(
        self,
        method: str,
        url: str,
        content: bytes | None,
        headers: Mapping[str, str],
        timeout: urllib3.Timeout,
        *,
        direct: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """A reply whose body is still to be read. A `direct` request takes no proxy."""
        try:
            # The request is no part of the agent, so no patch or guard may take it.
            with narrowed(checking=True):
                return self._pool(urlsplit(url), direct).urlopen(
                    method,
                    url,
                    body=content,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
        except (exceptions.HTTPError, OSError) as error:
            raise no_reply(error) from None

    def _pool(self, target: SplitResult, direct: bool) -> urllib3.PoolManager:
        key, now = (os.getpid(), target.scheme, target.netloc), time.monotonic()
        pool, used = self._pools.get(key, (None, now))
        if pool is None or now - used > self._idle_seconds:
            pool = _new_pool(target, {} if direct else getproxies())
        self._pools[key] = pool, now
        return pool


def basic_authorization(user_and_password: str) -> str:
    """The header's value for the `USER:PASSWORD` of a URL."""
    pair = unquote(user_and_password if ":" in user_and_password else user_and_password + ":")
    return urllib3.make_headers(basic_auth=pair.encode().decode("latin-1"))["authorization"]


def _new_pool(target: SplitResult, proxies: dict[str, str]) -> urllib3.PoolManager:
    proxy, trusted = proxies.get(target.scheme) or proxies.get("all"), _certificates_for(target.scheme)
    if not proxy or _takes_no_proxy(target, proxies.get("no", "")):
        return urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS, ssl_context=trusted)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        address = urllib3.util.parse_url(proxy)
        return urllib3.ProxyManager(
            address._replace(auth=None).url,
            proxy_headers={"Proxy-Authorization": basic_authorization(address.auth)} if address.auth else {},
            proxy_ssl_context=_certificates_for(address.scheme),
            maxsize=_KEPT_CONNECTIONS,
            ssl_context=trusted,
        )
    except ValueError:
        # The value is not shown, since it may hold a password.
        variable = f"{target.scheme if proxies.get(target.scheme) else 'all'}_proxy".upper()
        raise ConnectError(f"{variable} is no http:// or https:// address") from None


def _takes_no_proxy(target: SplitResult, no_proxy: str) -> bool:
    """The standard library matches names, domains and ports, but not networks."""
    address = urllib3.util.parse_url(target.geturl())
    host = (address.host or "").rstrip(".")
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host.strip("[]")) in ip_network(entry.strip(), strict=False):
                return True
    port = address.port or urllib3.connection.port_by_scheme.get(target.scheme)
    return bool(proxy_bypass(f"{host}:{port}"))


def _certificates_for(scheme: str | None) -> ssl.SSLContext | None:
    return _certificates(*map(os.environ.get, _CERTIFICATE_VARIABLES)) if scheme == "https" else None


@lru_cache(maxsize=1)
def _certificates(*named: str | None) -> ssl.SSLContext:
    """The system's, certifi's and those that any client is told of. A stale variable takes none away."""
    trusted = ssl.create_default_context()
    for path in map(Path, filter(None, {certifi.where(), *named})):
        with suppress(OSError):
            trusted.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
    return trusted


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
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = (
            f"certificate verify failed: {getattr(cause, 'verify_message', cause)}; "
            "a private authority's certificate must be a PEM file that SSL_CERT_FILE names"
        )
    if isinstance(error, exceptions.ProxyError):
        return ConnectError(f"the proxy failed: {reason}")
    unsent = isinstance(error, exceptions.NewConnectionError) or isinstance(cause, ssl.CertificateError)
    return ConnectError(reason) if unsent else NoReplyError(reason)
