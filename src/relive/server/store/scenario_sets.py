"""Reading scenario sets and their items. In the API and the columns, a set is a dataset or a task set."""

import uuid
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection, Row, Select, select

from relive.remote.uploads import first_id
from relive.server.errors import existing
from relive.server.store.codec import MAX_ID_LENGTH
from relive.server.store.database import lock
from relive.server.store.projects import Project
from relive.server.store.schema import items, sets
from relive.suites import task_keys

ACTIVE: Final = "ACTIVE"
ARCHIVED: Final = "ARCHIVED"
_MOST_NAMES = 200

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]

_ITEMS = select(items, sets.c.id.label("set_id"), sets.c.name.label("set_name")).join(
    sets, sets.c.pk == items.c.dataset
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
    return find_set(connection, project, name)


def sets_query(project: Project) -> Select[Any]:
    return select(sets).where(sets.c.project == project.pk)


def recent_set_names(connection: Connection, project: Project) -> list[str]:
    names = sets_query(project).with_only_columns(sets.c.name)
    return list(connection.scalars(names.order_by(sets.c.updated_at.desc()).limit(_MOST_NAMES)))


def find_set(connection: Connection, project: Project, name: str) -> Row[Any] | None:
    return connection.execute(sets_query(project).where(sets.c.name == name)).first()


def get_set(connection: Connection, project: Project, name: str) -> Row[Any]:
    return existing(find_set(connection, project, name), "scenario set", name)


def get_set_by_id(connection: Connection, project: Project, set_id: str) -> Row[Any]:
    query = sets_query(project).where(sets.c.id == set_id)
    return existing(connection.execute(query).first(), "scenario set with the id", set_id)


def as_new(item: Row[Any], **changes: Any) -> ItemFields:
    """What would save the item as it is, but for the changes."""
    return ItemFields(**{name: getattr(item, name) for name in ItemFields.__struct_fields__} | changes)


def items_query(
    project: Project, scenario_set: Row[Any] | None = None, status: str | None = ACTIVE
) -> Select[Any]:
    """The items of a status, or with None all, each with its `set_id` and `set_name`."""
    own = items.c.project == project.pk if scenario_set is None else items.c.dataset == scenario_set.pk
    return _ITEMS.where(own, items.c.status == status) if status else _ITEMS.where(own)


def find_item(connection: Connection, project: Project, item_id: str) -> Row[Any] | None:
    return connection.execute(_ITEMS.where(items.c.project == project.pk, items.c.id == item_id)).first()


def get_item(connection: Connection, project: Project, item_id: str) -> Row[Any]:
    return existing(find_item(connection, project, item_id), "item", item_id)
