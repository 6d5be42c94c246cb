"""The secrets that have passed through one replay, which its result may repeat where nothing marks them."""

import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from relive.data.recording import RecordingData
from relive.redaction.kept_fields import is_keep_entry
from relive.redaction.redactor import Redactor


class SeenSecrets:
    """Each value is read once, and only when the secrets are asked for."""

    def __init__(self, redact: Iterable[str], recording: RecordingData) -> None:
        self._redact = redact
        self._recording = recording
        self._unread: list[Any] = []
        self._lock = threading.Lock()

    @cached_property
    def _redactor(self) -> Redactor:
        redactor = Redactor(filter(is_keep_entry, self._redact))
        redactor.keep_as_in(self._recording)
        return redactor

    def look_in(self, *plain_values: Any) -> None:
        with self._lock:
            self._unread += plain_values

    def all(self) -> list[str]:
        with self._lock:
            for value in self._unread:
                self._redactor.learn(value)
            self._unread = []
            return self._redactor.secrets
