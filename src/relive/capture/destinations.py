"""Telling the network guard where an HTTP request goes. Its socket may lead to a proxy, or have no name.

The hooks sit below each client's redirects, so every hop is told.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from relive.capture.hosts import Place
from relive.capture.network import check_send, guarded_replay
from relive.capture.patches import patch_by_name
from relive.capture.scope import current, narrowed

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


@cache
def name_destinations() -> None:
    for httpcore in ("httpcore", "httpcore2"):
        patch_by_name(f"{httpcore}:ConnectionPool.handle_request", _httpcore)
        patch_by_name(f"{httpcore}:AsyncConnectionPool.handle_async_request", _httpcore_async)
    patch_by_name("urllib3:HTTPConnectionPool.urlopen", _urllib3)
    patch_by_name("urllib.request:AbstractHTTPHandler.do_open", _urllib)
    patch_by_name("aiohttp:BaseConnector.connect", _aiohttp_connect)
    patch_by_name("aiohttp:ClientRequest.send", _aiohttp_send)


def _going_to(url: Callable[[], str]) -> AbstractContextManager[None]:
    if guarded_replay(current.get()) is None:
        return nullcontext()
    try:
        parts = urlsplit(url())
        place = Place.of(parts.hostname, parts.port or _PORTS.get(parts.scheme))
    except (ValueError, TypeError):
        place = None
    return narrowed(destination=place)


def _origin(scheme: str, host: str, port: int | None) -> str:
    return f"{scheme}://{Place.of(host, port or _PORTS.get(scheme))}"


def _httpcore_url(url: Any) -> str:
    return _origin(url.scheme.decode(), url.host, url.port)


def _httpcore(handle: Callable[..., Any], pool: Any, request: Any) -> Any:
    with _going_to(lambda: _httpcore_url(request.url)):
        return handle(pool, request)


async def _httpcore_async(handle: Callable[..., Any], pool: Any, request: Any) -> Any:
    with _going_to(lambda: _httpcore_url(request.url)):
        return await handle(pool, request)


def _urllib3(send: Callable[..., Any], pool: Any, method: str, url: str, *args: Any, **named: Any) -> Any:
    """A pool that forwards through a proxy is the proxy's, and is given the whole URL."""
    is_forwarded = pool.proxy is not None and not url.startswith("/")
    with _going_to(lambda: url if is_forwarded else _origin(pool.scheme, pool.host, pool.port)):
        return send(pool, method, url, *args, **named)


def _urllib(send: Callable[..., Any], handler: Any, kind: Any, request: Any, **named: Any) -> Any:
    with _going_to(lambda: request.full_url):
        return send(handler, kind, request, **named)


async def _aiohttp_connect(
    connect: Callable[..., Any], connector: Any, req: Any, *args: Any, **named: Any
) -> Any:
    with _going_to(lambda: str(req.url)):
        return await connect(connector, req, *args, **named)


async def _aiohttp_send(send: Callable[..., Any], request: Any, conn: Any) -> Any:
    # A request for a tunnel is part of connecting.
    with nullcontext() if request.method == "CONNECT" else _going_to(lambda: str(request.url)):
        if conn.transport is not None:
            check_send(conn.transport.get_extra_info("socket"))
        return await send(request, conn)
