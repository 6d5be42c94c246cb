"""Two runs of a set, case by case."""

from collections import Counter
from typing import NamedTuple

from starlette.responses import Response

from relive.data.causes import ReasonChanges, reason_changes
from relive.data.report import ReplayReport
from relive.server.store.results import Result, flaky_in, progress_of, results_of
from relive.server.store.runs import NEWEST_FIRST, runs_query
from relive.server.store.schema import runs
from relive.server.web.pager import Pager
from relive.server.web.run_pages import run_of
from relive.server.web.visit import Visit

_PER_PAGE = 100
_BECAME = {"FAIL": "Newly failing", "DRIFT": "Newly drifting", "PASS": "Fixed", None: "Lost its verdict"}
_CHANGES = (
    "Newly failing",
    "Newly drifting",
    "Another reason",
    "Lost its verdict",
    "Fixed",
    "New in this run",
    "Not in this run",
    "Unchanged",
)


class CaseChange(NamedTuple):
    """A side is None if the case has no result in that run."""

    case: Result
    change: str
    before: Result | None
    after: Result | None

    @property
    def reasons(self) -> ReasonChanges | None:
        old, new = (side and side.check for side in (self.before, self.after))
        return None if old is None or new is None else reason_changes(old, new)


def show(visit: Visit) -> Response:
    before, after = run_of(visit, "before"), run_of(visit, "after")
    planned = [results_of(visit.connection, run) for run in (before, after)]
    old, new = ({each.item_id: each for each in side if each.is_done} for side in planned)
    cases = {each.item_id: each for side in planned for each in side}
    rows = [
        CaseChange(case, _change(old.get(key), new.get(key)), old.get(key), new.get(key))
        for key, case in cases.items()
    ]
    rows.sort(key=lambda row: (_CHANGES.index(row.change), (row.after or row.case).status == "PASS"))
    flaky = [flaky_in(visit.connection, run) for run in (before, after)]
    wavering = [row for row in rows if any(row.case.item_id in side for side in flaky)]
    chosen = [row for row in rows if visit.query["change"] in ("", row.change)]
    chosen = wavering if visit.query["change"] == "Flaky" else chosen
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, len(chosen))
    comparison = _report(new).compare(_report(old))
    its_runs = runs_query(visit.project).where(runs.c.dataset == after.dataset)
    recent = visit.connection.execute(its_runs.order_by(*NEWEST_FIRST).limit(_PER_PAGE)).all()
    return visit.page(
        "compare.html",
        before=before,
        after=after,
        progress=progress_of(visit.connection, [before, after]),
        choices=[run.name for run in recent],
        totals=Counter(row.change for row in rows) + Counter(Flaky=len(wavering)),
        flaky=flaky,
        comparison=comparison,
        rows=pager.of(chosen),
        pager=pager,
    )


def _report(results: dict[str, Result]) -> ReplayReport:
    return ReplayReport({key: each.check for key, each in results.items() if each.check is not None})


def _change(old: Result | None, new: Result | None) -> str:
    if old is None or new is None:
        return "Not in this run" if new is None else "New in this run"
    if old.status != new.status:
        return _BECAME[new.status]
    if old.check is not None and new.check is not None and reason_changes(old.check, new.check):
        return "Another reason"
    return "Unchanged"
