"""What a folder and a scenario set last agreed on. It is kept in the folder, as a lock file is."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from relive.data.errors import SuiteError
from relive.formats.files import write_atomically
from relive.suites.folder import read_text

RECORD_FILE = ".relive-sync.json"


class AgreedCase(Struct):
    task: str
    base: str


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


def read_record(folder: Path, set_id: str) -> Record | None:
    return _records(folder).get(set_id)


def write_record(folder: Path, set_id: str, record: Record) -> None:
    if (records := _records(folder)).get(set_id) != record:
        text = msgspec.json.encode(records | {set_id: record}, order="deterministic")
        write_atomically(folder / RECORD_FILE, msgspec.json.format(text) + b"\n")


def file_digest(path: Path) -> str:
    # Git may check a file out with other line ends.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _records(folder: Path) -> dict[str, Record]:
    """One for each set, on any server, that the folder was pushed to or taken from."""
    path = folder / RECORD_FILE
    try:
        return msgspec.json.decode(read_text(path), type=dict[str, Record]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise SuiteError(f"{path}: {error}; restore it, or after a merge keep either side's lines") from None
