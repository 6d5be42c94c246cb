"""Turning on the interception of plain `openai` and `anthropic` clients."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from relive.capture.http_models import (
    LiveCall,
    intercept,
    is_model_request,
    refuse_if_recorded,
    response_of,
)
from relive.capture.model_calls import needs_recorded_model, no_live_model
from relive.capture.patches import patch
from relive.capture.scope import LIVE, current, narrowed
from relive.capture.tracing import STAND_IN_KEY as _NO_KEY
from relive.capture.tracing import drop_traces
from relive.messages.apis.api import Wire

_KEY_VARIABLES = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY")

_lock = threading.Lock()
_capturing = False
_prepared = 0


def capture_models() -> None:
    """From now on, `record` also captures the model calls of `openai` and `anthropic` clients.

    Call it once, before or after the clients are made. Outside `record` and replays it changes nothing.
    """
    global _capturing
    patch_httpx()
    _capturing = True


@contextmanager
def prepare_recorded() -> Iterator[None]:
    """Inside it, clients need no key and no model call goes live. It may be entered many times at once."""
    global _prepared
    drop_traces()
    patch_httpx()
    patch(import_module("http.client").HTTPConnection, "putrequest", _put_request)
    # One that was made earlier with no key complains only when it is used.
    for name in ("Anthropic", "AsyncAnthropic"):
        client: Any = getattr(sys.modules.get("anthropic"), name, None)
        if hasattr(client, "_validate_headers"):
            patch(client, "_validate_headers", _validate_key)
    with _lock:
        _prepared += 1
        os.environ.update({name: _NO_KEY for name in _KEY_VARIABLES if not os.environ.get(name)})
    try:
        with no_live_model():
            yield
    finally:
        with _lock:
            _prepared -= 1
            for name in _KEY_VARIABLES:
                if not _prepared and os.environ.get(name) == _NO_KEY:
                    del os.environ[name]


@cache
def patch_httpx() -> None:
    """Route the HTTP clients of the SDKs through `_send`, which leaves other requests alone."""
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            http = import_module(name)
            patch(http.Client, "send", partial(_send, http))
            patch(http.AsyncClient, "send", partial(_send_async, http))


def _plan(request: Any) -> Wire | LiveCall | None:
    scope = current.get()
    recorded = needs_recorded_model(scope)
    captured = scope.attached is not None or (_capturing and scope is not LIVE)
    replay = scope.replay
    return intercept(request) if recorded or captured or (replay and replay.watches_models) else None


def _online(request: Any) -> Any:
    return narrowed(online=current.get().online or is_model_request(request.method, request.url.path))


def _send(http: Any, send: Callable[..., Any], client: Any, request: Any, **options: Any) -> Any:
    plan = _plan(request)
    if plan is None:
        with _online(request):
            return send(client, request, **options)
    if isinstance(plan, Wire):
        return response_of(http, plan, request)
    with plan.sending(), narrowed(online=True):
        return plan.watch(http, send(client, request, **options))


async def _send_async(http: Any, send: Callable[..., Any], client: Any, request: Any, **options: Any) -> Any:
    plan = _plan(request)
    if plan is None:
        with _online(request):
            return await send(client, request, **options)
    if isinstance(plan, Wire):
        return response_of(http, plan, request)
    with plan.sending(), narrowed(online=True):
        return plan.watch(http, await send(client, request, **options))


def _put_request(
    put: Callable[..., None], connection: Any, method: str, url: str, *rest: Any, **named: Any
) -> None:
    """`requests`, `urllib` and `boto3` come through here. Their model calls are refused, not answered."""
    path = url.partition("?")[0]
    if is_model_request(method, path):
        refuse_if_recorded(method, path)
    put(connection, method, url, *rest, **named)


def _validate_key(validate: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if not needs_recorded_model(current.get()):
        validate(*args, **kwargs)
