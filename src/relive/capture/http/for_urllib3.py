"""`urllib3`, which `requests` and botocore send through."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

from relive.capture.http.handling import run_sync, without_framing
from relive.capture.http.model_requests import handling_of
from relive.capture.http.signing import headers_for
from relive.capture.http.watch import Watch
from relive.capture.patches import patch
from relive.messages.apis.api import Wire


def hook(urllib3: Any) -> None:
    patch(urllib3.HTTPConnectionPool, "urlopen", partial(_open, urllib3))


def _open(
    urllib3: Any,
    urlopen: Callable[..., Any],
    pool: Any,
    method: str,
    url: str,
    body: Any = None,
    headers: Any = None,
    *rest: Any,
    **options: Any,
) -> Any:
    if (handling := handling_of(method, url, headers, lambda: body)) is None:
        return urlopen(pool, method, url, body, headers, *rest, **options)
    preloads = options.get("preload_content", True)
    if not callable(handling):
        with handling.sending():
            response = urlopen(pool, method, url, body, headers, *rest, **options)
        return _watched(urllib3, handling, response, preloads)

    def whole(content: bytes | None) -> Wire:
        own = headers if content is None else headers_for(headers or pool.headers, content)
        read = options | {"preload_content": True, "decode_content": True}
        response = urlopen(pool, method, url, content or body, own, *rest, **read)
        return Wire(response.status, without_framing(response.headers), response.data)

    wire = run_sync(handling, whole)
    return urllib3.HTTPResponse(
        BytesIO(wire.content), wire.headers, wire.status, preload_content=preloads, request_url=url
    )


def _watched(urllib3: Any, watch: Watch, response: Any, is_read: bool) -> Any:
    if is_read:
        watch.begin(response.status)
        watch.add(response.data)
        watch.end()
        return response
    encoding = {"content-encoding": response.headers.get("content-encoding", "")}

    def copying(read: Callable[..., Any], amt: Any = None, decode_content: Any = None, **more: Any) -> Any:
        is_decoded = response.decode_content if decode_content is None else decode_content
        decode = bytes if is_decoded else lambda raw: urllib3.HTTPResponse(BytesIO(raw), encoding).data
        watch.begin(response.status, decode)
        data = read(amt, decode_content, **more)
        if isinstance(data, Iterator):
            return _copied(data, watch)
        watch.add(data or b"")
        if response.isclosed():
            watch.end()
        return data

    # Its other ways to read go through these.
    for name in ("read", "read1", "read_chunked"):
        setattr(response, name, partial(copying, getattr(response, name)))
    return response


def _copied(chunks: Iterator[bytes], watch: Watch) -> Iterator[bytes]:
    try:
        yield from map(watch.add, chunks)
    finally:
        watch.end()
