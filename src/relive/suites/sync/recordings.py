"""The recordings of a folder during a snapshot: which session each one is, and which are to be written."""

from collections.abc import Callable
from pathlib import Path

from relive.data.errors import FormatError
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.uploads import as_recorded, digest
from relive.suites.snapshot import POOL, FileNames
from relive.suites.sync.folder_side import FolderSide
from relive.suites.sync.merging import Base
from relive.suites.sync.record import AgreedRecording, Record, file_digest
from relive.suites.sync.tasks import RECORDING


class Recordings:
    def __init__(self, side: FolderSide, record: Record, fetch: Callable[[str], Recording | None]) -> None:
        self._side, self._record, self._fetch = side, record, fetch
        self._redact = side.recordings()
        self._agreed = dict(record.recordings)
        self._other_ids: dict[Path, str] = {}
        self.before = {path: self._session_in(path) for path in self._redact}
        """The session in each file that a case uses, under the id that it has or would get on the server."""
        self._after = {path: session for path, session in self.before.items() if path.exists()}
        self._pool_stems = FileNames(
            path.name.removesuffix(SUFFIX) for path in (side.path / POOL).glob(f"*{SUFFIX}")
        )
        self.files: dict[Path, bytes] = {}
        self.leaving: list[Path] = []

    def _session_in(self, path: Path) -> str:
        agreed = self._record.recordings.get(self._side.spell(path))
        if agreed and (not path.exists() or agreed.digest == file_digest(path)):
            return agreed.session
        if not path.exists():
            return ""
        try:
            recording = redact_recording(load_fixture(path), self._redact[path])
        except FormatError as error:
            raise FormatError(f"{error}; or delete it to have it written anew") from None
        own_id, content = recording.session_id, digest(recording.to_dict())
        held = self._fetch(own_id)
        if held is not None and digest(held.to_dict()) == content:
            return own_id
        self._other_ids[path] = own_id
        return f"{own_id}@{content}"

    def recognise(self, path: Path, session: str, recording: Recording, base: Base | None) -> None:
        """A missing file asks for the server's session. So does another copy of it that has no record."""
        is_unrecorded = self._side.spell(path) not in self._record.recordings
        is_copy = is_unrecorded and self._other_ids.get(path) == as_recorded(recording).session_id
        was_pushed = base and base.holds(RECORDING, {RECORDING: self.before[path]})
        if not path.exists() or (is_copy and not was_pushed):
            self.before[path] = session

    def write(self, path: Path, session: str, recording: Recording, redact: list[str]) -> None:
        self.files[path] = to_bytes(redact_recording(as_recorded(recording), redact))
        self._after[path] = session
        self._agreed[self._side.spell(path)] = AgreedRecording("", session, redact)

    def move(self, path: Path, target: Path) -> None:
        if path.exists():
            self.files[target], self._after[target] = path.read_bytes(), self._after[path]
            self._agreed[self._side.spell(target)] = AgreedRecording(
                "", self._after[path], self._redact[path]
            )
            self.remove(path)

    def remove(self, path: Path) -> None:
        self._after.pop(path, None)
        self._agreed.pop(self._side.spell(path), None)
        self.leaving.append(path)

    def sessions_at(self, paths: list[Path], own: Path) -> list[str | None]:
        """What an `also` of these paths will come to."""
        return [self._after.get(path) for path in paths if self._after.get(path) != self._after.get(own, "")]

    def pool(self, sessions: list[str], own: Path, redact: list[str]) -> list[Path]:
        """A file for each session of an `also` that exists. It is often another case's own."""
        paths = []
        for session in sessions:
            path = next((path for path, held in self._after.items() if held == session and path != own), None)
            if path is None and (recording := self._fetch(session)) is not None:
                stem = self._pool_stems.take(as_recorded(recording).session_id)
                self.write(path := self._side.path / POOL / (stem + SUFFIX), session, recording, redact)
            paths += [path] if path else []
        return paths

    def agreed(self) -> dict[str, AgreedRecording]:
        """Call it once the files are written."""
        for path in self.files:
            self._agreed[self._side.spell(path)].digest = file_digest(path)
        return self._agreed
