"""Scenario sets and their cases."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Table,
    UniqueConstraint,
)

from relive.server.store.codec import AnyText, AnyValue
from relive.server.store.schema.columns import metadata, optional, owner, required, row_number


def _edited() -> list[Column[Any]]:
    """`text` is the TOML that was last saved in the editor. Only its comments and layout count."""
    return [Column("version", BigInteger, nullable=False, server_default="1"), Column("text", AnyText)]


datasets = Table(
    "datasets",
    metadata,
    row_number(),
    owner("project"),
    *required(AnyText, "id", "name"),
    *optional(AnyValue, "description", "metadata", "input_schema", "expected_output_schema"),
    *required(BigInteger, "created_at", "updated_at"),
    *_edited(),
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
    # For `store.inheriting`: whether the form made it.
    *optional(Boolean, "from_form"),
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
