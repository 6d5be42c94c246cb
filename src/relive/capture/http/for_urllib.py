"""The standard library's `urllib.request`."""

from collections.abc import Callable
from copy import copy
from http.client import HTTPResponse
from io import BytesIO
from types import SimpleNamespace
from typing import Any

from relive.capture.http.handling import run_sync, without_framing
from relive.capture.http.model_requests import handling_of
from relive.capture.http.signing import headers_for
from relive.capture.http.watch import Watch
from relive.capture.patches import patch
from relive.messages.apis.api import Wire


def hook(urllib: Any) -> None:
    patch(urllib.AbstractHTTPHandler, "do_open", _open)


def _open(do_open: Callable[..., Any], handler: Any, kind: Any, request: Any, **options: Any) -> Any:
    headers = dict(request.header_items())
    if (
        handling := handling_of(request.get_method(), request.selector, headers, lambda: request.data)
    ) is None:
        return do_open(handler, kind, request, **options)
    if not callable(handling):
        with handling.sending():
            return _watched(handling, do_open(handler, kind, request, **options))

    def whole(content: bytes | None) -> Wire:
        own = copy(request)
        if content is not None:
            own.headers, own.unredirected_hdrs = headers_for(headers, content), {}
            own.data = content
        with do_open(handler, kind, own, **options) as response:
            return Wire(response.status, without_framing(response.headers), response.read())

    return _response(run_sync(handling, whole), request.full_url)


def _response(wire: Wire, url: str) -> HTTPResponse:
    lines = [f"HTTP/1.1 {wire.status} Relive", *map(": ".join, wire.headers.items()), "", ""]
    file = BytesIO("\r\n".join(lines).encode("latin-1") + wire.content)
    connection: Any = SimpleNamespace(makefile=lambda _: file)
    response = HTTPResponse(connection)
    response.begin()
    vars(response).update(url=url, msg=response.reason)
    return response


def _watched(watch: Watch, response: Any) -> Any:
    def copying(read: Callable[..., bytes]) -> Callable[..., bytes]:
        def read_and_copy(*size: int) -> bytes:
            # A chunked response reads its lines through `read`.
            is_outermost = not reading
            reading.append(read)
            try:
                data = read(*size)
            finally:
                reading.pop()
            if is_outermost:
                watch.add(data)
                if response.isclosed() or not data or response.length == 0:
                    watch.end()
            return data

        return read_and_copy

    reading: list[object] = []
    watch.begin(response.status)
    for name in ("read", "read1", "readline"):
        setattr(response, name, copying(getattr(response, name)))
    return response
