"""Masking secrets. Placeholders are numbered in order of appearance, so they reveal nothing."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from relive.model.errors import SuiteError
from relive.model.history import History
from relive.model.recording import Recording
from relive.values.placeholders import PLACEHOLDER, placeholder
from relive.values.plain import Opaque

_NAME = r"(?:password|passwd|secret|api[_-]?key|(?:access|auth|refresh)[_-]?token|authorization)"
_SHAPES = (
    re.compile(r"\b((?:sk|ghp|xoxb)[-_][\w-]{16,})"),
    re.compile(r"://[^\s/:@]*:([^\s/@]+)@"),
    re.compile(r"(?i)\bbearer ([\w.~+/=-]{12,})"),
    re.compile(rf"""(?i){_NAME}(?:=|"\s*:\s*")([^\s"'&]+)"""),
)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return re.search(rf"(?i){_NAME}$|^token$", name) is not None


class Redactor:
    """Masks any number of values with one numbering. `extra` holds kinds or regular expressions."""

    def __init__(self, extra: Iterable[str] = ()) -> None:
        try:
            self._patterns = (*_SHAPES, *(re.compile(f"({pattern})") for pattern in extra))
        except re.error as error:
            raise SuiteError(f"a redaction pattern is not a regular expression: {error}") from None
        self._placeholders: dict[str, str] = {}
        self._taken = 0

    def learn(self, value: Any) -> None:
        """Note a value's secrets, so that they are also masked where nothing marks them."""
        self.value(value)

    def know(self, secret: str, mask: str) -> None:
        """Mask `secret` with a placeholder that it already has in a recording."""
        self._placeholders[secret] = mask

    def text(self, text: str) -> str:
        for match in PLACEHOLDER.finditer(text):
            self._taken = max(self._taken, int(match[2]))
        for pattern in self._patterns:
            for match in pattern.finditer(text):
                self._mask(match[1])
        for secret, mask in self._placeholders.items():
            if len(secret) >= 6:
                text = text.replace(secret, mask)
        return text

    def value(self, value: Any, name: str = "") -> Any:
        """A masked copy of a plain value or a model struct. `name` is the key that it stands under."""
        if isinstance(value, str):
            return self._mask(value) if value and _is_secret_name(name) else self.text(value)
        if isinstance(value, dict):
            return {key: self.value(item, str(key)) for key, item in value.items()}
        if isinstance(value, History):
            return self.value(list(value))
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(self.value(item, name) for item in value)
        if isinstance(value, Opaque):
            return Opaque(self.text(value.description))
        if isinstance(value, Struct):
            return type(value)(*map(self.value, structs.astuple(value)))
        return value

    def _mask(self, secret: str) -> str:
        if PLACEHOLDER.search(secret):
            return secret
        if secret not in self._placeholders:
            self._taken += 1
            self._placeholders[secret] = placeholder("secret", self._taken)
        return self._placeholders[secret]


def redact_recording(recording: Recording, extra: Iterable[str] = ()) -> Recording:
    """A masked copy of a recording. Masking it again changes nothing."""
    redactor = Redactor(extra)
    redactor.learn(recording)
    masked: Recording = redactor.value(recording)
    return masked
