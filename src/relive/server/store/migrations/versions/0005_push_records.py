"""A record of the last push wherever one is missing, and no copies of a set's tool settings in its cases.

No verdict changes: a copy goes only where the set says the same, and is otherwise the case's own setting.
"""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.server.store.codec import AnyText, AnyValue
from relive.server.store.tasks import task_name
from relive.suites.sync.merging import Base, differences, parts_of, table_of
from relive.suites.sync.tasks import settings_parts, task_parts
from relive.suites.task_keys import FILE_NAME, PUSHED, link, set_defaults
from relive.values.tagged import to_json

revision = "0005"
down_revision = "0004"

_VALUES = (sa.column(name, AnyValue) for name in ("input", "expected_output", "metadata", "copied_tools"))
_ITEMS = sa.table("items", sa.column("pk"), sa.column("dataset"), sa.column("id", AnyText), *_VALUES)
_SETS = sa.table("datasets", sa.column("pk"), sa.column("metadata", AnyValue))


def upgrade() -> None:
    for dataset in op.get_bind().execute(sa.select(_SETS)).all():
        # What cannot be read cannot be run or pushed to either, and stays as it is.
        with suppress(SuiteError):
            _upgrade_set(dataset)
    op.drop_column("items", "copied_tools")


def _upgrade_set(dataset: sa.Row[Any]) -> None:
    defaults = set_defaults(to_json(dataset.metadata), "")
    metadata = dataset.metadata if isinstance(dataset.metadata, dict) else {}
    rows = op.get_bind().execute(sa.select(_ITEMS).where(_ITEMS.c.dataset == dataset.pk)).all()
    items = [item for item in rows if isinstance(item.metadata, dict)]
    if any(link(item.metadata, FILE_NAME) for item in items) and not link(metadata, PUSHED):
        _save(_SETS, dataset, metadata | {PUSHED: str(Base.of(settings_parts(defaults)))})
    for item in items:
        if link(item.metadata, FILE_NAME) and not link(item.metadata, PUSHED):
            task = Task(item.id, task_name(item), *to_json([item.input, item.expected_output, item.metadata]))
            with suppress(SuiteError):
                _save(_ITEMS, item, item.metadata | {PUSHED: str(Base.of(task_parts(task, defaults, "")))})
        elif item.copied_tools:
            _save(_ITEMS, item, _without_copies(item, metadata))


def _without_copies(item: sa.Row[Any], of_set: dict[str, Any]) -> dict[str, Any]:
    own = parts_of(item.metadata)
    kept = {*differences(own, parts_of({"tools": item.copied_tools})), *differences(own, parts_of(of_set))}
    return table_of({path: value for path, value in own.items() if path in kept})


def _save(table: sa.TableClause, row: sa.Row[Any], metadata: dict[str, Any]) -> None:
    op.get_bind().execute(sa.update(table).where(table.c.pk == row.pk).values(metadata=metadata))
