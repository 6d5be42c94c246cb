"""No copies of a set's tool settings in its cases.

No verdict changes: a copy goes only where the set says the same, and is otherwise the case's own setting.
"""

import sqlalchemy as sa
from alembic import op

from relive.server.store.codec import AnyValue
from relive.suites.sync.merging import differences, parts_of, table_of

revision = "0005"
down_revision = "0004"

_VALUES = (sa.column(name, AnyValue) for name in ("metadata", "copied_tools"))
_ITEMS = sa.table("items", sa.column("pk"), sa.column("dataset"), *_VALUES)
_SETS = sa.table("datasets", sa.column("pk"), sa.column("metadata", AnyValue))


def upgrade() -> None:
    connection = op.get_bind()
    query = sa.select(_ITEMS, _SETS.c.metadata.label("of_set")).where(_ITEMS.c.dataset == _SETS.c.pk)
    for item in connection.execute(query.where(_ITEMS.c.copied_tools.is_not(None))).all():
        if isinstance(item.metadata, dict) and isinstance(item.of_set, dict):
            own, copies = parts_of(item.metadata), parts_of({"tools": item.copied_tools})
            kept = {*differences(own, copies), *differences(own, parts_of(item.of_set))}
            metadata = table_of({path: value for path, value in own.items() if path in kept})
            connection.execute(sa.update(_ITEMS).where(_ITEMS.c.pk == item.pk).values(metadata=metadata))
    op.drop_column("items", "copied_tools")
