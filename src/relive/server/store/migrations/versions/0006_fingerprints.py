"""The fingerprints by which a session's secrets are found again."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("fingerprints", sa.LargeBinary))
