"""Which HTTP clients carry model calls past Relive."""

from functools import cache, partial
from importlib import import_module
from typing import Any

from relive.capture.imports import when_imported

_CLIENTS = {
    "httpx": "for_httpx",
    "httpx2": "for_httpx",
    "aiohttp": "for_aiohttp",
    # Also for `requests` and botocore.
    "urllib3": "for_urllib3",
    "botocore.auth": "signing",
    "urllib.request": "for_urllib",
}


@cache
def capture_models() -> None:
    """From now on, recordings and replays see model calls. Outside them it changes nothing.

    Each of them calls it. Call it yourself before code that keeps a client's `send` method for later.
    """
    for library, module in _CLIENTS.items():
        when_imported(library, partial(_hook, module))


def _hook(module: str, library: Any) -> None:
    import_module(f"relive.capture.http.{module}").hook(library)
