"""Sending a model request, and running an exchange in its place, whichever client it comes from."""

import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from relive.capture.scope import narrowed
from relive.messages.apis.api import Wire

Send = Callable[[bytes | None], Awaitable[Wire]]
"""Sends the request, with another body if one is given, and reads the whole response."""
Wait = Callable[[Awaitable[Any]], Awaitable[Any]]
Exchange = Callable[[Send, Wait], Coroutine[Any, Any, Wire]]
"""Gives the response that the client gets, after any number of requests to the provider."""

# They describe the bytes as they came, and a `Wire` holds them decoded.
FRAMING_HEADERS = ("content-length", "content-encoding", "transfer-encoding")

is_sending: ContextVar[bool] = ContextVar("relive_sending", default=False)


@contextmanager
def sending(call: Any = None) -> Iterator[None]:
    """A request to the live model goes out in this block, which is also that of its `call`."""
    token = is_sending.set(True)
    try:
        with call or nullcontext(), narrowed(online=True):
            yield
    finally:
        is_sending.reset(token)


def plain_headers(headers: Any) -> dict[str, str]:
    """As text, with the names in lower case."""
    return {_text(name).lower(): _text(value) for name, value in (headers or {}).items()}


def without_framing(headers: Any) -> dict[str, str]:
    return {name: value for name, value in plain_headers(headers).items() if name not in FRAMING_HEADERS}


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


async def run_async(exchange: Exchange, send: Send) -> Wire:
    return await exchange(send, _awaited)


def run_sync(
    exchange: Exchange,
    send: Callable[[bytes | None], Wire],
    wait: Callable[[Awaitable[Any]], Any] | None = None,
) -> Wire:
    """Nothing in it suspends, so it needs no event loop."""
    try:
        exchange(partial(_at_once, send), partial(_at_once, wait or _on_its_own_loop)).send(None)
    except StopIteration as done:
        wire: Wire = done.value
        return wire
    raise AssertionError("a model request of a plain client was suspended")


async def _at_once(function: Callable[[Any], Any], argument: Any) -> Any:
    return function(argument)


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


def _on_its_own_loop(pending: Awaitable[Any]) -> None:
    """For an async tool that runs for real. This thread may be running a loop already."""
    import asyncio
    from contextvars import copy_context

    thread = threading.Thread(target=copy_context().run, args=(asyncio.run, _awaited(pending)), daemon=True)
    thread.start()
    thread.join()
