"""The secrets in this process's environment, which an agent may repeat where nothing marks them."""

import os
from collections.abc import Iterable
from functools import lru_cache

from relive.redaction.secret_names import is_secret_name
from relive.redaction.secret_shapes import find_credentials, under_name


def environment_secrets() -> list[str]:
    """What a credential's name holds, and credentials in other values, such as a database's URL."""
    # Every verdict asks, and decoding the environment would take longer than a short replay does.
    return _secrets(tuple(getattr(os.environ, "_data", os.environ).items()))


@lru_cache(maxsize=1)
def _secrets(_environment: object) -> list[str]:
    return secrets_in(os.environ.items())


def secrets_in(named: Iterable[tuple[str, str]]) -> list[str]:
    spans = (
        under_name(name, value) if is_secret_name(name) else find_credentials(value, frozenset())[0]
        for name, value in named
    )
    return [span.value for found in spans for span in found if span.kind == "secret"]
