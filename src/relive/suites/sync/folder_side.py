"""A suite folder in the terms of a scenario set, and which task each of its cases is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.data.settings import CaseKeys, Task
from relive.formats.files import fingerprint, finish_replacing
from relive.formats.fixture import SUFFIX
from relive.remote.scenario_sets import StoredSet
from relive.remote.uploads import digest
from relive.suites.folder import CASE_SUFFIX, parse_toml, read_defaults, read_text
from relive.suites.keys import merge, read_case_keys
from relive.suites.sync.merging import Base, Clash, Parts, parts_of
from relive.suites.sync.record import Record
from relive.suites.sync.tasks import RECORDING, settings_parts
from relive.suites.task_keys import FILE_NAME, link, masked


class FolderCase(Struct):
    stem: str
    file: Path
    recording: Path
    text: str
    table: dict[str, Any]
    """The case file's own keys."""
    keys: CaseKeys
    also: list[Path]

    @property
    def name(self) -> str:
        return self.keys.name or self.stem

    def parts(self, sessions: Mapping[Path, str]) -> Parts:
        """As `task_parts` gives them. `sessions` has the id of each recording."""
        parts = parts_of(masked(self.table, self.keys.redact)) | {"name": self.name}
        own = parts[RECORDING] = sessions[self.recording]
        parts["also"] = [sessions[path] for path in self.also if sessions[path] != own]
        return {path: value for path, value in parts.items() if path != "also" or value}


class FolderSide:
    def __init__(self, folder: Path) -> None:
        finish_replacing(folder)
        self.path = folder
        # Before the files are read, so that any later edit shows.
        self.seen = {
            path.name: fingerprint(path) for end in ("toml", "json") for path in folder.glob(f"*.{end}")
        }
        self.defaults = read_defaults(folder)
        self.settings = settings_parts(masked(self.defaults, self.defaults.get("redact", ())))
        files = [(path.name, end) for end in (SUFFIX, CASE_SUFFIX) for path in folder.glob(f"[!.]*{end}")]
        self.cases = {stem: self._case(stem) for stem in sorted({n.removesuffix(end) for n, end in files})}

    def _case(self, stem: str) -> FolderCase:
        file = self.path / (stem + CASE_SUFFIX)
        text = read_text(file) if file.exists() else ""
        table = parse_toml(text, file)
        keys = read_case_keys(merge(self.defaults, table), str(file))
        also = list(map(self._also_path, keys.also))
        return FolderCase(stem, file, self.path / (stem + SUFFIX), text, table, keys, also)

    def _also_path(self, entry: Any) -> Path:
        """The file may be missing, since a snapshot can write it anew."""
        named = self.path / f"{entry}{SUFFIX}"
        return named if named.is_file() else self.path / str(entry)

    def recordings(self) -> dict[Path, list[str]]:
        """Each recording that a case uses, with what to redact in it."""
        own = {case.recording: case.keys.redact for case in self.cases.values()}
        pooled: dict[Path, list[str]] = {}
        for case in self.cases.values():
            for path in case.also:
                pooled[path] = list(dict.fromkeys([*pooled.get(path, []), *case.keys.redact]))
        return own | {path: redact for path, redact in pooled.items() if path not in own}

    def spell(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix() if path.is_relative_to(self.path) else str(path)

    def tasks_in(self, held: StoredSet, record: Record) -> dict[str, Task]:
        """By stem, the task of each case that the folder has or had."""
        free, paired = {task.id: task for task in (*held.archived, *held.tasks)}, {}
        for stem, agreed in record.cases.items():
            if agreed.task in free:
                paired[stem] = free.pop(agreed.task)
        by_file = {link(task.metadata, FILE_NAME): task.id for task in free.values()}
        by_name = {task.name: task.id for task in free.values() if not link(task.metadata, FILE_NAME)}
        for stem, case in self.cases.items():
            guesses = (by_file.get(stem), pushed_id(held.name, stem), by_name.get(case.name))
            if stem not in paired and (found := next((each for each in guesses if each in free), None)):
                paired[stem] = free.pop(found)
        return paired


def pushed_id(set_name: str, stem: str) -> str:
    return f"{stem[:60]}-{digest(set_name, stem)}"


def base_of(record: Record, stem: str, task: Task) -> Base | None:
    agreed = record.cases.get(stem)
    return Base.read(agreed.base) if agreed and agreed.task == task.id else None


def is_blank(file: Path) -> bool:
    """A file that is missing or empty is no edit: a copy or a checkout that was cut short leaves it so."""
    return not (file.exists() and read_text(file).strip("\0 \t\r\n"))


def both_sides(file: Path, clashes: list[Clash]) -> list[str]:
    return [
        f"{file}: {path} is {mine} in the folder, but {theirs} on the server"
        for path, mine, theirs in map(Clash.spelled, clashes)
    ]


def case_conflict(file: Path, mine: str, theirs: str) -> str:
    return f"{file}: the case was {mine} in the folder, but {theirs} on the server"
