"""A run, one case's result in it, and two runs compared."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Row, select
from starlette.responses import Response

from relive.model.report import ReplayReport
from relive.reports import html
from relive.run.filing import SCORE_NAME
from relive.server.errors import NotFound, Refusal
from relive.server.store.datasets import get_dataset, get_item
from relive.server.store.runs import get_run, runs_query
from relive.server.store.schema import items, run_items, runs, scores
from relive.server.store.scores import scores_query
from relive.server.store.sessions import find_traces
from relive.server.web.cases import task_of
from relive.server.web.pager import Pager
from relive.server.web.results import GRAVITY, Result, latest_runs, results_query
from relive.server.web.visit import Pages, Visit, download

_PER_PAGE = 100
_MOST_SEARCHED_FOR_CAUSES = 1000
_BECAME = {"FAIL": "Newly failing", "DRIFT": "Newly drifting", "PASS": "Fixed", None: "Lost its verdict"}
_CHANGES = (*_BECAME.values(), "New in this run", "Not in this run", "Unchanged")


def _run(visit: Visit, field: str) -> tuple[Row[Any], Row[Any]]:
    dataset = get_dataset(visit.connection, visit.project, visit.query["set"])
    return dataset, get_run(visit.connection, visit.project, dataset, visit.query[field])


def _by_name(results: Iterable[Result]) -> ReplayReport:
    report = ReplayReport()
    for each in results:
        if each.check is not None:
            is_taken = each.name in report.results
            report.results[f"{each.name} ({each.row.item_id})" if is_taken else each.name] = each.check
    return report


def show(visit: Visit) -> Response:
    dataset, row = _run(visit, "name")
    run, *earlier = latest_runs(
        visit.connection, runs_query(visit.project, dataset).where(runs.c.pk <= row.pk), 2
    )
    everything = results_query([row.pk]).order_by(GRAVITY, run_items.c.item)
    status = visit.query["status"]
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, run.tally[status] if status else run.size)
    chosen = everything.where(run_items.c.status == status) if status else everything
    troubled = everything.where(run_items.c.status != "PASS").limit(_MOST_SEARCHED_FOR_CAUSES)
    return visit.page(
        "run.html",
        dataset=dataset,
        run=run,
        previous=earlier[0].row.name if earlier else None,
        results=[
            Result(each) for each in visit.connection.execute(chosen.offset(pager.start).limit(pager.size))
        ],
        causes=_by_name(map(Result, visit.connection.execute(troubled))).causes(),
        most_searched=_MOST_SEARCHED_FOR_CAUSES,
        pager=pager,
    )


def report(visit: Visit) -> Response:
    dataset, run = _run(visit, "name")
    results = [
        Result(row) for row in visit.connection.execute(results_query([run.pk]).order_by(run_items.c.item))
    ]
    if any(each.check is None for each in results):
        raise Refusal("some results of this run have no verdict, and a report without them would mislead")
    whole = _by_name(results)
    whole.suite, whole.run_name = dataset.name, run.name
    about = {
        key: value for each in results[:1] for key, value in each.about.items() if isinstance(value, str)
    }
    whole.git_commit, whole.model = about.get("gitCommit"), about.get("model", "")
    return download(html.render(whole).encode(), run.name, ".html")


def result(visit: Visit) -> Response:
    dataset, run = _run(visit, "run")
    row = visit.connection.execute(results_query([run.pk]).where(items.c.id == visit.query["case"])).first()
    if row is None:
        raise NotFound("result in that run for the case", visit.query["case"])
    trace_id = row.trace_id or ""
    given = scores_query(visit.project).where(scores.c.trace_id == trace_id, scores.c.name != SCORE_NAME)
    return visit.page(
        "case_result.html",
        dataset=dataset,
        run=run,
        shown=Result(row),
        source=task_of(visit, get_item(visit.connection, visit.project, row.item_id)).source_session_id,
        replay=find_traces(visit.connection, visit.project, [trace_id]).get(trace_id),
        scores=visit.connection.execute(given.order_by(scores.c.pk).limit(_PER_PAGE)).all(),
    )


def compare(visit: Visit) -> Response:
    dataset, before = _run(visit, "before")
    _, after = _run(visit, "after")
    old, new = (_verdicts(visit, run) for run in (before, after))
    changes = {item: _change(item, old, new) for item in sorted(old.keys() | new.keys())}
    ranked = sorted(changes, key=lambda item: (_CHANGES.index(changes[item]), new.get(item) == "PASS"))
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, len(ranked))
    shown = results_query([before.pk, after.pk]).where(run_items.c.item.in_(pager.of(ranked)))
    results = {(row.item, row.run): Result(row) for row in visit.connection.execute(shown)}
    recent = runs_query(visit.project, dataset).order_by(runs.c.pk.desc()).limit(_PER_PAGE)
    return visit.page(
        "compare.html",
        dataset=dataset,
        before=before,
        after=after,
        choices=[run.name for run in visit.connection.execute(recent)],
        totals=Counter(changes.values()),
        rows=[
            (changes[item], results.get((item, before.pk)), results.get((item, after.pk)))
            for item in pager.of(ranked)
        ],
        pager=pager,
    )


def _verdicts(visit: Visit, run: Row[Any]) -> dict[int, str | None]:
    query = select(run_items.c.item, run_items.c.status).where(run_items.c.run == run.pk)
    return {row.item: row.status for row in visit.connection.execute(query)}


def _change(item: int, old: dict[int, str | None], new: dict[int, str | None]) -> str:
    if item not in old or item not in new:
        return "New in this run" if item in new else "Not in this run"
    return "Unchanged" if old[item] == new[item] else _BECAME[new[item]]


PAGES: Pages = {
    "/run": {"GET": show},
    "/run/report": {"GET": report},
    "/result": {"GET": result},
    "/compare": {"GET": compare},
}
