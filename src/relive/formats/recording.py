"""`relive.Recording`: a session that can write itself out. Each writer loads when it is first used."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from relive.data.recording import RecordingData


class Recording(RecordingData):
    """A whole session: its turns, and the tool calls and model calls in each."""

    def to_dict(self) -> dict[str, Any]:
        """The whole session as strict JSON data, in the fixture's form."""
        from relive.formats.fixture_writer import to_document

        return to_document(self)

    def to_fixture(self, path: str | PathLike[str], *, redact: Iterable[str] = ()) -> Path:
        """Write a fixture. Credentials are always masked; `redact` adds kinds or patterns."""
        from relive.formats.fixture_writer import write_fixture

        return write_fixture(self, Path(path), redact=redact)

    def to_prompty(self) -> dict[str, Any]:
        """The session as a Prompty `SessionTrace`, with credentials masked."""
        from relive.formats.prompty_writer import to_prompty

        return to_prompty(self)
