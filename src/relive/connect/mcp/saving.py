"""Keeping a fixture up to date, for a process that may be killed at any moment."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from relive.data.errors import ReliveError
from relive.formats.files import fingerprint, locked
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor

# Each save writes the whole file, so a long session may spend only a share of its time on them.
_FREE_SECONDS = 2.0
_SHARE = 0.1


class SavingPace:
    def __init__(self) -> None:
        self._due = time.monotonic() - _FREE_SECONDS / _SHARE

    def wait(self) -> float:
        """The seconds until the share allows the next save."""
        return self._due - time.monotonic()

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self._due += (time.monotonic() - started) / _SHARE


def check_destination(path: Path, redact: Sequence[str]) -> None:
    """A bad pattern or path is reported now, and not after the agent has done its work."""
    Redactor(redact)
    folder = next(each for each in path.absolute().parents if os.path.exists(each))  # noqa: PTH110
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ReliveError(f"{path}: cannot write in {folder}; choose another path")


class Saver:
    """Hold `lock` to change the recording.

    A client may start its server many times, even at once, and nothing tells that from a new recording. So
    the newest session gets the path, and each earlier one is kept beside it under a number.
    """

    def __init__(
        self, recording: Recording, path: Path, redact: Sequence[str], warn: Callable[[str], None]
    ) -> None:
        check_destination(path, redact)
        self.lock = threading.RLock()
        self.saved = False
        self._fingerprint: str | None = None
        self._recording, self._path, self._redact, self._warn = recording, path, redact, warn
        self._behind = False
        self._failed = False
        self._timer: threading.Timer | None = None
        self._pace = SavingPace()

    def changed(self) -> None:
        """Save at once, or as soon as the share allows."""
        with self.lock:
            self._behind = True
            wait = self._pace.wait()
            if wait <= 0:
                self.try_to_save()
            elif self._timer is None:
                self._timer = threading.Timer(wait, self.try_to_save)
                self._timer.daemon = True
                self._timer.start()

    def try_to_save(self) -> None:
        """A full disk must not break the agent's session."""
        try:
            self.save()
        except ReliveError as error:
            if not self._failed:
                self._warn(f"{error}; Relive will try again")
            self._failed = True

    def save(self) -> None:
        with self.lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None
            if self._behind:
                with self._pace.saving():
                    self._write()
                self._behind, self.saved = False, True

    def _write(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with locked(self._path.parent):
                path = self._own_file()
                self._recording.to_fixture(path, redact=self._redact)
                self._fingerprint = fingerprint(path) if path.is_file() else None
        except OSError as error:
            raise ReliveError(f"{self._path}: cannot write: {error.strerror}") from None

    def _own_file(self) -> Path:
        """The one that was last written here, wherever a later session has put it."""
        path = self._path
        for number in count(1):
            if not path.is_file():
                break
            if self._fingerprint and fingerprint(path) == self._fingerprint:
                return path
            # No suite takes a file of this name for a case.
            path = Path(f"{self._path}.{number}")
        if path != self._path:
            shutil.copy(self._path, path)
            # If the write fails, the next try needs no second copy.
            self._fingerprint = fingerprint(path)
            self._recording.warnings.append(
                f"the session before this one is kept as {path.name}; if the client started its server anew "
                "in mid-task, each has only a part of the calls, so keep one session open and record again"
            )
            self._warn(self._recording.warnings[-1])
        return self._path
