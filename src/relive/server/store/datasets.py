"""Scenario sets and their items. The API also calls a set a dataset or a task set."""

import time
import uuid
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection, Row, Select, delete, insert, select, update

from relive.cases import task_keys
from relive.server.errors import Conflict, NotFound
from relive.server.store.codec import MAX_ID_LENGTH, check_id
from relive.server.store.database import lock, upsert
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import datasets, item_sources, items

ACTIVE = "ACTIVE"

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]

_ITEMS = select(items, datasets.c.id.label("dataset_id"), datasets.c.name.label("dataset_name")).join(
    datasets, datasets.c.pk == items.c.dataset
)


class NewDataset(Struct, rename="camel"):
    """A set of this name is changed if it exists. What is null stays as it was."""

    name: Id
    description: str | None = None
    metadata: Any = None
    input_schema: dict[str, Any] | None = None
    expected_output_schema: dict[str, Any] | None = None


class NewItem(Struct, rename="camel"):
    """An item of this id is replaced if it exists. One that gives a `status` alone changes only that."""

    dataset_name: Id
    id: Id | None = None
    input: Any = None
    expected_output: Any = None
    metadata: Any = None
    source_trace_id: Id | None = None
    source_observation_id: Id | None = None
    status: Literal["ACTIVE", "ARCHIVED"] | None = None


def new_id() -> str:
    return str(uuid.uuid4())


def save_dataset(connection: Connection, project: Project, new: NewDataset) -> Row[Any]:
    _hold(connection, project, task_keys.sources(new.metadata))
    names, now = ("description", "input_schema", "expected_output_schema"), time.time_ns()
    given = masked(project, {name: getattr(new, name) for name in names})
    given |= {"metadata": _masked_metadata(project, new.metadata), "updated_at": now}
    changes = {name: value for name, value in given.items() if value is not None}
    add = upsert(connection, datasets).values(
        project=project.pk, id=new_id(), name=new.name, created_at=now, **changes
    )
    save = add.on_conflict_do_update(index_elements=["project", "name"], set_=changes)
    return connection.execute(save.returning(datasets)).one()


def datasets_query(project: Project) -> Select[Any]:
    return select(datasets).where(datasets.c.project == project.pk)


def get_dataset(connection: Connection, project: Project, name: str) -> Row[Any]:
    if (row := connection.execute(datasets_query(project).where(datasets.c.name == name)).first()) is None:
        raise NotFound("scenario set", name)
    return row


def get_dataset_by_id(connection: Connection, project: Project, dataset_id: str) -> Row[Any]:
    if (
        row := connection.execute(datasets_query(project).where(datasets.c.id == dataset_id)).first()
    ) is None:
        raise NotFound("scenario set with the id", dataset_id)
    return row


def delete_dataset(connection: Connection, dataset: Row[Any]) -> None:
    """With its items and runs. The sessions that they point to stay."""
    connection.execute(delete(datasets).where(datasets.c.pk == dataset.pk))


def save_item(connection: Connection, project: Project, new: NewItem) -> Row[Any]:
    item_id = new.id or new_id()
    sources = task_keys.sources(new.metadata) | ({new.source_trace_id} if new.source_trace_id else set())
    _hold(connection, project, {item_id, *sources})
    dataset = get_dataset(connection, project, new.dataset_name)
    stored = find_item(connection, project, item_id)
    if stored and stored.dataset != dataset.pk:
        raise Conflict(f"item {item_id!r} is in the set {stored.dataset_name!r}; give this one another id")
    content = {
        **masked(project, {"input": new.input, "expected_output": new.expected_output}),
        "metadata": _masked_metadata(project, new.metadata),
        "source_trace_id": new.source_trace_id,
        "source_observation_id": new.source_observation_id,
    }
    state = {"status": new.status or ACTIVE, "updated_at": time.time_ns()}
    if stored is None:
        place = {"project": project.pk, "dataset": dataset.pk, "id": item_id}
        connection.execute(insert(items).values(**place, **content, **state, created_at=state["updated_at"]))
    elif new.status and all(value is None for value in content.values()):
        connection.execute(update(items).where(items.c.pk == stored.pk).values(state))
    else:
        connection.execute(update(items).where(items.c.pk == stored.pk).values(**content, **state))
        connection.execute(delete(item_sources).where(item_sources.c.item == stored.pk))
    saved = get_item(connection, project, item_id)
    if sources:
        rows = [{"item": saved.pk, "project": project.pk, "source": source} for source in sources]
        connection.execute(insert(item_sources), rows)
    return saved


def _hold(connection: Connection, project: Project, ids: set[str]) -> None:
    """Retention locks a session too, so it cannot remove one between its check and this commit."""
    for each in ids:
        check_id("the id of a session or trace in metadata", each)
    lock(connection, project.pk, ids)


def _masked_metadata(project: Project, metadata: Any) -> Any:
    return task_keys.masked_metadata(metadata, partial(masked, project))


def items_query(project: Project, dataset: Row[Any] | None = None) -> Select[Any]:
    """The items that are not archived, each with its `dataset_id` and `dataset_name`."""
    own = items.c.project == project.pk if dataset is None else items.c.dataset == dataset.pk
    return _ITEMS.where(own, items.c.status == ACTIVE)


def find_item(connection: Connection, project: Project, item_id: str) -> Row[Any] | None:
    return connection.execute(_ITEMS.where(items.c.project == project.pk, items.c.id == item_id)).first()


def get_item(connection: Connection, project: Project, item_id: str) -> Row[Any]:
    if (row := find_item(connection, project, item_id)) is None:
        raise NotFound("item", item_id)
    return row


def delete_item(connection: Connection, item: Row[Any]) -> None:
    """With its results in every run. Archiving an item keeps them."""
    connection.execute(delete(items).where(items.c.pk == item.pk))
