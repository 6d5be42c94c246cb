"""Formats that other packages add through the entry point group `relive.formats`."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from relive.data.errors import FormatError
from relive.formats.recording import Recording

_T = TypeVar("_T")


class Plugin:
    """Its package is imported at first use, and its faults are reported under its name."""

    def __init__(self, entry: EntryPoint) -> None:
        self._entry = entry

    @cached_property
    def _format(self) -> Any:
        return self._entry.load()

    def recognises(self, document: Any) -> bool:
        try:
            return not isinstance(document, bytes) and self._guard(lambda: self._format.recognises(document))
        except FormatError as error:
            # One broken package must not stop the other formats.
            warnings.warn(str(error), RuntimeWarning, stacklevel=1)
            return False

    def read(self, document: Any, _report: object) -> list[Recording]:
        recordings = self._guard(lambda: list(self._format.read(document)))
        if not all(isinstance(recording, Recording) for recording in recordings):
            raise self._fault("read must give Recording objects")
        return recordings

    def write(self, recording: Recording) -> Any:
        return self._guard(lambda: self._format.write(recording))

    def _guard(self, call: Callable[[], _T]) -> _T:
        try:
            return call()
        except FormatError:
            raise
        except Exception as error:
            raise self._fault(f"{type(error).__name__}: {error}") from error

    def _fault(self, cause: str) -> FormatError:
        return FormatError(f"the format {self._entry.name!r} failed ({cause}); update or remove its package")


@cache
def plugins() -> dict[str, Plugin]:
    entries = sorted(entry_points(group="relive.formats"), key=lambda entry: entry.name)
    return {entry.name.lower(): Plugin(entry) for entry in entries}
