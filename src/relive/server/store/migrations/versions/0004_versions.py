"""Versions and comments of sets and cases, and a note of the tool settings that the form copied."""

import re

import sqlalchemy as sa
from alembic import op

from relive.server.store.codec import AnyValue

revision = "0004"
down_revision = "0003"

_FORM_ID = re.compile(r"case-[0-9a-f]{12}")


def upgrade() -> None:
    for table in ("datasets", "items"):
        op.add_column(table, sa.Column("version", sa.BigInteger, nullable=False, server_default="1"))
        op.add_column(table, sa.Column("text", sa.Text))
    op.add_column("items", sa.Column("from_form", sa.Boolean))
    op.add_column("items", sa.Column("copied_tools", sa.LargeBinary))
    values = (sa.column(name, AnyValue) for name in ("metadata", "copied_tools"))
    items = sa.table("items", sa.column("pk"), sa.column("id"), sa.column("from_form"), *values)
    connection = op.get_bind()
    for row in connection.execute(sa.select(items).where(items.c.id.like("case-%"))).all():
        if _FORM_ID.fullmatch(row.id) and isinstance(row.metadata, dict) and "caseFile" not in row.metadata:
            note = {"from_form": True, "copied_tools": row.metadata.get("tools")}
            connection.execute(sa.update(items).where(items.c.pk == row.pk).values(note))
