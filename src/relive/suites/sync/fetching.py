"""A snapshot of a scenario set: the server's changes come into the folder, and the folder's own stay."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from relive.data.settings import BUDGET_KEYS, CaseKeys, Task, ToolSettings
from relive.formats.files import write_together
from relive.formats.fixture import SUFFIX
from relive.formats.recording import Recording
from relive.remote.sessions import find_session
from relive.remote.task_sets import find_whole_set
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, read_text
from relive.suites.keys import merge
from relive.suites.scenario_sets import ScenarioSet
from relive.suites.set_baseline import BaselineSync
from relive.suites.snapshot import FileNames, Snapshot, left_alone
from relive.suites.suite_file import rewritten
from relive.suites.sync.folder_side import FolderCase, FolderSide, base_of, both_sides, case_conflict
from relive.suites.sync.merging import (
    Base,
    Parts,
    differences,
    keys_of,
    merge_changes,
    parts_of,
    table_of,
)
from relive.suites.sync.record import AgreedCase, Record, read_record, write_record
from relive.suites.sync.recordings import Recordings
from relive.suites.sync.tasks import RECORDING, pushed_base, settings_parts, task_parts
from relive.suites.task_keys import FILE_NAME, TRACE, link, masked, set_defaults

ARCHIVE = "archived"
# How a case switches off a default whose key is otherwise just left out.
_OFF = dict.fromkeys(("grounded", *BUDGET_KEYS), False) | {"start_at": 0}


class _File(Struct):
    """A case as the folder will have it. `old` is how it has it now."""

    parts: Parts
    text: str = ""
    old: FolderCase | None = None


def snapshot_set(scenario_set: ScenarioSet, cases: Iterable[Case], folder: Path) -> Snapshot:
    """Everything is fetched and merged before the first file is written."""
    return _Fetch(scenario_set, cases, folder).run()


class _Fetch:
    def __init__(self, scenario_set: ScenarioSet, cases: Iterable[Case], folder: Path) -> None:
        server, seen = scenario_set.server, scenario_set.held
        self._folder, self._side, self._cases = folder, FolderSide(folder), {case.id: case for case in cases}
        # The record of a folder that was emptied would hold every case back as deleted.
        self._record = (read_record(folder, seen.id) if self._side.cases else None) or Record()
        # A suite that was loaded before the last push would undo it.
        known = [agreed.task for agreed in self._record.cases.values()]
        self._held = find_whole_set(server, seen.name, known) or seen
        self._place = f"scenario set {seen.name!r}"
        self._defaults = set_defaults(self._held.metadata, self._place)
        self._session = cache(partial(find_session, server))
        self._recordings = Recordings(self._side, self._record, self._session)
        self._baseline = BaselineSync(folder, self._record.baseline)
        self._stems, self._result = FileNames(self._side.cases), Snapshot()
        self._files: dict[str, _File] = {}
        self._texts: dict[Path, str] = {}
        self._leaving: list[Path] = []

    def run(self) -> Snapshot:
        tasks = self._side.tasks_in(self._held, self._record)
        stems = {task.id: stem for stem, task in tasks.items()}
        self._settings = self._fetch_settings(is_related=bool(tasks))
        for case in self._side.cases.values():
            self._files[case.stem] = _File(case.parts(self._recordings.before), case.text, case)
        for task in self._held.archived:
            if (stem := stems.get(task.id)) in self._side.cases:
                self._archive(self._side.cases[stem], task)
        for task in self._held.tasks:
            if task.id in self._cases:
                self._fetch_case(task, stems.get(task.id))
        if self._result.recordings or self._result.archived:
            self._write()
        return self._result

    def _fetch_settings(self, is_related: bool) -> dict[str, Any]:
        """The folder's defaults after the snapshot."""
        side, path, theirs = self._side, self._folder / SUITE_FILE, settings_parts(self._defaults)
        base = pushed_base(self._held.metadata) if is_related else None
        base = base if self._record.settings is None else Base.read(self._record.settings)
        if not (path.exists() or (side.cases and base is None)) or not differences(side.settings, theirs):
            base = Base.of(side.settings)
        if base is None:
            # They are another suite's settings, and its cases rely on them.
            return side.defaults
        parts, agreed = self._merge(path, base, side.settings, theirs)
        self._record.settings = str(agreed)
        table = masked(table_of(parts), parts.get("redact", ()))
        table = table_of(_changed(parts_of(side.defaults), side.settings, parts_of(table)))
        self._texts[path] = rewritten(read_text(path) if path.exists() else "", table, path)
        return table

    def _merge(self, file: Path, base: Base, mine: Parts, theirs: Parts) -> tuple[Parts, Base]:
        merged = merge_changes(base, mine, theirs)
        if merged.clashes:
            self._conflict(both_sides(file, merged.clashes))
        elif kept := differences(merged.parts, theirs):
            self._result.notes.append(
                f"{file}: your change to {', '.join(kept)} stays; send it with relive push"
            )
        return merged.parts, Base.of(theirs).taking([clash.path for clash in merged.clashes], base)

    def _conflict(self, lines: list[str]) -> None:
        cure = "make them agree, or let the folder win with relive push --force"
        self._result.notes += [f"{line}; {cure}" for line in lines]

    def _archive(self, case: FolderCase, task: Task) -> None:
        """Its files are moved, since their comments are nowhere else."""
        mine, theirs = self._files[case.stem].parts, task_parts(task, self._defaults, self._place)
        base = base_of(self._record, case.stem, task)
        if base and base.is_gone:
            return
        if differences(mine, theirs) and not (base and base.equals(mine)):
            self._conflict([case_conflict(case.file, "changed", "archived")])
            return
        del self._files[case.stem]
        self._record.cases[case.stem] = AgreedCase(task.id, str(Base.of(mine, is_gone=True)))
        self._texts[self._folder / ARCHIVE / case.file.name] = case.text
        self._recordings.move(case.recording, self._folder / ARCHIVE / case.recording.name)
        self._leaving.append(case.file)
        self._baseline.fetch(case.stem, None)
        self._result.archived.append(case.name)

    def _fetch_case(self, task: Task, stem: str | None) -> None:
        theirs = task_parts(task, self._defaults, f"{self._place}, task {task.name!r}")
        recording, implied = self._recording(task, theirs)
        if recording is None:
            self._result.skipped.append(task.name)
            return
        session = (theirs | implied)[RECORDING]
        base = base_of(self._record, stem, task) if stem else None
        case = self._side.cases.get(stem or "")
        if case:
            self._recordings.recognise(case.recording, session, recording, base)
        if case and (base or self._recordings.before[case.recording] == session):
            agreed = self._update(case, base, theirs, implied)
        elif base and not base.is_gone and base.equals(theirs):
            self._result.notes.append(f"{task.name} stays deleted from the folder; relive push archives it")
            return
        else:
            if case or stem is None or not (base and self._stems.claim(stem)):
                stem = self._stems.take(link(task.metadata, FILE_NAME) or task.name)
            self._add(stem, self._fitted(theirs | implied), is_back=bool(base and base.is_gone))
            agreed = Base.of(theirs)
        assert stem is not None
        path, parts = self._folder / (stem + SUFFIX), self._files[stem].parts
        if agreed is not None:
            self._record.cases[stem] = AgreedCase(task.id, str(agreed))
        if parts.get(RECORDING, session) == session:
            self._recordings.write(path, session, recording, self._redact(parts))
        self._baseline.fetch(stem, task)
        self._result.recordings.append(path)

    def _recording(self, task: Task, theirs: Parts) -> tuple[Recording | None, Parts]:
        """The task's session, and the parts that a task leaves to its `sourceTraceId`."""
        if not link(task.metadata, TRACE):
            return self._session(theirs[RECORDING]) if RECORDING in theirs else None, {}
        read = self._cases[task.id].read()
        implied = {RECORDING: read.own and read.own.session_id, "start_at": read.start_at}
        return read.own, {path: value for path, value in implied.items() if value and path not in theirs}

    def _update(self, case: FolderCase, base: Base | None, theirs: Parts, implied: Parts) -> Base | None:
        file = self._files[case.stem]
        file.parts = mine = case.parts(self._recordings.before)
        if not case.file.exists() and not (base and base.equals(mine)) and case.stem in self._record.cases:
            # Deleting a case file asks for the server's.
            file.parts = mine = self._fitted(theirs | implied) | {RECORDING: mine[RECORDING]}
        if base is not None:
            file.parts, agreed = self._merge(case.file, base, mine, theirs)
            return agreed
        if not case.file.exists():
            file.parts = self._fitted(theirs | implied)
        elif differences(_meaning(self._settings, mine), _meaning(self._defaults, theirs | implied)):
            self._result.notes.append(left_alone(case.file))
            return None
        return Base.of(theirs)

    def _add(self, stem: str, parts: Parts, is_back: bool) -> None:
        self._files[stem] = _File(parts)
        if is_back and (kept := self._folder / ARCHIVE / (stem + CASE_SUFFIX)).exists():
            self._files[stem].text = read_text(kept)
            self._leaving.append(kept)
            self._recordings.remove(kept.with_name(stem + SUFFIX))

    def _fitted(self, parts: Parts) -> Parts:
        """Under the settings of another suite, a case spells out each one that its set has otherwise."""
        if self._record.settings is not None:
            return parts
        wanted, fitted = _meaning(self._defaults, parts), dict(parts)
        for path in differences(_meaning(self._settings, parts), wanted):
            if (value := wanted.get(path, _neutral(path))) is not None and value is not UNSET:
                fitted[path] = value
        if differences(_meaning(self._settings, fitted), wanted):
            self._result.notes.append(left_alone(self._folder / SUITE_FILE))
        return fitted

    def _redact(self, parts: Parts) -> list[str]:
        return list(parts.get("redact", self._settings.get("redact", [])))

    def _write(self) -> None:
        for stem, file in self._files.items():
            path = self._folder / (stem + CASE_SUFFIX)
            text = rewritten(file.text, self._table(stem, file), path)
            if text != file.text or file.old is None or (not path.exists() and stem in self._record.cases):
                self._texts[path] = text
        files = {
            path: text.encode()
            for path, text in self._texts.items()
            if not (path.exists() and read_text(path) == text)
        }
        write_together(self._recordings.files | files | self._baseline.files(), self._folder)
        for path in (*self._leaving, *self._recordings.leaving, *self._baseline.leaving()):
            path.unlink(missing_ok=True)
        self._record.baseline = self._baseline.agreed
        self._record.recordings = self._recordings.agreed()
        write_record(self._folder, self._held.id, self._record)

    def _table(self, stem: str, file: _File) -> dict[str, Any]:
        """The case file's keys. What the server did not change is left as it was written."""
        old, redact = file.old, self._redact(file.parts)
        had = old.parts(self._recordings.before) if old else {}
        own = _changed(
            parts_of(old.table) if old else {}, had, parts_of(masked(table_of(file.parts), redact))
        )
        own = {path: value for path, value in own.items() if path not in (RECORDING, "also")}
        if own.get("name") == stem and not (old and old.table.get("name") == stem):
            del own["name"]
        also, recording = file.parts.get("also", []), self._folder / (stem + SUFFIX)
        if old and self._recordings.sessions_at(old.also, recording) == also:
            own |= {key: old.table[key] for key in old.table.keys() & {"also"}}
        elif (paths := self._recordings.pool(also, recording, redact)) or "also" in self._settings:
            own["also"] = [self._side.spell(path) for path in paths]
        return table_of(own)


def _changed(written: Parts, before: Parts, after: Parts) -> Parts:
    """`written` with the changes from `before` to `after`."""
    changed = differences(before, after)
    return {path: value for path, value in written.items() if path not in changed} | {
        path: after[path] for path in changed if path in after
    }


def _neutral(path: str) -> Any:
    """The value that says the same as leaving the part out."""
    *within, key = keys_of(path)
    return _OFF[path] if path in _OFF else getattr(ToolSettings() if within else CaseKeys(), key, None)


def _meaning(defaults: dict[str, Any], parts: Parts) -> Parts:
    """What a case comes to under these defaults."""
    merged = parts_of(merge(table_of(settings_parts(defaults)), table_of(parts)))
    return {path: value for path, value in merged.items() if value != _neutral(path) and keys_of(path)[-1]}
