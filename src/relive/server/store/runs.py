"""Runs of a scenario set, with one result for each item."""

import hashlib
import json
import time
from itertools import count
from typing import Any

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Connection, Row, Select, delete, exists, select, tuple_

from relive.data.report import BASELINE
from relive.formats.spans.span import Span
from relive.server.errors import Conflict, existing
from relive.server.store.codec import MAX_ID_LENGTH, check_id
from relive.server.store.database import upsert
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.results import VERDICTS, planned_query, progress_of, read_check, summary_of
from relive.server.store.retention import remove_replay
from relive.server.store.run_plans import (
    RunStart,
    mark_done,
    note_deleted,
    note_options,
    plan_of,
    plan_unannounced,
    start_run,
)
from relive.server.store.scenario_sets import Id, find_item, get_item, get_set, get_set_by_id, new_id
from relive.server.store.schema import items, planned_items, run_items, runs, sets
from relive.server.store.tasks import tasks_of
from relive.suites.task_keys import SESSION, link

NEWEST_FIRST = runs.c.created_at.desc(), runs.c.pk.desc()
_BATCH = 50

_RUNS = select(runs, sets.c.id.label("set_id"), sets.c.name.label("set_name")).join(
    sets, sets.c.pk == runs.c.dataset
)
_RUN_ITEMS = (
    select(run_items, items.c.id.label("item_id"), runs.c.id.label("run_id"), runs.c.name.label("run_name"))
    .join(runs, runs.c.pk == run_items.c.run)
    .add_columns(sets.c.id.label("set_id"))
    .join(items, items.c.pk == run_items.c.item)
    .join(sets, sets.c.pk == runs.c.dataset)
)


class NewRunItem(Struct, rename="camel"):
    """The run is made if it is new. A second result for the same item in it replaces the first.

    `startId` names the start that the result belongs to. Within one start, the gravest result stays.
    `sourceSessionId` is the session that was replayed, if it may not be the item's any more.
    """

    run_name: Id
    dataset_item_id: Id
    trace_id: Id | None = None
    observation_id: Id | None = None
    run_description: str | None = None
    metadata: Any = None
    start_id: Id | None = None
    code: Id | None = None
    source_session_id: Id | None = None
    options: dict[str, str] = {}


def save_start(connection: Connection, project: Project, start: RunStart) -> Row[Any]:
    """The run that took it. That has another name if the one that it names tested more."""
    scenario_set = get_set_by_id(connection, project, start.dataset_id)
    description, chosen_by, options = masked(project, (start.run_description, start.filter, start.options))
    start, name, numbers = structs.replace(start, filter=chosen_by, options=options), start.run_name, count(1)
    while not start_run(
        connection,
        _save_run(connection, project, scenario_set.pk, scenario_set.id, name, description, None),
        start,
    ):
        ending = f" (filtered {next(numbers)})"
        name = start.run_name[: MAX_ID_LENGTH - len(ending)] + ending
    return get_run(connection, project, scenario_set.name, name)


def save_run_item(connection: Connection, project: Project, new: NewRunItem) -> Row[Any]:
    item = get_item(connection, project, new.dataset_item_id)
    description, metadata, options = masked(project, (new.run_description, new.metadata, new.options))
    about = metadata if isinstance(metadata, dict) else {}
    verdict = about.get("status") if about.get("status") in VERDICTS else None
    # Langfuse's SDK sends the run's metadata with each item; a replay sends that item's verdict.
    of_run = None if verdict else metadata
    run = _save_run(connection, project, item.dataset, item.set_id, new.run_name, description, of_run)
    code, own = new.code, (run_items.c.run == run.pk, run_items.c.item == item.pk)
    if new.start_id is None:
        plan_unannounced(connection, run, metadata)
        code = code or (ascii([about["gitCommit"], about.get("model")]) if about.get("gitCommit") else None)
    elif new.start_id not in (plan := plan_of(run)).starts:
        raise Conflict(f"the run {run.name!r} was begun afresh, as by a shard with other code or options")
    else:
        note_options(connection, run, plan, options)
    if new.start_id is None or not _has_graver_result(connection, run, item, verdict):
        check = read_check(item.id, verdict, metadata)
        result = {
            "trace_id": new.trace_id,
            "observation_id": new.observation_id,
            "status": verdict,
            "metadata": metadata,
            "code": code,
            "flaky": check is not None and check.is_flaky,
            "summary": None if check is None else summary_of(check),
            "source": new.source_session_id,
        }
        replaced = connection.scalar(select(run_items.c.trace_id).where(*own))
        _save_result(connection, project, run, item, result)
        if replaced not in (None, new.trace_id):
            remove_replay(connection, project, replaced)
    return connection.execute(_RUN_ITEMS.where(*own)).one()


def _has_graver_result(connection: Connection, run: Row[Any], item: Row[Any], verdict: str | None) -> bool:
    """Two tests may replay one case, and the one that passes must not hide the one that failed."""
    stored = planned_query([run.pk], run_items.c.status).where(planned_items.c.item == item.pk)
    return connection.scalar(stored) in VERDICTS[: (*VERDICTS, None).index(verdict)]


