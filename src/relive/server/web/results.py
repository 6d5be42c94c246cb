"""Queries over cases, runs and verdicts that only the pages need."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, Select, case, func, select

from relive.model.findings import Finding, Kind, ReplayCheck
from relive.server.store.paging import count_rows
from relive.server.store.schema import items, run_items, runs
from relive.server.web.excerpts import glance

GRAVITY = case({"FAIL": 0, "DRIFT": 1, "PASS": 3}, value=run_items.c.status, else_=2)
_KINDS: dict[str, Kind] = {"failures": "violation", "drift": "drift"}


class Run(NamedTuple):
    """`number` is its place in its set, from 1. `tally` counts results by verdict, None among them."""

    row: Row[Any]
    number: int
    tally: Counter[str | None]

    @property
    def size(self) -> int:
        return self.tally.total()

    @property
    def verdict(self) -> str | None:
        return next((status for status in ("FAIL", "DRIFT", None, "PASS") if self.tally[status]), None)


def case_name(item_id: str, metadata: Any) -> str:
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return name if name and isinstance(name, str) else item_id


def latest_runs(connection: Connection, wanted: Select[Any], limit: int, start: int = 0) -> list[Run]:
    """The newest first, of the runs that a `runs_query` finds."""
    rows = connection.execute(wanted.order_by(runs.c.pk.desc()).offset(start).limit(limit)).all()
    newest = count_rows(connection, wanted) - start
    tallies: dict[int, Counter[str | None]] = defaultdict(Counter)
    grouped = run_items.c.run, run_items.c.status
    query = select(*grouped, func.count()).where(run_items.c.run.in_([row.pk for row in rows]))
    for run, status, total in connection.execute(query.group_by(*grouped)):
        tallies[run][status] = total
    return [Run(row, newest - age, tallies[row.pk]) for age, row in enumerate(rows)]


def results_query(run_pks: Collection[int]) -> Select[Any]:
    """Each with its `item_id` and `item_metadata`."""
    about = items.c.id.label("item_id"), items.c.metadata.label("item_metadata")
    joined = select(run_items, *about).join(items, items.c.pk == run_items.c.item)
    return joined.where(run_items.c.run.in_(run_pks))


class Result:
    """A row of `results_query`. `check` is None if whoever filed it gave no verdict."""

    def __init__(self, row: Row[Any]) -> None:
        self.row = row
        self.name = case_name(row.item_id, row.item_metadata)
        self.about = row.metadata if isinstance(row.metadata, dict) else {}
        self.check = self._read_check() if row.status else None

    def _read_check(self) -> ReplayCheck:
        try:
            check = msgspec.convert(self.about.get("check"), ReplayCheck)
        except (msgspec.ValidationError, ValueError):
            # Other clients send their findings as plain text.
            findings = [
                _finding(kind, text)
                for key, kind in _KINDS.items()
                if isinstance(texts := self.about.get(key), list)
                for text in texts
            ]
            check = ReplayCheck(self.name, self.row.status, findings)
        return msgspec.structs.replace(check, name=self.name, status=self.row.status)


def _finding(kind: Kind, text: Any) -> Finding:
    message, _, detail = (text if isinstance(text, str) else glance(text)).partition("\n")
    return Finding(kind, "reported", message, detail=detail or None)
