"""Words for search in a table of their own, unfinished traces, and sign-in links that work once.

`migrate` fills the new table and columns afterwards.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ROW_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.drop_column("trace_bodies", "words")
    op.create_table(
        "trace_words",
        sa.Column("trace", ROW_NUMBER, nullable=False, autoincrement=False),
        sa.Column("session", ROW_NUMBER, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["trace"], ["traces.pk"], name="fk_trace_words_trace", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("trace", name="pk_trace_words"),
    )
    op.create_index("ix_trace_words_session", "trace_words", ["session"])
    op.add_column("traces", sa.Column("unfinished", sa.Boolean))
    op.add_column("keys", sa.Column("spent_link", sa.BigInteger))