def delete_item(connection: Connection, project: Project, item_id: str) -> None:
    """Its results go too. A run that might turn green without it is left owing one."""
    own = planned_items.c.item == (item := get_item(connection, project, item_id)).pk
    planning = select(runs).where(runs.c.pk.in_(select(planned_items.c.run).where(own)))
    for run in connection.execute(planning.order_by(runs.c.pk).with_for_update()).all():
        plan = plan_of(run)
        if BASELINE in plan.options:
            # The gate weighs all cases together, also those that passed.
            status = progress_of(connection, [run])[0].status
        else:
            status = connection.scalar(planned_query([run.pk], run_items.c.status).where(own))
        if status != "PASS":
            note_deleted(connection, run, plan)
    connection.execute(delete(items).where(items.c.pk == item.pk))


def check_experiment(span: Span) -> None:
    for key in ("name", "item.id"):
        check_id(f"its experiment's {key}", _text(span, key))


def file_experiments(connection: Connection, project: Project, spans: list[Span]) -> None:
    """Langfuse 5 files no run items: a span says which run and item it is the result of."""
    results = {
        (name, item_id): span
        for span in spans
        if span.experiment
        and (name := _text(span, "name"))
        and (item_id := _text(span, "item.id"))
        and _text(span, "item.root_observation_id") in (None, span.observation.id)
    }
    for (name, item_id), span in sorted(results.items()):
        item = find_item(connection, project, item_id)
        if item is not None and _text(span, "dataset.id") == item.set_id:
            about = _text(span, "description"), _experiment_metadata(span)
            run = _save_run(connection, project, item.dataset, item.set_id, name, *about)
            plan_unannounced(connection, run, None)
            result = {"trace_id": span.trace_id, "observation_id": span.observation.id}
            _save_result(connection, project, run, item, result)


def _text(span: Span, key: str) -> str | None:
    value = span.experiment.get(key)
    return None if value is None else str(value)


def _experiment_metadata(span: Span) -> Any:
    flat = {key.partition(".")[2]: v for key, v in span.experiment.items() if key.startswith("metadata.")}
    return span.experiment.get("metadata") or flat or None


def _save_run(
    connection: Connection,
    project: Project,
    set_pk: int,
    set_id: str,
    name: str,
    description: str | None,
    metadata: Any,
) -> Row[Any]:
    """This locks the run's row until the transaction ends."""
    # Langfuse 5 works this id out for itself, and sends its scores to it.
    parts = ["langfuse-experiment-v1", project.id, set_id, name]
    spelled = json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode(errors="surrogatepass")
    identity = {"project": project.pk, "id": hashlib.sha256(spelled).hexdigest()[:16]}
    given = {"description": description, "metadata": metadata, "updated_at": time.time_ns()}
    changes = {key: value for key, value in given.items() if value is not None}
    add = upsert(connection, runs).values(
        **identity, **changes, dataset=set_pk, name=name, created_at=changes["updated_at"]
    )
    save = add.on_conflict_do_update(index_elements=["dataset", "name"], set_=changes)
    return connection.execute(save.returning(runs)).one()


def _save_result(
    connection: Connection, project: Project, run: Row[Any], item: Row[Any], result: dict[str, Any]
) -> None:
    source = result.get("source") or link(tasks_of(connection, project, [item])[0].metadata, SESSION)
    changes = result | {"source": source and source[:MAX_ID_LENGTH], "updated_at": time.time_ns()}
    add = upsert(connection, run_items).values(
        **changes, run=run.pk, item=item.pk, id=new_id(), created_at=changes["updated_at"]
    )
    connection.execute(add.on_conflict_do_update(index_elements=["run", "item"], set_=changes))
    mark_done(connection, run, item)


def runs_query(project: Project, scenario_set: Row[Any] | None = None) -> Select[Any]:
    """Each with its `set_id` and `set_name`."""
    return _RUNS.where(
        runs.c.project == project.pk if scenario_set is None else runs.c.dataset == scenario_set.pk
    )


def get_run(connection: Connection, project: Project, set_name: str, name: str) -> Row[Any]:
    query = runs_query(project, get_set(connection, project, set_name)).where(runs.c.name == name)
    return existing(connection.execute(query).first(), "run", name)


def began_before(run: Row[Any]) -> ColumnElement[bool]:
    return tuple_(runs.c.created_at, runs.c.pk) < (run.created_at, run.pk)


def latest_whole_run(
    connection: Connection, project: Project, set_pk: int, before: Row[Any] | None = None
) -> Row[Any] | None:
    """The latest run of a set that was not filtered. One `before` another must also have finished."""
    query = runs_query(project).where(runs.c.dataset == set_pk).order_by(*NEWEST_FIRST).limit(_BATCH)
    if before is not None:
        planned = exists().where(planned_items.c.run == runs.c.pk)
        query = query.where(planned, ~planned.where(~planned_items.c.done))
    while rows := connection.execute(query.where(began_before(before)) if before else query).all():
        if whole := next((row for row in rows if not plan_of(row).filter), None):
            return whole
        before = rows[-1]
    return None


def run_items_query(project: Project, run: Row[Any] | None = None) -> Select[Any]:
    """Each with its `item_id`, `run_id`, `run_name` and `set_id`."""
    return _RUN_ITEMS.where(runs.c.project == project.pk if run is None else run_items.c.run == run.pk)
