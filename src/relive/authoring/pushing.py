"""Sending what changed in a suite folder to its scenario set, and keeping what others changed there."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.data.errors import ReliveError, SuiteError
from relive.data.settings import Task
from relive.formats.files import write_atomically
from relive.formats.fixture import load_fixture
from relive.remote.connection import Connection, ServerError
from relive.remote.scenario_sets import STALE, StoredSet, find_whole_set, save_changes
from relive.remote.sessions import session_path
from relive.remote.uploads import first_id, store_session
from relive.rules.table import contradictions
from relive.suites import task_keys
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, read_cases
from relive.suites.keys import merge, read_case_keys
from relive.suites.set_baseline import BaselineSync
from relive.suites.sync.folder_side import (
    FolderCase,
    FolderSide,
    base_of,
    both_sides,
    case_conflict,
    is_blank,
    pushed_id,
)
from relive.suites.sync.merging import Base, Parts, differences, merge_changes, table_of
from relive.suites.sync.record import (
    AgreedCase,
    AgreedRecording,
    Record,
    file_digest,
    read_record,
    record_file,
)
from relive.suites.sync.recordings import Recordings
from relive.suites.sync.tasks import RECORDING, settings_parts, task_parts
from relive.suites.task_keys import FILE_NAME, link
from relive.values.tagged import to_json

_TRIES = 5


class Pushed(Struct):
    """Names of cases, by what happened to them."""

    added: list[str] = []
    changed: list[str] = []
    unchanged: list[str] = []
    removed: list[str] = []
    settings_changed: bool = False
    baseline_changed: bool = False
    warnings: list[str] = []
    conflicts: list[str] = []
    """If there are any, nothing was sent."""


def push_suite(connection: Connection, folder: Path, name: str, *, force: bool = False) -> Pushed:
    """A conflict stops the push before it sends anything, unless `force` lets the folder win."""
    read_cases(folder)
    side = FolderSide(folder)
    warnings = _check_secrets(side.defaults, side.defaults.get("redact", []), folder / SUITE_FILE)
    for case in side.cases.values():
        warnings += _check_secrets(case.table, case.keys.redact, case.file)
    for _ in range(_TRIES):
        try:
            pushed = _push(connection, side, name, force)
        except ServerError as error:
            # Someone saved between the reading and the writing.
            if error.status != STALE:
                raise
        else:
            pushed.warnings[:0] = warnings
            return pushed
    raise ReliveError(f"others kept changing the scenario set {name!r}, so the push stopped; run it again")


def _check_secrets(table: dict[str, Any], redact: list[str], file: Path) -> list[str]:
    safe = task_keys.masked(table, redact)
    task_keys.refuse_secrets({key: value for key, value in safe.items() if key != "also"}, str(file))
    is_masked = to_json(safe) != to_json(table)
    return [f"{file}: a secret in it was masked, which may change a verdict"] if is_masked else []


def _push(connection: Connection, side: FolderSide, name: str, force: bool) -> Pushed:
    ids = [pushed_id(name, stem) for stem in side.cases]
    held = find_whole_set(connection, name, ids) or StoredSet("", name, None, [], version=0)
    record = read_record(side.path, held)
    old = record or Record()
    if held.id:
        # With the ids that the recordings would get, since none is stored before it is known to be needed.
        conflicts = _Plan(side, held, record, Recordings(side, old, connection).before).pushed.conflicts
        if conflicts and not force:
            return Pushed(conflicts=conflicts)
    recordings = _store_sessions(connection, side, old, held)
    plan = _Plan(side, held, record, {side.path / key: each.session for key, each in recordings.items()})
    if plan.pushed.conflicts and not force:
        return Pushed(conflicts=plan.pushed.conflicts)
    set_id, plan.pushed.conflicts = held.id, []
    if plan.metadata is not None or plan.items:
        set_id = save_changes(connection, held, plan.metadata, plan.items)
    plan.record.recordings = recordings
    try:
        for path, content in record_file(side.path, set_id, plan.record).items():
            write_atomically(path, content)
    except ReliveError as error:
        plan.pushed.warnings.append(str(error))
    return plan.pushed


def _store_sessions(
    connection: Connection, side: FolderSide, old: Record, held: StoredSet
) -> dict[str, AgreedRecording]:
    """Each recording that a case uses, with its id on the server. A session alone changes no case."""
    named = task_keys.sources(held.metadata).union(*(task_keys.sources(task.metadata) for task in held.tasks))
    # A case whose session was deleted waits for it under the id of a copy.
    copies: dict[str, set[str]] = {}
    for name in named - set(map(first_id, named)):
        copies.setdefault(first_id(name), set()).add(name)
    stored = {}
    for path, redact in side.recordings().items():
        if path.exists():
            agreed, content = old.recordings.get(side.spell(path)), file_digest(path.read_bytes())
            is_same = agreed and (agreed.digest, agreed.redact) == (content, redact)
            needed = {agreed.session, *copies.get(agreed.session, ())} if agreed else ()
            if not (agreed and is_same and all(connection.find(session_path(each)) for each in needed)):
                recording = load_fixture(path)
                known = copies.get(recording.session_id, ())
                session = store_session(connection, recording, redact, known).session_id
                agreed = AgreedRecording(content, session, redact)
            stored[side.spell(path)] = agreed
    return stored


class _Plan:
    """What a push is to save, and what the two sides then agree on. It sends nothing."""

    def __init__(
        self, side: FolderSide, held: StoredSet, record: Record | None, sessions: dict[Path, str]
    ) -> None:
        self._side, self._held, self._sessions = side, held, sessions
        self._old, self._has_record = record or Record(), record is not None
        self._baseline = BaselineSync(side.path, self._old.baseline)
        self._defaults = task_keys.set_defaults(held.metadata, f"scenario set {held.name!r}")
        self._archived = {task.id for task in held.archived}
        self._ids = self._archived | {task.id for task in held.tasks}
        self.pushed, self.record = Pushed(), Record(baseline=self._baseline.agreed)
        self.metadata: dict[str, Any] | None = None
        self.items: dict[str, dict[str, Any]] = {}
        tasks = side.tasks_in(held, self._old)
        self._settings = self._plan_settings(is_related=bool(tasks))
        for stem, case in side.cases.items():
            self._plan_case(case, tasks.get(stem))
        stems = {task.id: stem for stem, task in tasks.items()}
        for task in (*held.tasks, *held.archived):
            if stems.get(task.id) not in side.cases:
                self._plan_absent(task, stems.get(task.id))

    def _merge(self, file: Path, base: Base, mine: Parts, theirs: Parts) -> Parts:
        merged = merge_changes(base, mine, theirs)
        lost = [path for path in differences(merged.parts, theirs) if path not in mine or path == "name"]
        if theirs.keys() & lost and is_blank(file):
            raise SuiteError(
                f"{file} is missing or empty, so the push would erase {', '.join(lost)} on the server; "
                "restore it with relive snapshot, or put a comment in it if you mean that"
            )
        self.pushed.conflicts += both_sides(file, merged.clashes)
        if kept := differences(merged.parts, mine):
            self.pushed.warnings.append(
                f"{file}: the server's change to {', '.join(kept)} stays; fetch it with relive snapshot"
            )
        return merged.parts

    def _plan_settings(self, is_related: bool) -> dict[str, Any]:
        """The set's settings after the push."""
        mine, theirs = self._side.settings, settings_parts(self._defaults)
        # Where the two have no case in common, neither can have deleted a setting of the other.
        base = Base.disputed(theirs, differences(mine, theirs)) if is_related else Base()
        base = base if self._old.settings is None else Base.read(self._old.settings)
        parts = self._merge(self._side.path / SUITE_FILE, base, mine, theirs)
        self.record.settings = str(Base.of(mine))
        table = table_of(parts) | {key: self._defaults[key] for key in self._defaults.keys() & {"also"}}
        read_case_keys(table, f"{SUITE_FILE}, with the server's changes")
        if not self._held.id or differences(parts, theirs):
            self.metadata = task_keys.kept_keys(self._held.metadata) | task_keys.to_metadata(table)
            self.pushed.settings_changed = True
        return table

    def _plan_case(self, case: FolderCase, task: Task | None) -> None:
        theirs = self._parts(task) if task else {}
        base = base_of(self._old, case.stem, task) if task else Base()
        mine = case.parts(self._sessions | self._lacking_session(case, theirs))
        base = base or Base.disputed(theirs, differences(mine, theirs))
        is_new, task = task is None, task or Task(self._new_id(case.stem), case.name)
        self.record.cases[case.stem] = AgreedCase(task.id, str(Base.of(mine)))
        if task.id in self._archived and not base.is_gone:
            if base.equals(mine) or not differences(mine, theirs):
                self.pushed.warnings.append(
                    f"{case.name} was archived on the server and stays so; restore it there, "
                    "or take it out of the folder with relive snapshot"
                )
                return
            self.pushed.conflicts.append(case_conflict(case.file, "changed", "archived"))
        parts = self._merge(case.file, base, mine, theirs)
        self._refuse_contradictions(case, parts, theirs)
        own = case.recording if parts.get(RECORDING) == mine.get(RECORDING) else None
        has_no_past = is_new or not self._has_record
        measured = self._baseline.pushed(case.stem, task, has_no_past=has_no_past, recording=own)
        self.pushed.baseline_changed |= measured != task
        is_added, is_changed = is_new or task.id in self._archived, bool(differences(parts, theirs))
        tally = (
            self.pushed.added if is_added else self.pushed.changed if is_changed else self.pushed.unchanged
        )
        tally.append(case.name)
        if is_added or is_changed or measured != task or link(task.metadata, FILE_NAME) != case.stem:
            item = self._item(measured, parts)
            item["metadata"][FILE_NAME] = case.stem
            self.items[task.id] = item | {"status": "ACTIVE"}

    def _lacking_session(self, case: FolderCase, theirs: Parts) -> dict[Path, str]:
        if case.recording.exists():
            return {}
        result = (
            "the server's recording stays" if RECORDING in theirs else "the case is DRIFT on the server too"
        )
        self.pushed.warnings.append(f"{case.recording} is missing, so {result}")
        return {case.recording: theirs.get(RECORDING, f"missing-{pushed_id(self._held.name, case.stem)}")}

    def _new_id(self, stem: str) -> str:
        """The usual one may be that of a case whose files now have another name."""
        while (task_id := pushed_id(self._held.name, stem)) in self._ids:
            stem += "+"
        return task_id

    def _refuse_contradictions(self, case: FolderCase, parts: Parts, theirs: Parts) -> None:
        """Relive's server refuses these too, and more. Here the error can name the file."""

        def problems(settings: dict[str, Any], of_case: Parts) -> list[str]:
            table = table_of({path: value for path, value in of_case.items() if path != RECORDING})
            return contradictions(read_case_keys(merge(settings, table), place))

        place = str(case.file) if contradictions(case.keys) else f"{case.file}, with the server's changes"
        for problem in problems(self._settings, parts):
            if not theirs or problem not in problems(self._defaults, theirs):
                raise SuiteError(f"{place}: {problem}. Nothing was pushed")

    def _plan_absent(self, task: Task, stem: str | None) -> None:
        """A task with no case in the folder is archived only if the record says that the folder had it."""
        base = base_of(self._old, stem, task) if stem else None
        if stem and base:
            self.record.cases[stem] = AgreedCase(task.id, str(Base(base.marks, is_gone=True)))
        if task.id in self._archived:
            return
        if base is None or base.is_gone:
            self.pushed.warnings.append(
                f"{task.name} was added on the server and stays; fetch it with relive snapshot"
            )
            return
        if not base.equals(theirs := self._parts(task)):
            file = self._side.path / f"{stem}{CASE_SUFFIX}"
            self.pushed.conflicts.append(case_conflict(file, "deleted", "changed"))
        # Deleting it would erase its results in every earlier run.
        self.items[task.id] = self._item(task, theirs) | {"status": "ARCHIVED"}
        self.pushed.removed.append(task.name)

    def _parts(self, task: Task) -> Parts:
        return task_parts(task, self._defaults, f"scenario set {self._held.name!r}, task {task.name!r}")

    def _item(self, task: Task, parts: Parts) -> dict[str, Any]:
        table = table_of(parts)
        session = table.pop(RECORDING, None)
        if "also" in self._defaults and table.setdefault("also", []) == self._defaults["also"]:
            del table["also"]
        return task_keys.edited_item(task, table, session)
