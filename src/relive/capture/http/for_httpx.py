"""`httpx` and `httpx2`, which have one interface but share no classes. `http` is either module."""

from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any

from relive.capture.http.handling import Exchange, run_async, run_sync, without_framing
from relive.capture.http.model_requests import handling_of
from relive.capture.http.signing import headers_for
from relive.capture.http.watch import Watch
from relive.capture.patches import patch
from relive.messages.apis.api import Wire


def hook(http: Any) -> None:
    patch(http.Client, "send", partial(_send, http))
    patch(http.AsyncClient, "send", partial(_send_async, http))


def _handling(request: Any) -> Watch | Exchange | None:
    target = request.url.raw_path.decode()
    return handling_of(request.method, target, request.headers, lambda: vars(request).get("_content"))


def _send(http: Any, send: Callable[..., Any], client: Any, request: Any, **options: Any) -> Any:
    if (handling := _handling(request)) is None:
        return send(client, request, **options)
    if not callable(handling):
        with handling.sending():
            return _watched(http, handling, send(client, request, **options))

    def whole(content: bytes | None) -> Wire:
        return _wire(send(client, _with(http, request, content), **options | {"stream": False}))

    return _response(http, run_sync(handling, whole), request)


async def _send_async(http: Any, send: Callable[..., Any], client: Any, request: Any, **options: Any) -> Any:
    if (handling := _handling(request)) is None:
        return await send(client, request, **options)
    if not callable(handling):
        with handling.sending():
            return _watched(http, handling, await send(client, request, **options))

    async def whole(content: bytes | None) -> Wire:
        return _wire(await send(client, _with(http, request, content), **options | {"stream": False}))

    return _response(http, await run_async(handling, whole), request)


def _with(http: Any, request: Any, content: bytes | None) -> Any:
    if content is None:
        return request
    fields = {"headers": headers_for(request.headers, content), "extensions": request.extensions}
    return http.Request(request.method, request.url, content=content, **fields)


def _wire(response: Any) -> Wire:
    return Wire(response.status_code, without_framing(response.headers), response.content)


def _response(http: Any, wire: Wire, request: Any) -> Any:
    response = http.Response(wire.status, headers=wire.headers, content=wire.content, request=request)
    response.elapsed = timedelta()
    return response


def _watched(http: Any, watch: Watch, response: Any) -> Any:
    if response.is_stream_consumed:
        watch.begin(response.status_code)
        watch.add(response.content)
        watch.end()
    else:
        # The copy is of the bytes as they came, which may be compressed.
        watch.begin(
            response.status_code,
            lambda raw: http.Response(200, headers=response.headers, content=raw).content,
        )
        response.stream = _copying_stream(http)(response.stream, watch)
    return response


@cache
def _copying_stream(http: Any) -> Callable[[Any, Watch], Any]:
    return type("CopyingStream", (_Copying, http.SyncByteStream, http.AsyncByteStream), {})


class _Copying:
    def __init__(self, stream: Any, watch: Watch) -> None:
        self._stream = stream
        self._watch = watch

    def __iter__(self) -> Iterator[bytes]:
        return map(self._watch.add, self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield self._watch.add(chunk)

    def close(self) -> None:
        self._watch.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._watch.end()
        await self._stream.aclose()
