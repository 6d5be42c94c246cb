"""The turns that begin in each trace. `migrate` counts them afterwards."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name in ("turns", "turn_observations", "turn_errors"):
        op.add_column("traces", sa.Column(name, sa.BigInteger))
