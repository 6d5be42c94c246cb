"""The part of a set's page that is about its runs: the chart, the grid of cases, and the list."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select

from relive.server.store.paging import count_rows
from relive.server.store.results import RunProgress, case_name, planned_query, progress_of
from relive.server.store.runs import NEWEST_FIRST, began_before, latest_whole_run, runs_query
from relive.server.store.scenario_sets import items_query
from relive.server.store.schema import items, planned_items, run_items
from relive.server.web.pager import Pager
from relive.server.web.visit import Visit

_CASES_PER_PAGE = 50
_RUNS_PER_PAGE = 10
_RUNS_IN_CHART = 30
_RUNS_IN_GRID = 12


class Run(NamedTuple):
    """`number` is its place in its set, from 1."""

    row: Row[Any]
    number: int
    progress: RunProgress


class Cell(NamedTuple):
    """One result. `code` is equal for results of the same code, and None if that is not known."""

    status: str | None
    code: str | None
    repeats_disagreed: bool | None


class GridRow(NamedTuple):
    """`cells` has a place for each run, oldest first."""

    id: str
    name: str
    cells: list[Cell | None]
    latest: str | None
    is_flaky: bool

    @property
    def urgency(self) -> tuple[bool, ...]:
        has_changed = len({cell.status for cell in self.cells if cell}) > 1
        return self.latest == "FAIL", self.is_flaky, self.latest == "DRIFT", has_changed


_CHOICES: dict[str, Callable[[GridRow], bool]] = {
    "Failing": lambda row: row.latest == "FAIL",
    "Flaky": lambda row: row.is_flaky,
    "Drifting": lambda row: row.latest == "DRIFT",
}


class RunHistory(NamedTuple):
    deciding: Run | None
    previous: Row[Any] | None
    """What the latest run is compared with."""
    recent: list[Run]
    columns: list[Run]
    grid: Sequence[GridRow]
    choices: dict[str, int]
    cases: Pager
    runs: Pager
    listed: list[Run]


def deciding_run(visit: Visit, scenario_set: Row[Any]) -> Run | None:
    """The run whose verdict is the set's: the latest that was not filtered."""
    if (row := latest_whole_run(visit.connection, visit.project, scenario_set.pk)) is None:
        return None
    earlier = count_rows(visit.connection, runs_query(visit.project, scenario_set).where(began_before(row)))
    return Run(row, earlier + 1, progress_of(visit.connection, [row])[0])


def run_history(visit: Visit, scenario_set: Row[Any]) -> RunHistory:
    connection, its_runs = visit.connection, runs_query(visit.project, scenario_set)
    recent = _latest_runs(connection, its_runs, _RUNS_IN_CHART)[::-1]
    columns, words = recent[-_RUNS_IN_GRID:], visit.query["q"].casefold().split()
    found = [
        row for row in _grid(visit, scenario_set, columns) if all(w in row.name.casefold() for w in words)
    ]
    chosen = list(filter(_CHOICES.get(visit.query["show"], lambda row: True), found))
    cases = Pager(visit.query.ordinal("page"), _CASES_PER_PAGE, len(chosen))
    pages = Pager(visit.query.ordinal("runs"), _RUNS_PER_PAGE, count_rows(connection, its_runs))
    return RunHistory(
        deciding=deciding_run(visit, scenario_set),
        previous=latest_whole_run(connection, visit.project, scenario_set.pk, recent[-1].row)
        if recent
        else None,
        recent=recent,
        columns=columns,
        grid=cases.of(chosen),
        choices={label: sum(map(fits, found)) for label, fits in _CHOICES.items()},
        cases=cases,
        runs=pages,
        listed=_latest_runs(connection, its_runs, pages.size, pages.start),
    )


def _latest_runs(connection: Connection, wanted: Select[Any], limit: int, start: int = 0) -> list[Run]:
    """The newest first, of the runs that a `runs_query` finds."""
    rows = connection.execute(wanted.order_by(*NEWEST_FIRST).offset(start).limit(limit)).all()
    newest = count_rows(connection, wanted) - start
    pairs = zip(rows, progress_of(connection, rows), strict=True)
    return [Run(row, newest - age, progress) for age, (row, progress) in enumerate(pairs)]


def _grid(visit: Visit, scenario_set: Row[Any], columns: Sequence[Run]) -> list[GridRow]:
    """Failing cases come first, then the flaky ones, the drifting ones, and those that changed."""
    run_pks = [run.row.pk for run in columns]
    fields = run_items.c.item, run_items.c.run, run_items.c.status, run_items.c.code, run_items.c.flaky
    results = visit.connection.execute(planned_query(run_pks, *fields).where(planned_items.c.done))
    cells = {(item, run): Cell(*about) for item, run, *about in results}
    cases = items_query(visit.project, scenario_set).with_only_columns(
        items.c.pk, items.c.id, items.c.metadata
    )
    rows = []
    for case in visit.connection.execute(cases.order_by(items.c.pk)):
        own = [cells.get((case.pk, run)) for run in run_pks]
        filled = [cell for cell in own if cell]
        latest = filled[-1].status if filled else None
        rows.append(GridRow(case.id, case_name(case.id, case.metadata), own, latest, _is_flaky(filled)))
    return sorted(rows, key=lambda row: row.urgency, reverse=True)


def _is_flaky(cells: Sequence[Cell]) -> bool:
    """The same code gave different verdicts, within a run or in two."""
    verdicts = defaultdict(set)
    for cell in cells:
        if cell.code and cell.status:
            verdicts[cell.code].add(cell.status)
    return any(cell.repeats_disagreed for cell in cells) or any(len(each) > 1 for each in verdicts.values())
