"""Writing any cases as a suite folder. People edit its TOML files, so one that exists is never replaced."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from relive.data.errors import SuiteError
from relive.data.settings import CaseKeys
from relive.formats.file_names import FileNames
from relive.formats.files import write_together
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.uploads import as_recorded, digest
from relive.suites.baseline import baseline_of, baseline_text
from relive.suites.case import Case
from relive.suites.folder import BASELINE_FILE, CASE_SUFFIX, SUITE_FILE, also_path, parse_toml, read_text
from relive.suites.keys import merge, read_case_keys, read_suite_table
from relive.suites.suite_file import rewritten
from relive.suites.task_keys import FILE_NAME, SESSION, TRACE, keys_table, link, masked
from relive.values.tagged import to_json

POOL = "also"


class Snapshot(Struct):
    recordings: list[Path] = []
    skipped: list[str] = []
    """The names of the cases that have no session."""
    archived: list[str] = []
    notes: list[str] = []
    """Where the folder still differs from the suite, and why."""

    def warned(self) -> list[Path]:
        """The recordings, after a Python warning for each note."""
        for note in self.notes:
            warnings.warn(note, stacklevel=3)
        return self.recordings


def left_alone(path: Path) -> str:
    return f"{path} differs from the suite and was left alone; delete it to have it written anew"


class _Fixture(Struct):
    recording: Recording
    redact: list[str]


def write_snapshot(cases: Iterable[Case], folder: Path) -> Snapshot:
    """Everything is fetched and checked before the first file is written."""
    result, kept = Snapshot(), []
    for case in cases:
        if _has_session(case):
            kept.append(case)
        else:
            result.skipped.append(case.name)
    if not kept:
        return result
    stems, fixtures = FileNames(), {}
    for case in kept:
        recording = as_recorded(case.recording())
        path = folder / (stems.take_for(_file_name(case), recording, folder) + SUFFIX)
        fixtures[path] = _Fixture(recording, case.keys.redact)
    result.recordings = list(fixtures)
    shared, pool = _shared([case.keys for case in kept]), _Pool(folder, stems, fixtures)
    tables = {folder / SUITE_FILE: masked(shared, shared.get("redact", ()))}
    for case, path in zip(kept, result.recordings, strict=True):
        stem = path.name.removesuffix(SUFFIX)
        table = _beyond(
            shared, structs.replace(case.loaded().keys, name=None if case.name == stem else case.name)
        )
        if also := [pool.entry(each, case.keys.redact, path) for each in case.loaded().recordings.also]:
            table["also"] = also
        tables[folder / (stem + CASE_SUFFIX)] = masked(table, case.keys.redact)
    texts = {path: rewritten("", table, path).encode() for path, table in tables.items() if not path.exists()}
    files = {path: to_bytes(redact_recording(each.recording, each.redact)) for path, each in fixtures.items()}
    named = zip(result.recordings, kept, strict=True)
    baseline = baseline_of({path.name.removesuffix(SUFFIX): case for path, case in named})
    if baseline and not (folder / BASELINE_FILE).exists():
        files[folder / BASELINE_FILE] = baseline_text(baseline)
    write_together(files | texts, folder)
    if len(texts) < len(tables):
        result.notes = list(map(left_alone, _differing(folder, tables)))
    return result


def _has_session(case: Case) -> bool:
    task = case.task
    linked = task is None or link(task.metadata, SESSION) or link(task.metadata, TRACE)
    return bool(linked) and not case.loaded().missing


def _file_name(case: Case) -> str:
    if case.task is not None:
        return link(case.task.metadata, FILE_NAME) or case.name
    return case.id


def _shared(all_keys: Sequence[CaseKeys]) -> dict[str, Any]:
    """What belongs in `suite.toml`: the settings of the world on which all cases agree."""
    first, *others = all_keys
    tools = {
        name: settings
        for name, settings in first.tools.items()
        if all(repr(keys.tools.get(name)) == repr(settings) for keys in others)
    }
    shared = CaseKeys(tools=tools)
    for key in ("state", "redact"):
        if all(getattr(keys, key) == getattr(first, key) for keys in others):
            setattr(shared, key, getattr(first, key))
    return keys_table(shared)


def _beyond(shared: dict[str, Any], keys: CaseKeys) -> dict[str, Any]:
    tools = {name: each for name, each in keys.tools.items() if name not in shared.get("tools", ())}
    table = keys_table(structs.replace(keys, tools=tools))
    return {key: value for key, value in table.items() if key == "tools" or key not in shared}


class _Pool:
    """Gives each `also` recording one file. It is often another case's own."""

    def __init__(self, folder: Path, stems: FileNames, fixtures: dict[Path, _Fixture]) -> None:
        self._folder = folder
        self._stems = stems
        self._fixtures = fixtures
        self._by_session: dict[str, list[Path]] = {}
        for path, fixture in fixtures.items():
            self._by_session.setdefault(fixture.recording.session_id, []).append(path)

    def entry(self, recording: Recording, redact: list[str], own: Path) -> str:
        recording = as_recorded(recording)
        known, content = self._by_session.setdefault(recording.session_id, []), digest(recording.to_dict())
        alike = (path for path in known if digest(self._fixtures[path].recording.to_dict()) == content)
        path = next((path for path in alike if path != own), None)
        if path is None:
            stem = self._stems.take_for(recording.session_id, recording, self._folder / POOL)
            known.append(path := self._folder / POOL / (stem + SUFFIX))
            self._fixtures[path] = _Fixture(recording, [])
        if path.parent != self._folder:
            self._fixtures[path].redact += [
                each for each in redact if each not in self._fixtures[path].redact
            ]
        return path.relative_to(self._folder).as_posix()


def _differing(folder: Path, tables: dict[Path, dict[str, Any]]) -> list[Path]:
    """Comments, and a key that moved between a case file and `suite.toml`, are no difference."""
    suite_path, *case_paths = tables
    found = {path: _read_table(path) for path in tables}
    differing: set[Path] = set()
    for path in case_paths:
        if _meaning(folder, found[suite_path], found[path]) != _meaning(
            folder, tables[suite_path], tables[path]
        ):
            differing |= {each for each in (suite_path, path) if found[each] != tables[each]}
    return [path for path in tables if path in differing]


def _read_table(path: Path) -> dict[str, Any] | None:
    try:
        return parse_toml(read_text(path), path)
    except SuiteError:
        return None


def _meaning(folder: Path, suite_table: dict[str, Any] | None, table: dict[str, Any] | None) -> str | None:
    """The same text for files that give the same case, and None for files that give none."""
    if suite_table is None or table is None:
        return None
    try:
        keys = read_case_keys(merge(read_suite_table(suite_table, ""), table), "")
        also = [str(also_path(folder, entry, "")) for entry in keys.also]
    except SuiteError:
        return None
    return digest(to_json(keys_table(keys)), also)
