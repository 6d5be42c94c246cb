"""Scenario sets and their items. The API also calls a set a dataset or a task set."""

import time
import uuid
from functools import partial
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection, Row, Select, delete, insert, select, update

from relive.server.errors import Conflict, Refusal, Taken, existing
from relive.server.store.codec import MAX_ID_LENGTH, check_id
from relive.server.store.database import lock, upsert
from relive.server.store.inheriting import inherit
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import datasets, item_sources, items
from relive.suites import task_keys
from relive.values.tagged import to_json

ACTIVE: Final = "ACTIVE"
ARCHIVED: Final = "ARCHIVED"
_MOST_NAMES = 200
_BANS = ("neverSays", "never_says", "mustNotCall", "must_not_call")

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


def hold_set(connection: Connection, project: Project, name: str) -> Row[Any] | None:
    """The set, if there is one. Nobody else changes it or its items until the transaction ends."""
    lock(connection, project.pk, [f"set {name}"])
    return find_dataset(connection, project, name)


def _check_version(stored: Row[Any] | None, expected: int | None) -> int:
    """The version after a save. What does not exist has version 0."""
    version: int = stored.version if stored else 0
    if expected not in (None, version):
        raise Taken(f"it has version {version} now; read it again, and apply the change to that")
    return version + 1


def save_dataset(
    connection: Connection, project: Project, new: NewDataset, if_version: int | None = None, **columns: Any
) -> Row[Any]:
    stored = hold_set(connection, project, new.name)
    _hold(connection, project, task_keys.sources(new.metadata))
    metadata = _with_last_push(new.metadata, stored)
    names, now = ("description", "input_schema", "expected_output_schema"), time.time_ns()
    given = masked(project, {name: getattr(new, name) for name in names})
    given |= {"metadata": _masked_metadata(project, metadata), "updated_at": now}
    given |= {"version": _check_version(stored, if_version), **columns}
    changes = {name: value for name, value in given.items() if value is not None}
    add = upsert(connection, datasets).values(
        project=project.pk, id=new_id(), name=new.name, created_at=now, **changes
    )
    save = add.on_conflict_do_update(index_elements=["project", "name"], set_=changes)
    saved = connection.execute(save.returning(datasets)).one()
    if stored and new.metadata is not None:
        followers = _ITEMS.where(items.c.dataset == saved.pk, items.c.from_form)
        for item, metadata in inherit(stored, saved, connection.execute(followers).all()):
            save_item(connection, project, as_new(item, metadata=metadata))
    return saved


def _with_last_push(metadata: Any, stored: Row[Any] | None) -> Any:
    """The record of the last push outlasts other writes, so that the next push can tell who changed what."""
    record = task_keys.kept_keys(stored.metadata).get(task_keys.PUSHED) if stored else None
    return {task_keys.PUSHED: record} | metadata if record and isinstance(metadata, dict) else metadata


def datasets_query(project: Project) -> Select[Any]:
    return select(datasets).where(datasets.c.project == project.pk)


def recent_set_names(connection: Connection, project: Project) -> list[str]:
    names = datasets_query(project).with_only_columns(datasets.c.name)
    return list(connection.scalars(names.order_by(datasets.c.updated_at.desc()).limit(_MOST_NAMES)))


def find_dataset(connection: Connection, project: Project, name: str) -> Row[Any] | None:
    return connection.execute(datasets_query(project).where(datasets.c.name == name)).first()


def get_dataset(connection: Connection, project: Project, name: str) -> Row[Any]:
    return existing(find_dataset(connection, project, name), "scenario set", name)


def get_dataset_by_id(connection: Connection, project: Project, dataset_id: str) -> Row[Any]:
    query = datasets_query(project).where(datasets.c.id == dataset_id)
    return existing(connection.execute(query).first(), "scenario set with the id", dataset_id)


def as_new(item: Row[Any], **changes: Any) -> NewItem:
    """What would save the item as it is, but for the changes."""
    return NewItem(**{name: getattr(item, name) for name in NewItem.__struct_fields__} | changes)


def save_item(
    connection: Connection, project: Project, new: NewItem, if_version: int | None = None, **columns: Any
) -> Row[Any]:
    dataset = existing(hold_set(connection, project, new.dataset_name), "scenario set", new.dataset_name)
    item_id = new.id or new_id()
    sources = task_keys.sources(new.metadata) | ({new.source_trace_id} if new.source_trace_id else set())
    _hold(connection, project, {item_id, *sources})
    stored = find_item(connection, project, item_id)
    if stored and stored.dataset != dataset.pk:
        raise Conflict(f"item {item_id!r} is in the set {stored.dataset_name!r}; give this one another id")
    content = {
        **masked(project, {"input": new.input, "expected_output": new.expected_output}),
        "metadata": _masked_metadata(project, _with_last_push(new.metadata, stored)),
        "source_trace_id": new.source_trace_id,
        "source_observation_id": new.source_observation_id,
    }
    state = {"status": new.status or ACTIVE, "updated_at": time.time_ns(), **columns}
    state["version"] = _check_version(stored, if_version)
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
    kept = task_keys.masked_metadata(metadata, partial(masked, project))
    for key in _BANS if isinstance(metadata, dict) else ():
        if to_json(kept.get(key)) != to_json(metadata.get(key)):
            raise Refusal(
                f"{key} holds a credential, and masked it would forbid nothing; "
                "write only a harmless part of it"
            )
    return kept


def items_query(
    project: Project, dataset: Row[Any] | None = None, status: str | None = ACTIVE
) -> Select[Any]:
    """The items of a status, or with None all, each with its `dataset_id` and `dataset_name`."""
    own = items.c.project == project.pk if dataset is None else items.c.dataset == dataset.pk
    return _ITEMS.where(own, items.c.status == status) if status else _ITEMS.where(own)


def find_item(connection: Connection, project: Project, item_id: str) -> Row[Any] | None:
    return connection.execute(_ITEMS.where(items.c.project == project.pk, items.c.id == item_id)).first()


def get_item(connection: Connection, project: Project, item_id: str) -> Row[Any]:
    return existing(find_item(connection, project, item_id), "item", item_id)
