"""Under the recorded model, the providers' clients need no key."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from relive.capture.hooks import capture_models
from relive.capture.model_calls import needs_recorded_model, no_live_model
from relive.capture.patches import patch_by_name
from relive.capture.scope import current
from relive.capture.tracing import STAND_IN_KEY, drop_traces

KEY_VARIABLES = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_AWS_SOURCES = (*AWS_KEYS, "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE")

_lock = threading.Lock()
_prepared = 0


@contextmanager
def prepare_recorded() -> Iterator[None]:
    """Inside it, clients need no key and no model call goes live. It may be entered many times at once."""
    global _prepared
    capture_models()
    drop_traces()
    _ask_for_no_key()
    with _lock:
        _prepared += 1
        os.environ.update(dict.fromkeys(_missing_keys(), STAND_IN_KEY))
    try:
        with no_live_model():
            yield
    finally:
        with _lock:
            _prepared -= 1
            for name in (*KEY_VARIABLES, *AWS_KEYS):
                if not _prepared and os.environ.get(name) == STAND_IN_KEY:
                    del os.environ[name]


def has_aws_credentials(env: Mapping[str, str]) -> bool:
    return any(map(env.get, _AWS_SOURCES)) or Path("~/.aws").expanduser().exists()


def _missing_keys() -> list[str]:
    # These would hide the credentials of a tool that runs for real.
    has_aws = has_aws_credentials(os.environ)
    return [name for name in (*KEY_VARIABLES, *(() if has_aws else AWS_KEYS)) if not os.environ.get(name)]


@cache
def _ask_for_no_key() -> None:
    # A client that was made earlier with no key complains only when it is used.
    for client in ("Anthropic", "AsyncAnthropic"):
        patch_by_name(f"anthropic:{client}._validate_headers", _validate_key)
    patch_by_name("openai:_has_azure_credentials", _has_azure_credentials)


def _has_azure_credentials(has: Callable[[], bool]) -> bool:
    """The module's own client refuses to start if it finds the keys of both providers."""
    is_stand_in = os.environ.get("AZURE_OPENAI_API_KEY") == STAND_IN_KEY
    return has() and (not is_stand_in or sys.modules["openai"].azure_endpoint is not None)


def _validate_key(validate: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if not needs_recorded_model(current.get()):
        validate(*args, **kwargs)
