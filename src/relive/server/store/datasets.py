"""Reading scenario sets and their items. The API also calls a set a dataset or a task set."""

import uuid
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection, Row, Select, select

from relive.remote.uploads import first_id
from relive.server.errors import existing
from relive.server.store.codec import MAX_ID_LENGTH
from relive.server.store.database import lock
from relive.server.store.projects import Project
from relive.server.store.schema import datasets, items
from relive.suites import task_keys

ACTIVE: Final = "ACTIVE"
ARCHIVED: Final = "ARCHIVED"
_MOST_NAMES = 200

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


class ItemFields(Struct, rename="camel"):
    """An item of this id is replaced if it exists. One that gives a `status` alone changes only that."""

    id: Id | None = None
    input: Any = None
    expected_output: Any = None
    metadata: Any = None
    source_trace_id: Id | None = None
    source_observation_id: Id | None = None
    status: Literal["ACTIVE", "ARCHIVED"] | None = None

    def sources(self) -> set[str]:
        """The sessions and traces that it needs, and those of which these are a later recording."""
        named = task_keys.sources(self.metadata) | ({self.source_trace_id} if self.source_trace_id else set())
        return named | set(map(first_id, named))


def new_id() -> str:
    return str(uuid.uuid4())


def hold_set(connection: Connection, project: Project, name: str) -> Row[Any] | None:
    """The set, if there is one. Nobody else changes it or its items until the transaction ends."""
    lock(connection, project.pk, [f"set {name}"])
    return find_dataset(connection, project, name)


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


def as_new(item: Row[Any], **changes: Any) -> ItemFields:
    """What would save the item as it is, but for the changes."""
    return ItemFields(**{name: getattr(item, name) for name in ItemFields.__struct_fields__} | changes)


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
