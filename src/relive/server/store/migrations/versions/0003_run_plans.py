"""The cases that a run planned, and what the pages need of a result without reading all of it."""

import sqlalchemy as sa
from alembic import op

from relive.server.store.codec import AnyValue

revision = "0003"
down_revision = "0002"

ROW_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_BATCH = 500


def upgrade() -> None:
    op.add_column("runs", sa.Column("plan", sa.LargeBinary))
    op.add_column("run_items", sa.Column("summary", sa.LargeBinary))
    op.add_column("run_items", sa.Column("code", sa.Text))
    op.add_column("run_items", sa.Column("flaky", sa.Boolean))
    op.create_index("ix_run_items_trace_id", "run_items", ["trace_id"])
    op.create_table(
        "planned_items",
        sa.Column("run", ROW_NUMBER, nullable=False, autoincrement=False),
        sa.Column("item", ROW_NUMBER, nullable=False, autoincrement=False),
        sa.Column("done", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.pk"], name="fk_planned_items_item", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["run"], ["runs.pk"], name="fk_planned_items_run", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run", "item", name="pk_planned_items"),
    )
    op.create_index("ix_planned_items_item", "planned_items", ["item"])
    # An old run planned the cases that it has results for. Whether it meant to run more is not known.
    op.execute("INSERT INTO planned_items (run, item, done) SELECT run, item, 1 = 1 FROM run_items")
    _mark_flaky(op.get_bind())


def _mark_flaky(connection: sa.Connection) -> None:
    results = sa.table("run_items", sa.column("pk"), sa.column("metadata", AnyValue), sa.column("flaky"))
    batch, last = sa.select(results.c.pk, results.c.metadata).order_by(results.c.pk).limit(_BATCH), 0
    while rows := connection.execute(batch.where(results.c.pk > last)).all():
        flaky = [row.pk for row in rows if _repeats_disagree(row.metadata)]
        connection.execute(sa.update(results).where(results.c.pk.in_(flaky)).values(flaky=True))
        last = rows[-1].pk


def _repeats_disagree(metadata: object) -> bool:
    check = metadata.get("check") if isinstance(metadata, dict) else None
    attempts = check.get("attempts") if isinstance(check, dict) else None
    return isinstance(attempts, list) and any(each != attempts[0] for each in attempts)
