"""The tables. A change to one needs a migration.

`pk` is a row's number, which other tables point to; `id` is the name that the API uses. Times are
nanoseconds since 1970.
"""

from relive.server.store.schema.access import keys, projects
from relive.server.store.schema.columns import metadata
from relive.server.store.schema.recordings import (
    counts,
    message_chunks,
    sessions,
    trace_bodies,
    trace_words,
    traces,
    uploads,
)
from relive.server.store.schema.results import planned_items, run_items, runs, scores
from relive.server.store.schema.sets import datasets, item_sources, items

__all__ = [
    "counts",
    "datasets",
    "item_sources",
    "items",
    "keys",
    "message_chunks",
    "metadata",
    "planned_items",
    "projects",
    "run_items",
    "runs",
    "scores",
    "sessions",
    "trace_bodies",
    "trace_words",
    "traces",
    "uploads",
]
