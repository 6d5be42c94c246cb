"""Naming the files of sessions and cases."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from relive.data.errors import FormatError
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.recording import Recording

_LONGEST_STEM = 80
_WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


class FileNames:
    """File names that are safe on every system, and unique even where case is ignored."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {stem.casefold() for stem in taken}
        self._next_number: dict[str, int] = {}

    def take(self, name: str) -> str:
        base = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", name))
        base = base.encode()[:_LONGEST_STEM].decode(errors="ignore").strip(".-") or "case"
        base = f"_{base}" if _WINDOWS_DEVICES.match(base) else base
        stem = base
        while stem.casefold() in self._taken:
            self._next_number[base] = self._next_number.get(base, 1) + 1
            stem = f"{base}-{self._next_number[base]}"
        self._taken.add(stem.casefold())
        return stem

    def claim(self, stem: str) -> bool:
        """Take this very stem, if it is free."""
        is_free = stem.casefold() not in self._taken
        self._taken.add(stem.casefold())
        return is_free

    def take_for(self, name: str, recording: Recording, folder: Path) -> str:
        """A stem that is free in `folder`, or that already holds this session."""
        while True:
            stem = self.take(name)
            path = folder / (stem + SUFFIX)
            try:
                if not path.exists() or load_fixture(path).session_id == recording.session_id:
                    return stem
            except FormatError as error:
                raise FormatError(f"{error}; or delete it to have it written anew") from None
