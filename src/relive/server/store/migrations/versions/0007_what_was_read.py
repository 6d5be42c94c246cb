"""The session that each result ran against, one label for a result and its replay, and tools that failed.

`migrate` fills `failed_tools` afterwards.
"""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from relive.server.store.codec import AnyText, AnyValue
from relive.server.store.scores import is_good
from relive.suites.task_keys import SESSION, link

revision = "0007"
down_revision = "0006"

_DIGEST = re.compile(r"@[0-9a-f]{12}\Z")
_ITEMS = sa.table("items", sa.column("pk"), sa.column("project"), sa.column("metadata", AnyValue))
_SESSIONS = sa.table("sessions", sa.column("project"), sa.column("id", AnyText), sa.column("updated_at"))
_RESULTS = sa.table("run_items", sa.column("item"), sa.column("updated_at"), sa.column("source", AnyText))
_SCORES = sa.table("scores", *map(sa.column, ("pk", "name", "is_good")), sa.column("value", AnyValue))

# A replay that was stored again after its label is not the one that was read.
_LABELS_TO_TRACES = """
UPDATE scores SET trace_id = (
    SELECT min(traces.id) FROM sessions JOIN traces ON traces.session = sessions.pk
    WHERE sessions.project = scores.project AND sessions.id = scores.session_id
    AND (traces.implicit OR (sessions.hidden AND traces.position = 0
        AND sessions.updated_at <= scores.updated_at))
) WHERE name = 'label' AND trace_id IS NULL
"""


def upgrade() -> None:
    for table in ("sessions", "traces"):
        op.add_column(table, sa.Column("failed_tools", sa.Text))
    op.add_column("scores", sa.Column("is_good", sa.Boolean))
    op.add_column("run_items", sa.Column("source", sa.Text))
    op.create_index("ix_run_items_source", "run_items", ["source"])
    op.execute(_LABELS_TO_TRACES)
    connection = op.get_bind()
    for label in connection.execute(sa.select(_SCORES).where(_SCORES.c.name == "label")).all():
        own = sa.update(_SCORES).where(_SCORES.c.pk == label.pk)
        connection.execute(own.values(is_good=is_good(label.value)))
    _note_sources(connection)


def _note_sources(connection: sa.Connection) -> None:
    """`accept` and `push` stored each later recording of a case as `ID@DIGEST`, so times tell which ran."""
    later: dict[tuple[int, str], list[sa.Row[Any]]] = defaultdict(list)
    copies = sa.select(_SESSIONS).where(_SESSIONS.c.id.contains("@")).order_by(_SESSIONS.c.updated_at)
    for session in connection.execute(copies):
        later[session.project, _DIGEST.sub("", session.id)].append(session)
    for item in connection.execute(sa.select(_ITEMS)).all():
        if not (isinstance(item.metadata, dict) and (source := link(item.metadata, SESSION))):
            continue
        first, own = _DIGEST.sub("", source), sa.update(_RESULTS).where(_RESULTS.c.item == item.pk)
        connection.execute(own.values(source=first))
        for session in later[item.project, first] if source != first else ():
            connection.execute(
                own.where(_RESULTS.c.updated_at >= session.updated_at).values(source=session.id)
            )
            if session.id == source:
                break
