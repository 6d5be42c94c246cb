"""The tables. A change to one needs a migration.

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


def row_number() -> Column[int]:
    return Column("pk", _RowNumber, primary_key=True)


def owner(table: str, *, primary_key: bool = False) -> Column[int]:
    """A row goes when its owner does."""
    link = ForeignKey(f"{table}s.pk", ondelete="CASCADE")
    return Column(table, _RowNumber, link, nullable=False, primary_key=primary_key, autoincrement=False)


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


projects = Table(
    "projects",
    metadata,
    row_number(),
    *required(AnyText, "id", "name"),
    *required(LargeBinary, "mask_key"),
    *required(BigInteger, "created_at"),
    UniqueConstraint("name"),
)

keys = Table(
    "keys",
    metadata,
    Column("public_key", AnyText, primary_key=True),
    owner("project"),
    *required(LargeBinary, "salt", "digest"),
    *required(AnyText, "note"),
    *required(BigInteger, "created_at"),
    *optional(BigInteger, "revoked_at"),
    # When the last sign-in link that was opened would have expired.
    *optional(BigInteger, "spent_link"),
)


def _summary() -> list[Any]:
    """What lists show and filter by, without opening a body. The tools' names are one on a line."""
    return [
        row_number(),
        owner("project"),
        *required(AnyText, "id", "environment"),
        *required(Boolean, "hidden", "implicit"),
        *required(BigInteger, "timestamp", "end_time"),
        *required(BigInteger, "observations", "errors", "input_tokens", "output_tokens", "total_tokens"),
        *optional(AnyText, "user_id", "input_preview", "output_preview", "failed_tools"),
        *required(AnyText, "tools"),
        UniqueConstraint("project", "id"),
        Index(None, "project", "hidden", "timestamp", "pk"),
        Index(None, "project", "environment", "timestamp", "pk"),
    ]


# A trace that names no session is `implicit`, and so is the session that holds it under the trace's id.
sessions = Table(
    "sessions",
    metadata,
    *_summary(),
    *required(BigInteger, "turns", "updated_at"),
    # Of the secrets that its spans have named.
    *optional(LargeBinary, "fingerprints"),
    Index(None, "updated_at"),
)

# `position` is an uploaded turn's place in its recording. `tags` has a line for each tag. The turn of an
# `unfinished` trace may go on in the next trace. `turns` is how many turns begin in a trace, and the next two
# columns are their totals. All three are null where a trace is plainly one turn.
traces = Table(
    "traces",
    metadata,
    *_summary(),
    owner("session"),
    *optional(Integer, "position"),
    *optional(AnyText, "name"),
    *required(AnyText, "tags"),
    *optional(Boolean, "unfinished"),
    *optional(BigInteger, "turns", "turn_observations", "turn_errors"),
    Index(None, "session"),
)

trace_bodies = Table(
    "trace_bodies",
    metadata,
    owner("trace", primary_key=True),
    *required(LargeBinary, "body"),
)

# What search reads, apart from all else so that a scan of it is quick. `session` repeats the trace's.
trace_words = Table(
    "trace_words",
    metadata,
    owner("trace", primary_key=True),
    *required(_RowNumber, "session"),
    *required(AnyText, "words"),
    Index(None, "session"),
)

# All of an uploaded recording but its turns.
uploads = Table("uploads", metadata, owner("session", primary_key=True), *required(AnyValue, "document"))

message_chunks = Table(
    "message_chunks",
    metadata,
    row_number(),
    owner("session"),
    *required(LargeBinary, "digests", "links", "messages"),
    Index(None, "session"),
)

# How many rows `sessions` and `traces` have, so that a list's total needs no scan. Under the kind `tools`,
# `environment` is a tool's name, and `total` the number of traces that call it.
counts = Table(
    "counts",
    metadata,
    owner("project", primary_key=True),
    Column("kind", AnyText, primary_key=True),
    Column("environment", AnyText, primary_key=True),
    *required(BigInteger, "total"),
)


def _edited() -> list[Column[Any]]:
    """`text` is the TOML that was last saved in the editor. Only its comments and layout count."""
    return [Column("version", BigInteger, nullable=False, server_default="1"), Column("text", AnyText)]


sets = Table(
    "datasets",
    metadata,
    row_number(),
    owner("project"),
    *required(AnyText, "id", "name"),
    *optional(AnyValue, "description", "metadata", "input_schema", "expected_output_schema"),
    *required(BigInteger, "created_at", "updated_at"),
    *_edited(),
    # The id of the last request that changed several things at once, so that it can be sent again.
    *optional(AnyText, "last_change"),
    UniqueConstraint("project", "id"),
    UniqueConstraint("project", "name"),
)

items = Table(
    "items",
    metadata,
    row_number(),
    owner("project"),
    owner("dataset"),
    *required(AnyText, "id", "status"),
    *optional(AnyValue, "input", "expected_output", "metadata"),
    *optional(AnyText, "source_trace_id", "source_observation_id"),
    *required(BigInteger, "created_at", "updated_at"),
    *_edited(),
    UniqueConstraint("project", "id"),
    Index(None, "dataset", "pk"),
)

# The ids of the sessions and traces that an item points to, which retention must keep.
item_sources = Table(
    "item_sources",
    metadata,
    owner("item", primary_key=True),
    Column("source", AnyText, primary_key=True),
    owner("project"),
    Index(None, "project", "source"),
)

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
# `source` is the id of the session that the case was replayed against.
run_items = Table(
    "run_items",
    metadata,
    row_number(),
    owner("run"),
    owner("item"),
    *required(AnyText, "id"),
    *optional(AnyText, "trace_id", "observation_id", "status", "code", "source"),
    *optional(Boolean, "flaky"),
    *optional(AnyValue, "metadata", "summary"),
    *required(BigInteger, "created_at", "updated_at"),
    UniqueConstraint("run", "item"),
    Index(None, "item"),
    Index(None, "trace_id"),
    Index(None, "source"),
)

# `is_good` is the side that a label takes, so that lists can filter by it.
scores = Table(
    "scores",
    metadata,
    row_number(),
    owner("project"),
    *required(AnyText, "id", "name", "data_type", "source", "environment"),
    *optional(AnyValue, "value", "comment", "metadata"),
    *optional(AnyText, "trace_id", "observation_id", "session_id", "dataset_run_id", "config_id"),
    *optional(Boolean, "is_good"),
    *required(BigInteger, "timestamp", "created_at", "updated_at"),
    UniqueConstraint("project", "id"),
    Index(None, "project", "timestamp", "pk"),
    Index(None, "project", "trace_id"),
    Index(None, "project", "session_id"),
    Index(None, "project", "dataset_run_id"),
)
