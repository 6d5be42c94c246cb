"""The turns that begin in each trace, which `migrate` counts afterwards, and a plan for the oldest runs."""

import sqlalchemy as sa
from alembic import op

from relive.server.store.codec import AnyValue
from relive.server.store.run_plans import text_in

revision = "0009"
down_revision = "0008"

_RUNS = sa.table("runs", sa.column("pk"), sa.column("plan", AnyValue))
_RESULTS = sa.table("run_items", sa.column("run"), sa.column("updated_at"), sa.column("metadata", AnyValue))


def upgrade() -> None:
    for name in ("turns", "turn_observations", "turn_errors"):
        op.add_column("traces", sa.Column(name, sa.BigInteger))
    connection = op.get_bind()
    for run in connection.scalars(sa.select(_RUNS.c.pk).where(_RUNS.c.plan.is_(None))).all():
        own = sa.select(_RESULTS.c.metadata).where(_RESULTS.c.run == run)
        if latest := connection.execute(own.order_by(_RESULTS.c.updated_at.desc()).limit(1)).first():
            commit, model = (text_in(latest.metadata, key) for key in ("gitCommit", "model"))
            plan = {"commit": commit, "options": {"model": model} if model else {}}
            connection.execute(sa.update(_RUNS).where(_RUNS.c.pk == run).values(plan=plan))
