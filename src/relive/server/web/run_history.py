"""The part of a set's page that is about its runs: the chart, the grid of cases, and the list."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Row, func, select

from relive.server.store.datasets import items_query
from relive.server.store.paging import count_rows
from relive.server.store.runs import runs_query
from relive.server.store.schema import items, run_items
from relive.server.web.pager import Pager
from relive.server.web.results import GRAVITY, Result, Run, case_name, latest_runs, results_query
from relive.server.web.visit import Visit

_CASES_PER_PAGE = 50
_RUNS_PER_PAGE = 10
_RUNS_IN_CHART = 30
_RUNS_IN_GRID = 12


class GridRow(NamedTuple):
    """`results` has a place for each run, oldest first."""

    id: str
    name: str
    results: list[Result | None]

    @property
    def is_flaky(self) -> bool:
        """Repeats disagreed within a run, or the verdict changed more than once. One change is a trend."""
        checks = [each.check for each in self.results if each and each.check is not None]
        changes = sum(one.status != other.status for one, other in pairwise(checks))
        return changes > 1 or any(check.flakiness for check in checks)


class RunHistory(NamedTuple):
    """What the macros of `run_history.html` show."""

    standing: Run | None
    recent: list[Run]
    columns: list[Run]
    grid: list[GridRow]
    cases: Pager
    runs: Pager
    listed: list[Run]


def standing_run(visit: Visit, dataset: Row[Any]) -> Run | None:
    """The run whose verdict is the set's."""
    return next(iter(latest_runs(visit.connection, runs_query(visit.project, dataset), 1)), None)


def run_history(visit: Visit, dataset: Row[Any]) -> RunHistory:
    connection, project = visit.connection, visit.project
    its_runs = runs_query(project, dataset)
    recent = latest_runs(connection, its_runs, _RUNS_IN_CHART)[::-1]
    size = count_rows(connection, items_query(project, dataset))
    cases = Pager(visit.query.ordinal("page"), _CASES_PER_PAGE, size)
    runs = Pager(visit.query.ordinal("runs"), _RUNS_PER_PAGE, count_rows(connection, its_runs))
    columns = recent[-_RUNS_IN_GRID:]
    listed = latest_runs(connection, its_runs, runs.size, runs.start)
    grid = _grid(visit, dataset, columns, cases)
    return RunHistory(standing_run(visit, dataset), recent, columns, grid, cases, runs, listed)


def _grid(visit: Visit, dataset: Row[Any], columns: Sequence[Run], pager: Pager) -> list[GridRow]:
    """Cases whose verdict changed come first, then the failing and the drifting ones."""
    run_pks = [run.row.pk for run in columns]
    figures = func.count(run_items.c.status.distinct()).label("verdicts"), func.min(GRAVITY).label("gravity")
    seen = (
        select(run_items.c.item, *figures)
        .where(run_items.c.run.in_(run_pks))
        .group_by(run_items.c.item)
        .subquery()
    )
    query = items_query(visit.project, dataset).outerjoin(seen, seen.c.item == items.c.pk)
    query = query.order_by(seen.c.verdicts.desc().nulls_last(), seen.c.gravity, items.c.pk)
    cases = visit.connection.execute(query.offset(pager.start).limit(pager.size)).all()
    shown = results_query(run_pks).where(run_items.c.item.in_([each.pk for each in cases]))
    results = {(row.item, row.run): Result(row) for row in visit.connection.execute(shown)}
    return [
        GridRow(each.id, case_name(each.id, each.metadata), [results.get((each.pk, run)) for run in run_pks])
        for each in cases
    ]
