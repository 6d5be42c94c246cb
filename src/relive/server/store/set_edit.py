"""One transaction's changes to a scenario set. Every way into a set comes through here, and is checked."""

import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, delete, insert, update

from relive.authoring.validation import UNFINISHED, Problem
from relive.data.settings import Task
from relive.remote.uploads import first_id
from relive.server.errors import Conflict, Refusal, Taken, Unsound, existing
from relive.server.store import contracts
from relive.server.store import scenario_sets as store
from relive.server.store.case_checks import CaseChecks
from relive.server.store.codec import check_id
from relive.server.store.database import Database, lock, upsert
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import item_sources, items, sets
from relive.server.store.tasks import task_name
from relive.suites import task_keys
from relive.values.tagged import to_json

_BANS = ("neverSays", "never_says", "mustNotCall", "must_not_call")


_Result = TypeVar("_Result")


class _UncheckedError(Exception):
    pass


def edit_set(
    database: Database,
    project: Project,
    name: str,
    work: Callable[["SetEdit"], _Result],
    *,
    is_by_hand: bool = False,
) -> _Result:
    """`work` may run several times. Nothing is saved if it leaves a case with a new problem.

    A program may save a case before its session, or an item that is not meant to be replayed. A person in
    a form is told of those too.
    """
    checks = CaseChecks(project)

    def attempt(connection: Connection) -> _Result:
        result = work(edit := SetEdit(connection, project, name))
        refusal = edit.first_refusal(checks, () if is_by_hand else UNFINISHED)
        if checks.open:
            raise _UncheckedError
        if refusal:
            raise Unsound(refusal)
        return result

    # One round for the cases as they would be, and one for how those with a problem were before.
    for _ in range(2):
        try:
            return database.write(attempt)
        except _UncheckedError:
            with database.read() as connection:
                checks.catch_up(connection)
    # What is left is a session that is being written to, and would never be caught up with.
    checks.may_postpone = False
    return database.write(attempt)


class SetEdit:
    def __init__(self, connection: Connection, project: Project, name: str) -> None:
        check_id("the set's name", name)
        self.connection, self.project, self.name = connection, project, name
        self.found = self._set_before = store.hold_set(connection, project, name)
        self._items_before: dict[str, Row[Any] | None] = {}
        self._saved: dict[str, Row[Any]] = {}
        self._locked: set[str] = set()

    @property
    def scenario_set(self) -> Row[Any]:
        return existing(self.found, "scenario set", self.name)

    def lock(self, ids: set[str]) -> None:
        """Retention locks a session too, so it cannot remove one between its check and this commit."""
        for each in (new := ids - self._locked):
            check_id("the id of a session or trace in metadata", first_id(each))
        if new:
            lock(self.connection, self.project.pk, new)
            self._locked |= new

    def save_set(self, new: store.NewDataset, if_version: int | None = None, **columns: Any) -> Row[Any]:
        self.lock(task_keys.sources(new.metadata))
        names, now = ("description", "input_schema", "expected_output_schema"), time.time_ns()
        given = masked(self.project, {name: getattr(new, name) for name in names})
        given |= {"metadata": _masked_metadata(self.project, new.metadata), "updated_at": now}
        given |= {"version": next_version(self.found, if_version), **columns}
        changes = {name: value for name, value in given.items() if value is not None}
        add = upsert(self.connection, sets).values(
            project=self.project.pk, id=store.new_id(), name=self.name, created_at=now, **changes
        )
        save = add.on_conflict_do_update(index_elements=["project", "name"], set_=changes)
        self.found = self.connection.execute(save.returning(sets)).one()
        return self.found

    def save_item(self, new: store.ItemFields, if_version: int | None = None, **columns: Any) -> Row[Any]:
        connection, project, scenario_set = self.connection, self.project, self.scenario_set
        item_id, sources = new.id or store.new_id(), new.sources()
        self.lock({item_id, *sources})
        stored = store.find_item(connection, project, item_id)
        if stored and stored.dataset != scenario_set.pk:
            raise Conflict(f"item {item_id!r} is in the set {stored.set_name!r}; give this one another id")
        self._items_before.setdefault(item_id, stored)
        content = {
            **masked(project, {"input": new.input, "expected_output": new.expected_output}),
            "metadata": _masked_metadata(project, new.metadata),
            "source_trace_id": new.source_trace_id,
            "source_observation_id": new.source_observation_id,
        }
        state = {"status": new.status or store.ACTIVE, "updated_at": time.time_ns(), **columns}
        state["version"] = next_version(stored, if_version)
        if stored is None:
            place = {"project": project.pk, "dataset": scenario_set.pk, "id": item_id}
            connection.execute(
                insert(items).values(**place, **content, **state, created_at=state["updated_at"])
            )
        elif new.status and all(value is None for value in content.values()):
            connection.execute(update(items).where(items.c.pk == stored.pk).values(state))
        else:
            connection.execute(update(items).where(items.c.pk == stored.pk).values(**content, **state))
            connection.execute(delete(item_sources).where(item_sources.c.item == stored.pk))
        saved = self._saved[item_id] = store.get_item(connection, project, item_id)
        if sources:
            rows = [{"item": saved.pk, "project": project.pk, "source": source} for source in sources]
            connection.execute(insert(item_sources), rows)
        return saved

    def first_refusal(self, checks: CaseChecks, tolerated: Collection[str]) -> str | None:
        """The new problems of the settings, or of a case. One that was unsound before is not in the way."""
        old, new = (contracts.readable_defaults(each) for each in (self._set_before, self.found))
        if new is None:
            return None

        def problems(defaults: dict[str, Any] | None, item: Row[Any] | None = None) -> list[Problem]:
            task = contracts.strict_task(self.connection, self.project, item) if item else Task("", "")
            found = checks.problems(self.connection, defaults or {}, task)
            # The settings alone need not check anything.
            return [each for each in found if each.kind not in tolerated and (item or each.kind != "empty")]

        refusals = []
        if has_new_settings := to_json(old) != to_json(new):
            refusals.append(_gained(problems(new), problems(old), ""))
        for item in self._active_items(is_all=has_new_settings):
            if now := problems(new, item):
                before = self._items_before.get(item.id, item)
                was = problems(old, before) if before and before.status == store.ACTIVE else []
                refusals.append(_gained(now, was, f"in the case {task_name(item)!r}, "))
        return next(filter(None, refusals), None)

    def _active_items(self, is_all: bool) -> list[Row[Any]]:
        if is_all:
            query = store.items_query(self.project, self.scenario_set).order_by(items.c.pk)
            return list(self.connection.execute(query))
        return [item for item in self._saved.values() if item.status == store.ACTIVE]


def next_version(stored: Row[Any] | None, expected: int | None) -> int:
    """The version after a save. What does not exist has version 0."""
    version: int = stored.version if stored else 0
    if expected not in (None, version):
        raise Taken(f"it has version {version} now; read it again, and apply the change to that")
    return version + 1


def _gained(now: list[Problem], was: list[Problem], place: str) -> str:
    lines = (place + each.message for each in now if each not in was)
    return "\n".join(line[:1].upper() + line[1:] for line in lines)


def _masked_metadata(project: Project, metadata: Any) -> Any:
    kept = task_keys.masked_metadata(metadata, partial(masked, project))
    for key in _BANS if isinstance(metadata, dict) else ():
        if to_json(kept.get(key)) != to_json(metadata.get(key)):
            raise Refusal(
                f"{key} holds a credential, and masked it would forbid nothing; "
                "write only a harmless part of it"
            )
    return kept
