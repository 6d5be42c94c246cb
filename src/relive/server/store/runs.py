"""Runs of a scenario set, with one result for each item."""

import hashlib
import json
import time
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Row, Select, delete, select

from relive.formats.spans.span import Span
from relive.server.errors import NotFound
from relive.server.store.codec import check_id
from relive.server.store.database import upsert
from relive.server.store.datasets import Id, find_item, get_item, new_id
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import datasets, items, run_items, runs

_VERDICTS = ("PASS", "FAIL", "DRIFT")

_RUNS = select(runs, datasets.c.id.label("dataset_id"), datasets.c.name.label("dataset_name")).join(
    datasets, datasets.c.pk == runs.c.dataset
)
_RUN_ITEMS = (
    select(run_items, items.c.id.label("item_id"), runs.c.id.label("run_id"), runs.c.name.label("run_name"))
    .join(runs, runs.c.pk == run_items.c.run)
    .add_columns(datasets.c.id.label("dataset_id"))
    .join(items, items.c.pk == run_items.c.item)
    .join(datasets, datasets.c.pk == runs.c.dataset)
)


class NewRunItem(Struct, rename="camel"):
    """The run is made if it is new. A second result for the same item in it replaces the first."""

    run_name: Id
    dataset_item_id: Id
    trace_id: Id | None = None
    observation_id: Id | None = None
    run_description: str | None = None
    metadata: Any = None


def save_run_item(connection: Connection, project: Project, new: NewRunItem) -> Row[Any]:
    item = get_item(connection, project, new.dataset_item_id)
    description, metadata = masked(project, [new.run_description, new.metadata])
    verdict = metadata.get("status") if isinstance(metadata, dict) else None
    verdict = verdict if verdict in _VERDICTS else None
    # Langfuse's SDK sends the run's metadata with each item; a replay sends that item's verdict.
    run = _save_run(connection, project, item, new.run_name, description, None if verdict else metadata)
    result = {"trace_id": new.trace_id, "observation_id": new.observation_id}
    pk = _save_result(connection, run, item, result | {"status": verdict, "metadata": metadata})
    return connection.execute(_RUN_ITEMS.where(run_items.c.pk == pk)).one()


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
        if item is not None and _text(span, "dataset.id") == item.dataset_id:
            about = _text(span, "description"), _experiment_metadata(span)
            run = _save_run(connection, project, item, name, *about)
            result = {"trace_id": span.trace_id, "observation_id": span.observation.id}
            _save_result(connection, run, item, result)


def _text(span: Span, key: str) -> str | None:
    value = span.experiment.get(key)
    return None if value is None else str(value)


def _experiment_metadata(span: Span) -> Any:
    flat = {key.partition(".")[2]: v for key, v in span.experiment.items() if key.startswith("metadata.")}
    return span.experiment.get("metadata") or flat or None


def _save_run(
    connection: Connection,
    project: Project,
    item: Row[Any],
    name: str,
    description: str | None,
    metadata: Any,
) -> int:
    # Langfuse 5 works this id out for itself, and sends its scores to it.
    parts = ["langfuse-experiment-v1", project.id, item.dataset_id, name]
    spelled = json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode(errors="surrogatepass")
    identity = {"project": project.pk, "id": hashlib.sha256(spelled).hexdigest()[:16]}
    given = {"description": description, "metadata": metadata, "updated_at": time.time_ns()}
    changes = {key: value for key, value in given.items() if value is not None}
    add = upsert(connection, runs).values(
        **identity, **changes, dataset=item.dataset, name=name, created_at=changes["updated_at"]
    )
    save = add.on_conflict_do_update(index_elements=["dataset", "name"], set_=changes)
    pk: int = connection.execute(save.returning(runs.c.pk)).scalar_one()
    return pk


def _save_result(connection: Connection, run: int, item: Row[Any], result: dict[str, Any]) -> int:
    changes = result | {"updated_at": time.time_ns()}
    add = upsert(connection, run_items).values(
        **changes, run=run, item=item.pk, id=new_id(), created_at=changes["updated_at"]
    )
    save = add.on_conflict_do_update(index_elements=["run", "item"], set_=changes)
    pk: int = connection.execute(save.returning(run_items.c.pk)).scalar_one()
    return pk


def runs_query(project: Project, dataset: Row[Any] | None = None) -> Select[Any]:
    """Each with its `dataset_id` and `dataset_name`."""
    return _RUNS.where(runs.c.project == project.pk if dataset is None else runs.c.dataset == dataset.pk)


def get_run(connection: Connection, project: Project, dataset: Row[Any], name: str) -> Row[Any]:
    if (row := connection.execute(runs_query(project, dataset).where(runs.c.name == name)).first()) is None:
        raise NotFound("run", name)
    return row


def run_items_query(project: Project, run: Row[Any] | None = None) -> Select[Any]:
    """Each with its `item_id`, `run_id`, `run_name` and `dataset_id`."""
    return _RUN_ITEMS.where(runs.c.project == project.pk if run is None else run_items.c.run == run.pk)


def delete_run(connection: Connection, run: Row[Any]) -> None:
    connection.execute(delete(runs).where(runs.c.pk == run.pk))
