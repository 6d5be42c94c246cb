"""`aiohttp`, which Gemini's async client uses wherever it is installed."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from relive.capture.http.handling import run_async, without_framing
from relive.capture.http.model_requests import handling_of
from relive.capture.http.signing import headers_for
from relive.capture.http.watch import Watch
from relive.capture.patches import patch
from relive.messages.apis.api import Wire


def hook(aiohttp: Any) -> None:
    patch(aiohttp.ClientSession, "_request", partial(_request, aiohttp))


async def _request(
    aiohttp: Any, request: Callable[..., Any], session: Any, method: str, url: Any, **options: Any
) -> Any:
    from yarl import URL

    def content() -> Any:
        return (
            options.get("data") if options.get("json") is None else session._json_serialize(options["json"])
        )

    target = str(URL(url).extend_query(options["params"]) if options.get("params") else url)
    headers = {**session.headers, **dict(options.get("headers") or {})}
    if (handling := handling_of(method, target, headers, content)) is None:
        return await request(session, method, url, **options)
    if not callable(handling):
        with handling.sending():
            return _watched(handling, await request(session, method, url, **options))

    async def whole(content: bytes | None) -> Wire:
        own = options | {"raise_for_status": False, "auto_decompress": True}
        if content is not None:
            own |= {"data": content, "json": None, "headers": headers_for(headers, content)}
        async with await request(session, method, url, **own) as response:
            return Wire(response.status, without_framing(response.headers), await response.read())

    response = _response(aiohttp, await run_async(handling, whole), session, method, URL(target))
    check = (
        session.raise_for_status if options.get("raise_for_status") is None else options["raise_for_status"]
    )
    if callable(check):
        await check(response)
    elif check:
        response.raise_for_status()
    return response


def _response(aiohttp: Any, wire: Wire, session: Any, method: str, url: Any) -> Any:
    from multidict import CIMultiDict, CIMultiDictProxy

    loop, headers = asyncio.get_running_loop(), CIMultiDictProxy(CIMultiDict(wire.headers))
    known = {
        "method": method,
        "url": url,
        "request_info": aiohttp.RequestInfo(url, method, CIMultiDictProxy(CIMultiDict()), url),
        "traces": [],
        "loop": loop,
        "session": session,
        "stream_writer": SimpleNamespace(output_size=0),
    }
    # Its parameters change from release to release, and the others concern a connection.
    response = aiohttp.ClientResponse(
        **{name: known.get(name) for name in inspect.signature(aiohttp.ClientResponse).parameters}
    )
    response.status, response.reason, response.version = wire.status, "Relive", aiohttp.HttpVersion11
    response._headers, response._raw_headers = headers, ()
    response.content = aiohttp.StreamReader(aiohttp.base_protocol.BaseProtocol(loop), len(wire.content) + 1)
    response.content.feed_data(wire.content)
    response.content.feed_eof()
    return response


_watches: dict[int, Watch] = {}


def _watched(watch: Watch, response: Any) -> Any:
    watch.begin(response.status)
    reader = response.content
    for chunk in getattr(reader, "_buffer", ()):
        watch.add(chunk)
    if reader.is_eof():
        watch.end()
    else:
        reader.__class__ = _copying_reader(reader.__class__)
        _watches[id(reader)] = watch
    return response


@cache
def _copying_reader(kind: Any) -> Any:
    """The connection feeds the reader that it made, which has no room for another attribute."""

    def feed_data(reader: Any, data: bytes, *size: int) -> Any:
        if watch := _watches.get(id(reader)):
            watch.add(data)
        return kind.feed_data(reader, data, *size)

    def ending(name: str) -> Callable[..., Any]:
        def end(reader: Any, *given: Any, **named: Any) -> Any:
            if watch := _watches.pop(id(reader), None):
                watch.end()
            return getattr(kind, name)(reader, *given, **named)

        return end

    endings = {name: ending(name) for name in ("feed_eof", "set_exception")}
    return type(kind.__name__, (kind,), {"__slots__": (), "feed_data": feed_data, **endings})
