"""Runs, their results, and scores."""

from sqlalchemy import (
    BigInteger,
    Boolean,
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
    *optional(AnyValue, "description", "metadata", "plan"),
    *required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    UniqueConstraint("dataset", "name"),
)

# The cases that a run is to give a result for. A result counts only where `done` is set: one that is left
# from an earlier use of the run's name is kept, but says nothing about the code that ran last.
planned_items = Table(
    "planned_items",
    metadata,
    owner("run", primary_key=True),
    owner("item", primary_key=True),
    *required(Boolean, "done"),
    Index(None, "item"),
)

# `status`, `code`, `flaky` and `summary` repeat parts of `metadata`, so that lists need not read all of it.
run_items = Table(
    "run_items",
    metadata,
    row_number(),
    owner("run"),
    owner("item"),
    *required(AnyText, "id"),
    *optional(AnyText, "trace_id", "observation_id", "status", "code"),
    *optional(Boolean, "flaky"),
    *optional(AnyValue, "metadata", "summary"),
    *required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("run", "item"),
    Index(None, "item"),
    Index(None, "trace_id"),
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
