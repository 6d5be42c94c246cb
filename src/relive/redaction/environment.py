"""The secrets in the environment and in `.env` files, which an agent may repeat where nothing marks them."""

import os
from collections.abc import Iterable
from functools import lru_cache

from relive.data.dotenv import Variables, dotenv_variables
from relive.redaction.known_secrets import spellings
from relive.redaction.secret_names import is_secret_name
from relive.redaction.secret_shapes import find_credentials, under_name
from relive.redaction.spans import compiled

_WORD = r"(?>[A-Z]?[a-z]{1,15}+|[A-Z]{1,15}+)"
_UNFILLED = (
    r"(?i)change-?(?:me|it|this)|placeholder|x++|123456(?:78?9?0?)?"
    r"|(?=.*(?<![a-z])(?:your|here|change|replace|example|todo)(?![a-z]))[a-z_ .-]++"
)
# The password of a developer's own database is often the project's name.
_FEW_WORDS = rf"{_WORD}(?:[_ .-]{_WORD})?"


def environment_secrets() -> list[str]:
    """What a credential's name holds, and credentials in other values, such as a database's URL."""
    # Every verdict asks, and decoding the environment would take longer than a short replay does.
    return _secrets(tuple(getattr(os.environ, "_data", os.environ).items()), _in_files())


def is_from_environment(value: str) -> bool:
    """Whether an agent can have read it there, as a variable or as the credential in one."""
    return (
        value in os.environ.values()
        or any(value == held for _, held in _in_files())
        or any(value in spellings(secret) for secret in environment_secrets())
    )


def _in_files() -> Variables:
    """An agent in another process may load these itself."""
    return dotenv_variables() + dotenv_variables(".env.local")


@lru_cache(maxsize=1)
def _secrets(_environment: object, in_files: Variables) -> list[str]:
    found = secrets_in(os.environ.items())
    found += (each for each in secrets_in(in_files) if not compiled(_FEW_WORDS).fullmatch(each))
    return [each for each in found if not compiled(_UNFILLED).fullmatch(each)]


def secrets_in(named: Iterable[tuple[str, str]]) -> list[str]:
    spans = (
        under_name(name, value) if is_secret_name(name) else find_credentials(value, frozenset())[0]
        for name, value in named
    )
    return [span.value for found in spans for span in found if span.kind == "secret"]
