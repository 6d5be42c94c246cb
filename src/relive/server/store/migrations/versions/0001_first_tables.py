"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("mask_key", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="pk_projects"),
        sa.UniqueConstraint("name", name="uq_projects_name"),
    )
    op.create_table(
        "counts",
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_counts_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project", "kind", "environment", name="pk_counts"),
    )
    op.create_table(
        "datasets",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("description", sa.LargeBinary),
        sa.Column("metadata", sa.LargeBinary),
        sa.Column("input_schema", sa.LargeBinary),
        sa.Column("expected_output_schema", sa.LargeBinary),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_datasets_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_datasets"),
        sa.UniqueConstraint("project", "id", name="uq_datasets_project_id"),
        sa.UniqueConstraint("project", "name", name="uq_datasets_project_name"),
    )
    op.create_table(
        "keys",
        sa.Column("public_key", sa.Text, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("salt", sa.LargeBinary, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_keys_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("public_key", name="pk_keys"),
    )
    op.create_table(
        "scores",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("data_type", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.Column("value", sa.LargeBinary),
        sa.Column("comment", sa.LargeBinary),
        sa.Column("metadata", sa.LargeBinary),
        sa.Column("trace_id", sa.Text),
        sa.Column("observation_id", sa.Text),
        sa.Column("session_id", sa.Text),
        sa.Column("dataset_run_id", sa.Text),
        sa.Column("config_id", sa.Text),
        sa.Column("timestamp", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_scores_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_scores"),
        sa.UniqueConstraint("project", "id", name="uq_scores_project_id"),
    )
    op.create_index("ix_scores_project_dataset_run_id", "scores", ["project", "dataset_run_id"])
    op.create_index("ix_scores_project_session_id", "scores", ["project", "session_id"])
    op.create_index("ix_scores_project_timestamp_pk", "scores", ["project", "timestamp", "pk"])
    op.create_index("ix_scores_project_trace_id", "scores", ["project", "trace_id"])
    op.create_table(
        "sessions",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("implicit", sa.Boolean, nullable=False),
        sa.Column("timestamp", sa.BigInteger, nullable=False),
        sa.Column("end_time", sa.BigInteger, nullable=False),
        sa.Column("observations", sa.BigInteger, nullable=False),
        sa.Column("errors", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("total_tokens", sa.BigInteger, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("input_preview", sa.Text),
        sa.Column("output_preview", sa.Text),
        sa.Column("tools", sa.Text, nullable=False),
        sa.Column("turns", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_sessions_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_sessions"),
        sa.UniqueConstraint("project", "id", name="uq_sessions_project_id"),
    )
    op.create_index(
        "ix_sessions_project_environment_timestamp_pk",
        "sessions",
        ["project", "environment", "timestamp", "pk"],
    )
    op.create_index(
        "ix_sessions_project_hidden_timestamp_pk", "sessions", ["project", "hidden", "timestamp", "pk"]
    )
    op.create_index("ix_sessions_updated_at", "sessions", ["updated_at"])
    op.create_table(
        "items",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("dataset", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("input", sa.LargeBinary),
        sa.Column("expected_output", sa.LargeBinary),
        sa.Column("metadata", sa.LargeBinary),
        sa.Column("source_trace_id", sa.Text),
        sa.Column("source_observation_id", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.pk"], name="fk_items_dataset", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_items_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_items"),
        sa.UniqueConstraint("project", "id", name="uq_items_project_id"),
    )
    op.create_index("ix_items_dataset_pk", "items", ["dataset", "pk"])
    op.create_table(
        "message_chunks",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("session", ROW_NUMBER, nullable=False),
        sa.Column("digests", sa.LargeBinary, nullable=False),
        sa.Column("links", sa.LargeBinary, nullable=False),
        sa.Column("messages", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["session"], ["sessions.pk"], name="fk_message_chunks_session", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="pk_message_chunks"),
    )
    op.create_index("ix_message_chunks_session", "message_chunks", ["session"])
    op.create_table(
        "runs",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("dataset", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("description", sa.LargeBinary),
        sa.Column("metadata", sa.LargeBinary),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.pk"], name="fk_runs_dataset", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_runs_project", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_runs"),
        sa.UniqueConstraint("dataset", "name", name="uq_runs_dataset_name"),
        sa.UniqueConstraint("project", "id", name="uq_runs_project_id"),
    )
    op.create_table(
        "traces",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("implicit", sa.Boolean, nullable=False),
        sa.Column("timestamp", sa.BigInteger, nullable=False),
        sa.Column("end_time", sa.BigInteger, nullable=False),
        sa.Column("observations", sa.BigInteger, nullable=False),
        sa.Column("errors", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("total_tokens", sa.BigInteger, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("input_preview", sa.Text),
        sa.Column("output_preview", sa.Text),
        sa.Column("tools", sa.Text, nullable=False),
        sa.Column("session", ROW_NUMBER, nullable=False),
        sa.Column("position", sa.Integer),
        sa.Column("name", sa.Text),
        sa.Column("tags", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.pk"], name="fk_traces_project", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session"], ["sessions.pk"], name="fk_traces_session", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_traces"),
        sa.UniqueConstraint("project", "id", name="uq_traces_project_id"),
    )
    op.create_index(
        "ix_traces_project_environment_timestamp_pk", "traces", ["project", "environment", "timestamp", "pk"]
    )
    op.create_index(
        "ix_traces_project_hidden_timestamp_pk", "traces", ["project", "hidden", "timestamp", "pk"]
    )
    op.create_index("ix_traces_session", "traces", ["session"])
    op.create_table(
        "uploads",
        sa.Column("session", ROW_NUMBER, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["session"], ["sessions.pk"], name="fk_uploads_session", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session", name="pk_uploads"),
    )
    op.create_table(
        "item_sources",
        sa.Column("item", ROW_NUMBER, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("project", ROW_NUMBER, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.pk"], name="fk_item_sources_item", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["project"], ["projects.pk"], name="fk_item_sources_project", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("item", "source", name="pk_item_sources"),
    )
    op.create_index("ix_item_sources_project_source", "item_sources", ["project", "source"])
    op.create_table(
        "run_items",
        sa.Column("pk", ROW_NUMBER, nullable=False),
        sa.Column("run", ROW_NUMBER, nullable=False),
        sa.Column("item", ROW_NUMBER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("trace_id", sa.Text),
        sa.Column("observation_id", sa.Text),
        sa.Column("status", sa.Text),
        sa.Column("metadata", sa.LargeBinary),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["item"], ["items.pk"], name="fk_run_items_item", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["run"], ["runs.pk"], name="fk_run_items_run", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk", name="pk_run_items"),
        sa.UniqueConstraint("run", "item", name="uq_run_items_run_item"),
    )
    op.create_index("ix_run_items_item", "run_items", ["item"])
    op.create_table(
        "trace_bodies",
        sa.Column("trace", ROW_NUMBER, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["trace"], ["traces.pk"], name="fk_trace_bodies_trace", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("trace", name="pk_trace_bodies"),
    )
