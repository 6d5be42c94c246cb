"""Runs and their results as the pages show them: as the report that `relive run` would have made."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select

from relive.data.report import ReplayReport
from relive.server.store.paging import count_rows
from relive.server.store.results import Result, RunProgress, progress_of
from relive.server.store.runs import NEWEST_FIRST


class Run(NamedTuple):
    """`number` is its place in its set, from 1."""

    row: Row[Any]
    number: int
    progress: RunProgress


def latest_runs(connection: Connection, wanted: Select[Any], limit: int, start: int = 0) -> list[Run]:
    """The newest first, of the runs that a `runs_query` finds."""
    rows = connection.execute(wanted.order_by(*NEWEST_FIRST).offset(start).limit(limit)).all()
    newest = count_rows(connection, wanted) - start
    pairs = zip(rows, progress_of(connection, rows), strict=True)
    return [Run(row, newest - age, progress) for age, (row, progress) in enumerate(pairs)]


def as_report(run: Row[Any], progress: RunProgress, results: dict[str, Result]) -> ReplayReport:
    return ReplayReport(
        {name: each.check for name, each in results.items() if each.check is not None},
        run_name=run.name,
        suite=run.dataset_name,
        git_commit=progress.plan.commit,
        model="",
        unfinished=progress.not_run,
        not_run=[name for name, each in results.items() if not each.is_done],
        filter=progress.plan.filter,
        options=progress.plan.options,
        gate=progress.gate,
    )
