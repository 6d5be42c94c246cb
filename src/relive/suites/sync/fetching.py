"""A snapshot of a scenario set: the server's changes come into the folder, and the folder's own stay."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from relive.data.settings import BUDGET_KEYS, CaseKeys, Task, ToolSettings
from relive.formats.file_names import FileNames
from relive.formats.files import ABSENT, write_together
from relive.formats.fixture import SUFFIX
from relive.formats.recording import Recording
from relive.remote.scenario_sets import find_whole_set
from relive.remote.uploads import first_id
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, read_text
from relive.suites.inheriting import with_inherited
from relive.suites.keys import merge
from relive.suites.scenario_sets import ScenarioSet
from relive.suites.set_baseline import BaselineSync
from relive.suites.snapshot import Snapshot, left_alone
from relive.suites.suite_file import rewritten
from relive.suites.sync.folder_side import (
    FolderCase,
    FolderSide,
    base_of,
    both_sides,
    case_conflict,
    is_blank,
)
from relive.suites.sync.merging import (
    Base,
    Parts,
    differences,
    keys_of,
    merge_changes,
    parts_of,
    table_of,
)
from relive.suites.sync.record import RECORD_FILE, AgreedCase, Record, read_record, record_file
from relive.suites.sync.recordings import Recordings
from relive.suites.sync.tasks import RECORDING, settings_parts, task_parts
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
        # A suite that was loaded before the last push would undo it.
        known = [agreed.task for agreed in (read_record(folder, seen) or Record()).cases.values()]
        self._held = find_whole_set(server, seen.name, known) or seen
        # The record of a folder that was emptied would hold every case back as deleted.
        record = read_record(folder, self._held) if self._side.cases else None
        self._record, self._has_record = record or Record(), record is not None
        self._place = f"scenario set {seen.name!r}"
        self._defaults = set_defaults(self._held.metadata, self._place)
        self._recordings = Recordings(self._side, self._record, server)
        self._baseline = BaselineSync(folder, self._record.baseline)
        self._stems, self._result = FileNames(self._side.cases), Snapshot()
        self._files: dict[str, _File] = {}
        self._texts: dict[Path, str | None] = {}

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
        disputed = differences(side.settings, theirs)
        if not disputed or (is_blank(path) and (is_related or not side.cases) and not self._is_guest()):
            base = Base.of(side.settings)
        elif self._record.settings is not None:
            base = Base.read(self._record.settings)
        elif is_related and not self._has_record:
            base = Base.disputed(theirs, disputed)
        else:
            # They are another suite's settings, and its cases rely on them.
            return side.defaults
        parts, agreed = self._merge(path, base, side.settings, theirs)
        self._record.settings = str(agreed)
        table = masked(table_of(parts), parts.get("redact", ()))
        table = table_of(_changed(parts_of(side.defaults), side.settings, parts_of(table)))
        self._texts[path] = rewritten(read_text(path) if path.exists() else "", table, path)
        return table

    def _is_guest(self) -> bool:
        """Whether an earlier snapshot found another suite in the folder."""
        return self._has_record and self._record.settings is None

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
        cure = "make them agree, delete the file to get the server's, or use relive push --force"
        self._result.notes += [f"{line}; {cure}" for line in lines]

    def _archive(self, case: FolderCase, task: Task) -> None:
        """Its files are moved, since their comments are nowhere else."""
        mine, theirs = self._files[case.stem].parts, task_parts(task, self._defaults, self._place)
        base = self._as_written(case.stem, base_of(self._record, case.stem, task))
        if base and base.is_gone:
            return
        if differences(mine, theirs) and not (base and base.equals(mine)) and not is_blank(case.file):
            self._conflict([case_conflict(case.file, "changed", "archived")])
            return
        del self._files[case.stem]
        self._record.cases[case.stem] = AgreedCase(task.id, str(Base.of(mine, is_gone=True)))
        self._texts |= {self._folder / ARCHIVE / case.file.name: case.text, case.file: None}
        self._recordings.move(case.recording, self._folder / ARCHIVE / case.recording.name)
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
        fitted = {
            path: value for path, value in self._fitted(theirs | implied).items() if path not in implied
        }
        if case and not case.recording.exists():
            # A missing file asks for the server's session.
            self._recordings.before[case.recording] = session
        is_same_talk = case and first_id(self._recordings.before[case.recording]) == first_id(session)
        if case and (base or is_same_talk or link(task.metadata, FILE_NAME) == stem):
            agreed = self._update(case, self._as_written(case.stem, base), fitted, implied)
        elif base and not base.is_gone and base.equals(theirs):
            self._result.notes.append(f"{task.name} stays deleted from the folder; relive push archives it")
            return
        else:
            if case or stem is None or not (base and self._stems.claim(stem)):
                stem = self._stems.take(link(task.metadata, FILE_NAME) or task.name)
            self._add(stem, fitted | implied, is_back=bool(base and base.is_gone))
            agreed = Base.of(fitted)
        assert stem is not None
        path, parts = self._folder / (stem + SUFFIX), self._files[stem].parts
        # A push must send what was spelled out as the case's own, so its base lacks that.
        plain = agreed.taking(differences(fitted, theirs), Base.of(theirs))
        self._record.cases[stem] = AgreedCase(task.id, str(plain), None if plain == agreed else str(agreed))
        if parts.get(RECORDING, session) == session:
            self._recordings.write(path, session, recording, self._redact(parts))
        self._baseline.fetch(stem, task)
        self._result.recordings.append(path)

    def _recording(self, task: Task, theirs: Parts) -> tuple[Recording | None, Parts]:
        """The task's session, and the parts that a task leaves to its `sourceTraceId`."""
        if not link(task.metadata, TRACE):
            return self._recordings.fetch(theirs[RECORDING]) if RECORDING in theirs else None, {}
        read = self._cases[task.id].read()
        implied = {RECORDING: read.own and read.own.session_id, "start_at": read.start_at}
        return read.own, {path: value for path, value in implied.items() if value and path not in theirs}

    def _as_written(self, stem: str, base: Base | None) -> Base | None:
        """What a snapshot wrote into the case file itself is no change of the folder's."""
        fitted = base and self._record.cases[stem].fitted
        return Base.read(fitted) if fitted else base

    def _update(self, case: FolderCase, base: Base | None, theirs: Parts, implied: Parts) -> Base:
        mine, whole = case.parts(self._recordings.before), theirs | implied
        if is_blank(case.file):
            mine = whole | {path: mine[path] for path in (RECORDING, "also") if path in mine}
        base = base or Base.disputed(theirs, differences(mine, whole))
        self._files[case.stem].parts, agreed = self._merge(case.file, base, mine, theirs)
        return agreed

    def _add(self, stem: str, parts: Parts, is_back: bool) -> None:
        self._files[stem] = _File(parts)
        if is_back and (kept := self._folder / ARCHIVE / (stem + CASE_SUFFIX)).exists():
            self._files[stem].text = read_text(kept)
            self._texts[kept] = None
            self._recordings.remove(kept.with_name(stem + SUFFIX))

    def _fitted(self, parts: Parts) -> Parts:
        """Under the settings of another suite, a case spells out each one that its set has otherwise."""
        if self._record.settings is not None:
            return parts
        wanted, fitted = _meaning(self._defaults, parts), with_inherited(self._defaults, parts)
        for path in differences(_meaning(self._settings, fitted), wanted):
            if (value := wanted.get(path, _neutral(path))) is not None and value is not UNSET:
                fitted[path] = value
        if differences(_meaning(self._settings, fitted), wanted):
            self._result.notes.append(left_alone(self._folder / SUITE_FILE))
        return fitted

    def _redact(self, parts: Parts) -> list[str]:
        return list(merge(self._settings, table_of(parts)).get("redact", []))

    def _write(self) -> None:
        for stem, file in self._files.items():
            path = self._folder / (stem + CASE_SUFFIX)
            text = rewritten(file.text, self._table(stem, file), path)
            if text != file.text or file.old is None or (not path.exists() and stem in self._record.cases):
                self._texts[path] = text
        files = self._recordings.files | self._baseline.files()
        for path, new in self._texts.items():
            if new != (read_text(path) if path.exists() else None):
                files[path] = None if new is None else new.encode()
        self._record.baseline, self._record.recordings = self._baseline.agreed, self._recordings.agreed
        files |= record_file(self._folder, self._held.id, self._record)
        seen = {path.name: ABSENT for path in files if path.parent == self._folder} | self._side.seen
        write_together(files, self._folder, seen, summary=self._folder / RECORD_FILE)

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
