"""Sending what changed in a suite folder to its scenario set, and keeping what others changed there."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.data.errors import ReliveError
from relive.data.settings import Task
from relive.formats.fixture import load_fixture
from relive.remote.connection import Connection, ServerError
from relive.remote.sessions import session_path
from relive.remote.task_sets import TaskSet, find_whole_set, save_set, save_task
from relive.remote.uploads import store_session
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
    pushed_id,
)
from relive.suites.sync.merging import Base, Parts, differences, merge_changes, parts_of, table_of
from relive.suites.sync.record import (
    AgreedCase,
    AgreedRecording,
    Record,
    file_digest,
    read_record,
    write_record,
)
from relive.suites.sync.tasks import RECORDING, pushed_base, settings_parts, task_parts
from relive.suites.task_keys import FILE_NAME, PUSHED, SESSION, TRACE, link
from relive.values.tagged import to_json

_STALE = 412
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
    """If there are any, the push stopped."""


class _Write(Struct):
    name: str
    task_id: str
    item: dict[str, Any]
    tally: list[str] | None
    """The list of `Pushed` that it counts in."""


def push_suite(connection: Connection, folder: Path, name: str, *, force: bool = False) -> Pushed:
    """A conflict stops the push before it changes the set, unless `force` lets the folder win."""
    read_cases(folder)
    pushed, side, tries = Pushed(), FolderSide(folder), 0
    while True:
        pushed.unchanged, pushed.warnings, tries = [], [], tries + 1
        try:
            _Push(connection, side, name, pushed).run(force)
        except ServerError as error:
            # Someone saved between the reading and the writing. What was sent by then is no longer a change.
            if error.status != _STALE or tries == _TRIES:
                raise
        else:
            return pushed


class _Push:
    def __init__(self, connection: Connection, side: FolderSide, name: str, pushed: Pushed) -> None:
        self._connection, self._side, self._pushed = connection, side, pushed
        self._check(side.defaults, side.defaults.get("redact", []), side.path / SUITE_FILE)
        for case in side.cases.values():
            self._check(case.table, case.keys.redact, case.file)
        ids = [pushed_id(name, stem) for stem in side.cases]
        self._held = held = find_whole_set(connection, name, ids) or TaskSet("", name, None, [], version=0)
        self._own_record = read_record(side.path, held.id)
        self._old, self._new = self._own_record or Record(), Record()
        self._baseline = BaselineSync(side.path, self._old.baseline)
        self._defaults = task_keys.set_defaults(held.metadata, f"scenario set {name!r}")
        self._archived = {task.id for task in held.archived}
        self._spelled_out = self._spelled_out_defaults()
        self._writes: list[_Write] = []
        self._conflicts: list[str] = []

    def run(self, force: bool) -> None:
        """Sessions go first and removals last, so a push that is cut short leaves a set that runs."""
        sessions, tasks = self._store_sessions(), self._side.tasks_in(self._held, self._old)
        settings, metadata, is_changed = self._plan_settings()
        for stem, case in self._side.cases.items():
            self._plan_case(case, case.parts(sessions), tasks.get(stem), settings)
        stems = {task.id: stem for stem, task in tasks.items()}
        for task in (*self._held.tasks, *self._held.archived):
            if stems.get(task.id) not in self._side.cases:
                self._plan_absent(task, stems.get(task.id))
        if self._conflicts and not force:
            self._pushed.conflicts = self._conflicts
            return
        set_id = self._held.id if metadata is None else save_set(self._connection, self._held, metadata)
        self._pushed.settings_changed |= is_changed
        for write in self._writes:
            save_task(self._connection, self._held, write.task_id, write.item)
            if write.tally is not None:
                write.tally.append(write.name)
        told = {*self._pushed.added, *self._pushed.changed}
        self._pushed.unchanged = [name for name in self._pushed.unchanged if name not in told]
        self._new.baseline = self._baseline.agreed
        try:
            write_record(self._side.path, set_id, self._new)
        except ReliveError as error:
            self._pushed.warnings.append(str(error))

    def _spelled_out_defaults(self) -> list[str]:
        """A snapshot of some cases writes the set's defaults into each file. That is no change of either."""
        own = [parts_of(case.table) for case in self._side.cases.values()]
        lacking = (
            [] if self._own_record else settings_parts(self._defaults).keys() - self._side.settings.keys()
        )
        return [path for path in lacking if all(path in parts for parts in own)]

    def _check(self, table: dict[str, Any], redact: list[str], file: Path) -> None:
        safe = task_keys.masked(table, redact)
        task_keys.refuse_secrets({key: value for key, value in safe.items() if key != "also"}, str(file))
        if to_json(safe) != to_json(table):
            self._pushed.warnings.append(f"{file}: a secret in it was masked, which may change a verdict")

    def _store_sessions(self) -> dict[Path, str]:
        """The id on the server of each recording that a case uses."""
        sessions = {}
        for path, redact in self._side.recordings().items():
            key = self._side.spell(path)
            if not path.exists():
                self._pushed.warnings.append(f"{path} is missing, so the case is DRIFT on the server too")
                sessions[path] = f"missing-{pushed_id(self._held.name, key)}"
                continue
            agreed, content = self._old.recordings.get(key), file_digest(path)
            is_same = agreed and (agreed.digest, agreed.redact) == (content, redact)
            if agreed and is_same and self._connection.find(session_path(agreed.session)):
                sessions[path] = agreed.session
            else:
                sessions[path] = store_session(self._connection, load_fixture(path), redact).session_id
            self._new.recordings[key] = AgreedRecording(content, sessions[path], redact)
        return sessions

    def _merge(self, file: Path, base: Base | None, mine: Parts, theirs: Parts) -> Parts:
        merged = merge_changes(base or Base(), mine, theirs)
        self._conflicts += both_sides(file, merged.clashes)
        if kept := differences(merged.parts, mine):
            self._pushed.warnings.append(
                f"{file}: the server's change to {', '.join(kept)} stays; fetch it with relive snapshot"
            )
        return merged.parts

    def _plan_settings(self) -> tuple[dict[str, Any], dict[str, Any] | None, bool]:
        """The set's settings after the push, its metadata if that is to be sent, and whether they changed."""
        held, mine, theirs = self._held, self._side.settings, settings_parts(self._defaults)
        last = pushed_base(held.metadata)
        base = last if self._old.settings is None else Base.read(self._old.settings)
        base = (base or Base()).taking(self._spelled_out, Base.of(mine))
        parts = self._merge(self._side.path / SUITE_FILE, base, mine, theirs)
        self._new.settings = str(Base.of(mine))
        table = table_of(parts) | {key: self._defaults[key] for key in self._defaults.keys() & {"also"}}
        read_case_keys(table, f"{SUITE_FILE}, with the server's changes")
        kept, record = task_keys.kept_keys(held.metadata), _last_push(last, mine, parts)
        is_changed = not held.id or bool(differences(parts, theirs))
        if not is_changed and kept.get(PUSHED) == record:
            return table, None, False
        return table, kept | task_keys.to_metadata(table) | {PUSHED: record}, is_changed

    def _plan_case(self, case: FolderCase, mine: Parts, task: Task | None, settings: dict[str, Any]) -> None:
        is_new = task is None
        task = task or Task(pushed_id(self._held.name, case.stem), case.name)
        theirs = {} if is_new else self._parts(task)
        base = None if is_new else base_of(self._old, case.stem, task)
        self._new.cases[case.stem] = AgreedCase(task.id, str(Base.of(mine)))
        if task.id in self._archived and not (base and base.is_gone):
            if (base and base.equals(mine)) or not differences(mine, theirs):
                self._pushed.warnings.append(
                    f"{case.name} was archived on the server and stays so; restore it there, "
                    "or take it out of the folder with relive snapshot"
                )
                return
            self._conflicts.append(case_conflict(case.file, "changed", "archived"))
        inherited = {*self._spelled_out} - {*theirs, *differences(mine, parts_of(settings))}
        base = (base or Base()).taking(inherited, Base.of(mine))
        parts = self._merge(case.file, base, mine, theirs)
        self._check_together(case, parts, settings)
        record = _last_push(pushed_base(task.metadata), mine, parts)
        measured = self._baseline.pushed(case.stem, task, has_no_past=is_new or self._own_record is None)
        self._pushed.baseline_changed |= measured != task
        item = self._item(measured, parts, {FILE_NAME: case.stem, PUSHED: record}) | {"status": "ACTIVE"}
        if is_new or task.id in self._archived:
            self._writes.append(_Write(case.name, task.id, item, self._pushed.added))
        elif differences(parts, theirs):
            self._writes.append(_Write(case.name, task.id, item, self._pushed.changed))
        else:
            self._pushed.unchanged.append(case.name)
            links = link(task.metadata, FILE_NAME), link(task.metadata, PUSHED)
            if measured != task or links != (case.stem, record):
                self._writes.append(_Write(case.name, task.id, item, None))

    def _check_together(self, case: FolderCase, parts: Parts, settings: dict[str, Any]) -> None:
        """Two changes to different keys can still make a contract that nothing passes."""
        table = table_of({path: value for path, value in parts.items() if path != RECORDING})
        keys = read_case_keys(merge(settings, table), f"{case.file}, with the server's changes")
        if (problems := contradictions(keys)) and not contradictions(case.keys):
            self._conflicts.append(f"{case.file}: with the server's changes, {problems[0]}")

    def _plan_absent(self, task: Task, stem: str | None) -> None:
        """A task with no case in the folder is archived only if the folder once had it."""
        stem = stem or (link(task.metadata, FILE_NAME) if self._own_record is None else None)
        theirs = self._parts(task) if stem else {}
        base = base_of(self._old, stem, task) if stem else None
        if stem and base and stem not in self._side.cases:
            self._new.cases[stem] = AgreedCase(task.id, str(Base(base.marks, is_gone=True)))
        if task.id in self._archived:
            return
        if base is None or base.is_gone:
            self._pushed.warnings.append(
                f"{task.name} was added on the server and stays; fetch it with relive snapshot"
            )
            return
        if not base.equals(theirs):
            file = self._side.path / f"{stem}{CASE_SUFFIX}"
            self._conflicts.append(case_conflict(file, "deleted", "changed"))
        # Deleting it would erase its results in every earlier run.
        item = self._item(task, theirs, {PUSHED: str(Base(base.marks, is_gone=True))})
        self._writes.append(_Write(task.name, task.id, item | {"status": "ARCHIVED"}, self._pushed.removed))

    def _parts(self, task: Task) -> Parts:
        return task_parts(task, self._defaults, f"scenario set {self._held.name!r}, task {task.name!r}")

    def _item(self, task: Task, parts: Parts, links: dict[str, str]) -> dict[str, Any]:
        table, kept = table_of(parts), task_keys.kept_keys(task.metadata) | links
        if (session := table.pop(RECORDING, None)) != kept.get(SESSION):
            kept = {key: value for key, value in kept.items() if key != TRACE} | {SESSION: session}
        if "also" in self._defaults and table.setdefault("also", []) == self._defaults["also"]:
            del table["also"]
        item = task_keys.to_item(table)
        return item | {"metadata": kept | item["metadata"]}


def _last_push(last: Base | None, mine: Parts, merged: Parts) -> str:
    """Where this folder is behind the server, the record stays that of a folder that was not."""
    return str(Base.of(mine).taking(differences(mine, merged), last or Base()))
