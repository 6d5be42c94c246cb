"""Sessions, their traces and their messages."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    UniqueConstraint,
)

from relive.server.store.codec import AnyText, AnyValue
from relive.server.store.schema.columns import metadata, optional, owner, required, row_number


def _summary() -> list[Any]:
    """What lists show and filter by, without opening a body. `tools` has a line for each tool's name."""
    return [
        row_number(),
        owner("project"),
        *required(AnyText, "id", "environment"),
        *required(Boolean, "hidden", "implicit"),
        *required(BigInteger, "timestamp", "end_time"),
        *required(BigInteger, "observations", "errors", "input_tokens", "output_tokens", "total_tokens"),
        *optional(AnyText, "user_id", "input_preview", "output_preview"),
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
    Index(None, "updated_at"),
)

# `position` is an uploaded turn's place in its recording. `tags` has a line for each tag. The turn of an
# `unfinished` trace may go on in the next trace.
traces = Table(
    "traces",
    metadata,
    *_summary(),
    owner("session"),
    *optional(Integer, "position"),
    *optional(AnyText, "name"),
    *required(AnyText, "tags"),
    *optional(Boolean, "unfinished"),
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
    *required(BigInteger().with_variant(Integer, "sqlite"), "session"),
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

# How many rows `sessions` and `traces` have, so that a list's total needs no scan.
counts = Table(
    "counts",
    metadata,
    owner("project", primary_key=True),
    Column("kind", AnyText, primary_key=True),
    Column("environment", AnyText, primary_key=True),
    *required(BigInteger, "total"),
)
