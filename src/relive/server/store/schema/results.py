"""Runs, their results, and scores."""

from sqlalchemy import (
    BigInteger,
    Index,
    Table,
    UniqueConstraint,
)

from relive.server.store.codec import AnyText, AnyValue
from relive.server.store.schema.columns import metadata, optional, owner, required, row_number

runs = Table(
    "runs",
    metadata,
    row_number(),
    owner("project"),
    owner("dataset"),
    *required(AnyText, "id", "name"),
    *optional(AnyValue, "description", "metadata"),
    *required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    UniqueConstraint("dataset", "name"),
)

# `status` repeats the verdict in `metadata`, so that a grid of runs needs no bodies.
run_items = Table(
    "run_items",
    metadata,
    row_number(),
    owner("run"),
    owner("item"),
    *required(AnyText, "id"),
    *optional(AnyText, "trace_id", "observation_id", "status"),
    *optional(AnyValue, "metadata"),
    *required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("run", "item"),
    Index(None, "item"),
)

scores = Table(
    "scores",
    metadata,
    row_number(),
    owner("project"),
    *required(AnyText, "id", "name", "data_type", "source", "environment"),
    *optional(AnyValue, "value", "comment", "metadata"),
    *optional(AnyText, "trace_id", "observation_id", "session_id", "dataset_run_id", "config_id"),
    *required(BigInteger, "timestamp", "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    Index(None, "project", "timestamp", "pk"),
    Index(None, "project", "trace_id"),
    Index(None, "project", "session_id"),
    Index(None, "project", "dataset_run_id"),
)
