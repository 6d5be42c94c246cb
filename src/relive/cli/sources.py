"""Reading the sessions that a command was given."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from relive.cli.output import complain
from relive.formats.reading import read_sources
from relive.formats.recording import Recording
from relive.model.errors import FormatError, SessionLoadError


class Sources:
    """Files, folders and ids of sessions on the server. A bad one is reported, and the rest are read."""

    def __init__(self, sources: Sequence[str], format: str | None = None) -> None:
        self._sources = sources
        self._format = format
        self.problems = 0

    def __iter__(self) -> Iterator[Recording]:
        on_disk = {source: _exists(source) for source in self._sources}
        if paths := [Path(source) for source, exists in on_disk.items() if exists]:
            yield from read_sources(paths, format=self._format, on_error=self._report)
        for session_id in (source for source, exists in on_disk.items() if not exists):
            from relive.remote.sessions import load_session

            try:
                yield load_session(session_id)
            except SessionLoadError as error:
                self._report(FormatError(f"{session_id}: no such file; and as a session id: {error}"))

    def _report(self, error: FormatError) -> None:
        self.problems += 1
        complain(error)


def _exists(source: str) -> bool:
    try:
        return Path(source).exists()
    except OSError:
        return False
