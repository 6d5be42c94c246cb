"""The recordings of a folder: which session each one is, and which a snapshot is to write."""

from functools import cache, partial
from pathlib import Path

from relive.data.errors import FormatError
from relive.formats.file_names import FileNames
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.connection import Connection
from relive.remote.sessions import find_session
from relive.remote.uploads import as_recorded, is_stored, under_digest
from relive.suites.snapshot import POOL
from relive.suites.sync.folder_side import FolderSide
from relive.suites.sync.record import AgreedRecording, Record, file_digest


class Recordings:
    def __init__(self, side: FolderSide, record: Record, server: Connection) -> None:
        self._side, self._record, self._server = side, record, server
        self.fetch = cache(partial(find_session, server))
        self._redact = side.recordings()
        self.agreed = dict(record.recordings)
        self.before = {path: self._session_in(path) for path in self._redact}
        """The session in each file that a case uses, under the id that it has or would get on the server."""
        self._after = {path: session for path, session in self.before.items() if path.exists()}
        self._pool_stems = FileNames(
            path.name.removesuffix(SUFFIX) for path in (side.path / POOL).glob(f"*{SUFFIX}")
        )
        self.files: dict[Path, bytes | None] = {}

    def _session_in(self, path: Path) -> str:
        agreed = self._record.recordings.get(self._side.spell(path))
        if agreed and (not path.exists() or agreed.digest == file_digest(path.read_bytes())):
            return agreed.session
        if not path.exists():
            return ""
        try:
            recording = redact_recording(load_fixture(path), self._redact[path])
        except FormatError as error:
            raise FormatError(f"{error}; or delete it to have it written anew") from None
        return (recording if is_stored(self._server, recording) else under_digest(recording)).session_id

    def write(self, path: Path, session: str, recording: Recording, redact: list[str]) -> None:
        self._put(path, to_bytes(redact_recording(as_recorded(recording), redact)), session, redact)

    def move(self, path: Path, target: Path) -> None:
        if path.exists():
            self._put(target, path.read_bytes(), self._after[path], self._redact[path])
            self.remove(path)

    def remove(self, path: Path) -> None:
        self._after.pop(path, None)
        self.agreed.pop(self._side.spell(path), None)
        self.files[path] = None

    def _put(self, path: Path, content: bytes, session: str, redact: list[str]) -> None:
        self.files[path], self._after[path] = content, session
        self.agreed[self._side.spell(path)] = AgreedRecording(file_digest(content), session, redact)

    def sessions_at(self, paths: list[Path], own: Path) -> list[str | None]:
        """What an `also` of these paths will come to."""
        return [self._after.get(path) for path in paths if self._after.get(path) != self._after.get(own, "")]

    def pool(self, sessions: list[str], own: Path, redact: list[str]) -> list[Path]:
        """A file for each session of an `also` that exists. It is often another case's own."""
        paths = []
        for session in sessions:
            path = next((path for path, held in self._after.items() if held == session and path != own), None)
            if path is None and (recording := self.fetch(session)) is not None:
                stem = self._pool_stems.take(as_recorded(recording).session_id)
                self.write(path := self._side.path / POOL / (stem + SUFFIX), session, recording, redact)
            paths += [path] if path else []
        return paths
