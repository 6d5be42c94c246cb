"""Redaction for the server, where a secret must get one placeholder in every request and process."""

import hmac
from typing import TypeVar

from relive.server.store.projects import Project
from relive.values.redaction import Redactor

_Value = TypeVar("_Value")


def masked(project: Project, value: _Value) -> _Value:
    def number(secret: str) -> int:
        digest = hmac.digest(project.mask_key, secret.encode(errors="surrogatepass"), "sha256")
        # Nine digits, the most that a placeholder has, and clear of the small numbers that fixtures use.
        return 100_000_000 + int.from_bytes(digest[:8]) % 800_000_000

    copy: _Value = Redactor(number=number).value(value)
    return copy
