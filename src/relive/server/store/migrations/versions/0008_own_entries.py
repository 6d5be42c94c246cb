"""No copies of a set's lists in its cases, and the id of each set's last change.

The form used to repeat the set's entries in a list that it added to. No verdict changes: such a list now
names itself under `adds_to_defaults`.
"""

import re
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from relive.data.errors import SuiteError
from relive.server.store.codec import AnyText, AnyValue
from relive.suites.inheriting import entries, without
from relive.suites.task_keys import set_defaults
from relive.values.tagged import to_json

revision = "0008"
down_revision = "0007"

_FOLLOWED = {"expect_tools": "expectTools", "must_not_call": "mustNotCall", "never_says": "neverSays"}
_FOLLOWED |= {key: key for key in ("says", "judge", "redact")}
_COPY = re.compile(r"(.+)@[0-9a-f]{12}", re.DOTALL)
_ITEMS = sa.table(
    "items", *map(sa.column, ("pk", "project", "dataset", "from_form")), sa.column("metadata", AnyValue)
)
_SETS = sa.table("datasets", sa.column("pk"), sa.column("metadata", AnyValue))
_SOURCES = sa.table("item_sources", sa.column("item"), sa.column("project"), sa.column("source", AnyText))


def upgrade() -> None:
    connection = op.get_bind()
    made_by_form = sa.select(_ITEMS, _SETS.c.metadata.label("of_set")).where(
        _ITEMS.c.from_form.is_(True), _ITEMS.c.dataset == _SETS.c.pk
    )
    for item in connection.execute(made_by_form).all():
        # What cannot be read cannot be run either, and stays as it is.
        with suppress(SuiteError):
            if isinstance(item.metadata, dict):
                own = _own(item.metadata, set_defaults(to_json(item.of_set), ""))
                connection.execute(sa.update(_ITEMS).where(_ITEMS.c.pk == item.pk).values(metadata=own))
    op.drop_column("items", "from_form")
    op.add_column("datasets", sa.Column("last_change", sa.Text))
    # A case that was accepted keeps the session that it was made from.
    rows = set(map(tuple, connection.execute(sa.select(_SOURCES))))
    firsts = {(item, project, found[1]) for item, project, each in rows if (found := _COPY.fullmatch(each))}
    for row in firsts - rows:
        connection.execute(sa.insert(_SOURCES).values(row))


def _own(metadata: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    own, names = dict(metadata), []
    for key, spelled in _FOLLOWED.items():
        spelled = spelled if spelled in metadata else key
        listed, shared = entries(metadata, spelled), entries(defaults, key)
        if metadata.get(spelled) and not without(shared, listed):
            # The form stored no list that added nothing. So the set has since taken on one of the case's own
            # entries, and nothing tells which.
            own[spelled] = without(listed, shared) or listed
            names.append(key)
    return own | ({"addsToDefaults": names} if names else {})
