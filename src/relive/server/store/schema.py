"""The tables. A change here needs a migration, and `REVISION` names the newest one.

`pk` is a row's number, which other tables point to; `id` is the name that the API uses. Times are
nanoseconds since 1970.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    UniqueConstraint,
)

from relive.server.store.codec import AnyText, AnyValue

REVISION = "0001"

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows only in a column that is declared INTEGER.
_RowNumber = BigInteger().with_variant(Integer, "sqlite")


def _pk() -> Column[int]:
    return Column("pk", _RowNumber, primary_key=True)


def _owner(table: str, *, primary_key: bool = False) -> Column[int]:
    """A row goes when its owner does."""
    link = ForeignKey(f"{table}s.pk", ondelete="CASCADE")
    return Column(table, _RowNumber, link, nullable=False, primary_key=primary_key, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _summary() -> list[Any]:
    """What lists show and filter by, without opening a body. `tools` has a line for each tool's name."""
    return [
        _pk(),
        _owner("project"),
        *_required(AnyText, "id", "environment"),
        *_required(Boolean, "hidden", "implicit"),
        *_required(BigInteger, "timestamp", "end_time"),
        *_required(BigInteger, "observations", "errors", "input_tokens", "output_tokens", "total_tokens"),
        *_optional(AnyText, "user_id", "input_preview", "output_preview"),
        *_required(AnyText, "tools"),
        UniqueConstraint("project", "id"),
        Index(None, "project", "hidden", "timestamp", "pk"),
        Index(None, "project", "environment", "timestamp", "pk"),
    ]


projects = Table(
    "projects",
    metadata,
    _pk(),
    *_required(AnyText, "id", "name"),
    *_required(LargeBinary, "mask_key"),
    *_required(BigInteger, "created_at"),
    UniqueConstraint("name"),
)

keys = Table(
    "keys",
    metadata,
    Column("public_key", AnyText, primary_key=True),
    _owner("project"),
    *_required(LargeBinary, "salt", "digest"),
    *_required(AnyText, "note"),
    *_required(BigInteger, "created_at"),
    *_optional(BigInteger, "revoked_at"),
)

# A trace that names no session is `implicit`, and so is the session that holds it under the trace's id.
sessions = Table(
    "sessions",
    metadata,
    *_summary(),
    *_required(BigInteger, "turns", "updated_at"),
    Index(None, "updated_at"),
)

# `position` is an uploaded turn's place in its recording. `tags` has a line for each tag.
traces = Table(
    "traces",
    metadata,
    *_summary(),
    _owner("session"),
    *_optional(Integer, "position"),
    *_optional(AnyText, "name"),
    *_required(AnyText, "tags"),
    Index(None, "session"),
)

# `words` is what search reads. It comes first, so that SQLite finds it without passing a long body.
trace_bodies = Table(
    "trace_bodies",
    metadata,
    _owner("trace", primary_key=True),
    *_required(AnyText, "words"),
    *_required(LargeBinary, "body"),
)

# All of an uploaded recording but its turns.
uploads = Table("uploads", metadata, _owner("session", primary_key=True), *_required(AnyValue, "document"))

message_chunks = Table(
    "message_chunks",
    metadata,
    _pk(),
    _owner("session"),
    *_required(LargeBinary, "digests", "links", "messages"),
    Index(None, "session"),
)

# How many rows `sessions` and `traces` have, so that a list's total needs no scan.
counts = Table(
    "counts",
    metadata,
    _owner("project", primary_key=True),
    Column("kind", AnyText, primary_key=True),
    Column("environment", AnyText, primary_key=True),
    *_required(BigInteger, "total"),
)

datasets = Table(
    "datasets",
    metadata,
    _pk(),
    _owner("project"),
    *_required(AnyText, "id", "name"),
    *_optional(AnyValue, "description", "metadata", "input_schema", "expected_output_schema"),
    *_required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    UniqueConstraint("project", "name"),
)

items = Table(
    "items",
    metadata,
    _pk(),
    _owner("project"),
    _owner("dataset"),
    *_required(AnyText, "id", "status"),
    *_optional(AnyValue, "input", "expected_output", "metadata"),
    *_optional(AnyText, "source_trace_id", "source_observation_id"),
    *_required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    Index(None, "dataset", "pk"),
)

# The ids of the sessions and traces that an item points to, which retention must keep.
item_sources = Table(
    "item_sources",
    metadata,
    _owner("item", primary_key=True),
    Column("source", AnyText, primary_key=True),
    _owner("project"),
    Index(None, "project", "source"),
)

runs = Table(
    "runs",
    metadata,
    _pk(),
    _owner("project"),
    _owner("dataset"),
    *_required(AnyText, "id", "name"),
    *_optional(AnyValue, "description", "metadata"),
    *_required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    UniqueConstraint("dataset", "name"),
)

# `status` repeats the verdict in `metadata`, so that a grid of runs needs no bodies.
run_items = Table(
    "run_items",
    metadata,
    _pk(),
    _owner("run"),
    _owner("item"),
    *_required(AnyText, "id"),
    *_optional(AnyText, "trace_id", "observation_id", "status"),
    *_optional(AnyValue, "metadata"),
    *_required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("run", "item"),
    Index(None, "item"),
)

scores = Table(
    "scores",
    metadata,
    _pk(),
    _owner("project"),
    *_required(AnyText, "id", "name", "data_type", "source", "environment"),
    *_optional(AnyValue, "value", "comment", "metadata"),
    *_optional(AnyText, "trace_id", "observation_id", "session_id", "dataset_run_id", "config_id"),
    *_required(BigInteger, "timestamp", "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    Index(None, "project", "timestamp", "pk"),
    Index(None, "project", "trace_id"),
    Index(None, "project", "session_id"),
    Index(None, "project", "dataset_run_id"),
)
