"""What a folder and a scenario set last agreed on. It is kept in the folder, as a lock file is."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from relive.data.errors import SuiteError
from relive.formats.fixture import SUFFIX
from relive.remote.scenario_sets import StoredSet
from relive.suites.folder import read_text
from relive.suites.sync.merging import Base
from relive.suites.sync.tasks import RECORDING
from relive.suites.task_keys import COPY, link

RECORD_FILE = ".relive-sync.json"


class AgreedCase(Struct, omit_defaults=True):
    task: str
    base: str
    fitted: str | None = None
    """In another suite's folder: `base` with the set's settings, as a snapshot spelled them out."""


class AgreedRecording(Struct, omit_defaults=True):
    """A file with this digest, masked by `redact`, is that session."""

    digest: str
    session: str
    redact: list[str] = []


class Record(Struct, omit_defaults=True):
    settings: str | None = None
    cases: dict[str, AgreedCase] = {}
    """By the stem of their files."""
    recordings: dict[str, AgreedRecording] = {}
    """By their paths from the folder."""
    baseline: dict[str, str] = {}
    """A digest of each case's entry, by its stem."""


def read_record(folder: Path, held: StoredSet) -> Record | None:
    """Where the server has since kept a case's session under another id, the record has that id."""
    if (record := _records(folder).get(held.id)) is None:
        return None
    tasks = {task.id: task.metadata for task in (*held.archived, *held.tasks)}
    for stem, case in record.cases.items():
        copy, file = link(tasks.get(case.task, {}), COPY), record.recordings.get(stem + SUFFIX)
        base = Base.read(case.base)
        if copy and base.holds(RECORDING, {RECORDING: (first := copy.rpartition("@")[0])}):
            moved = Base.of({RECORDING: copy}).marks
            case.base = str(Base(base.marks | moved, base.is_gone))
            case.fitted = case.fitted and str(Base(Base.read(case.fitted).marks | moved))
            if file and file.session == first:
                file.session = copy
    return record


def record_file(folder: Path, set_id: str, record: Record) -> dict[Path, bytes]:
    """The file with this record in it, unless it has that already."""
    if (records := _records(folder)).get(set_id) == record:
        return {}
    text = msgspec.json.encode(records | {set_id: record}, order="deterministic")
    return {folder / RECORD_FILE: msgspec.json.format(text) + b"\n"}


def file_digest(content: bytes) -> str:
    # Git may check a file out with other line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _records(folder: Path) -> dict[str, Record]:
    """One for each set, on any server, that the folder was pushed to or taken from."""
    path = folder / RECORD_FILE
    try:
        return msgspec.json.decode(read_text(path), type=dict[str, Record]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise SuiteError(f"{path}: {error}; restore it, or after a merge keep either side's lines") from None
