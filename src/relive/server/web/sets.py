"""Scenario sets: their list, and each one's chart, grid and runs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Row, func, select
from starlette.responses import Response

from relive.server.store.datasets import datasets_query, get_dataset, items_query
from relive.server.store.paging import count_rows
from relive.server.store.runs import runs_query
from relive.server.store.schema import datasets, items, run_items
from relive.server.web.pager import Pager
from relive.server.web.results import GRAVITY, Result, Run, case_name, latest_runs, results_query
from relive.server.web.visit import Pages, Visit

_PER_PAGE = 50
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


def index(visit: Visit) -> Response:
    connection, project = visit.connection, visit.project
    query = datasets_query(project)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, count_rows(connection, query))
    sets = [
        (
            each,
            count_rows(connection, items_query(project, each)),
            latest_runs(connection, runs_query(project, each), 1),
        )
        for each in connection.execute(
            query.order_by(datasets.c.name).offset(pager.start).limit(pager.size)
        ).all()
    ]
    return visit.page("sets.html", sets=sets, pager=pager)


def show(visit: Visit) -> Response:
    connection, project = visit.connection, visit.project
    dataset = get_dataset(connection, project, visit.query["name"])
    its_runs = runs_query(project, dataset)
    recent = latest_runs(connection, its_runs, _RUNS_IN_CHART)[::-1]
    cases = Pager(
        visit.query.ordinal("page"), _PER_PAGE, count_rows(connection, items_query(project, dataset))
    )
    history = Pager(visit.query.ordinal("runs"), _RUNS_PER_PAGE, count_rows(connection, its_runs))
    columns = recent[-_RUNS_IN_GRID:]
    return visit.page(
        "set.html",
        dataset=dataset,
        recent=recent,
        columns=columns,
        grid=_grid(visit, dataset, columns, cases),
        cases=cases,
        history=history,
        runs=latest_runs(connection, its_runs, history.size, history.start),
    )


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


PAGES: Pages = {
    "/sets": {"GET": index},
    "/set": {"GET": show},
}
