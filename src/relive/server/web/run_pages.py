"""A run, and one case's result in it."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from sqlalchemy import Row
from starlette.responses import Response

from relive.data.causes import shared_causes
from relive.data.findings import ReplayCheck
from relive.data.report import ReplayReport
from relive.reports import html
from relive.run.result_upload import SCORE_NAME
from relive.server.errors import Refusal, existing
from relive.server.store.labels import Target, find_label
from relive.server.store.paging import count_rows
from relive.server.store.results import (
    Result,
    RunProgress,
    by_name,
    case_name,
    filed_query,
    labels_of,
    planned_query,
    progress_of,
    read_check,
    results_of,
)
from relive.server.store.runs import get_run, latest_whole_run
from relive.server.store.schema import items, planned_items, run_items, scores
from relive.server.store.scores import LABEL, scores_query
from relive.server.store.sessions import find_session, find_traces
from relive.server.web.pager import Pager
from relive.server.web.visit import Visit, download

_PER_PAGE = 100
_LABELS = {True: "Good", False: "Bad", None: "No label"}
_CHOICES: dict[str, Callable[[Result], bool]] = {
    "FAIL": lambda each: each.status == "FAIL",
    "DRIFT": lambda each: each.status == "DRIFT",
    "PASS": lambda each: each.status == "PASS",
    "Flaky": lambda each: each.check is not None and each.check.is_flaky,
    "Not run": lambda each: not each.is_done,
}


def run_of(visit: Visit, field: str) -> Row[Any]:
    return get_run(visit.connection, visit.project, visit.query["set"], visit.query[field])


def show(visit: Visit) -> Response:
    run = run_of(visit, "name")
    (progress,) = progress_of(visit.connection, [run])
    results = by_name(results_of(visit.connection, run))
    whole = _as_report(run, progress, results)
    found = [each for each in results.values() if _is_wanted(each, visit.query["cause"], visit.query["q"])]
    labels = labels_of(visit.connection, visit.project, run)
    words = {case: _LABELS[is_good] for case, is_good in labels.items()}
    labelled = Counter(words.get(each.item_id) for each in found)
    found = [each for each in found if visit.query["label"] in ("", words.get(each.item_id))]
    chosen = list(filter(_CHOICES.get(visit.query["status"], lambda each: True), found))
    chosen.sort(key=lambda each: _gravity(each.status, _CHOICES["Flaky"](each)))
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, len(chosen))
    return visit.page(
        "run.html",
        run=run,
        progress=progress,
        report=whole,
        previous=latest_whole_run(visit.connection, visit.project, run.dataset, before=run),
        choices={label: sum(map(fits, found)) for label, fits in _CHOICES.items()},
        labels=labels,
        labelled={word: labelled[word] for word in _LABELS.values()},
        outdated=count_rows(visit.connection, filed_query().where(run_items.c.run == run.pk))
        - progress.tally.total(),
        results=pager.of(chosen),
        causes=shared_causes(whole.results),
        pager=pager,
    )


def _as_report(run: Row[Any], progress: RunProgress, results: dict[str, Result]) -> ReplayReport:
    """The one that `relive run` would have made."""
    return ReplayReport(
        {name: each.check for name, each in results.items() if each.check is not None},
        run_name=run.name,
        suite=run.set_name,
        git_commit=progress.plan.commit,
        model="",
        unfinished=progress.not_run,
        not_run=[name for name, each in results.items() if not each.is_done],
        filter=progress.plan.filter,
        options=progress.plan.options,
        gate=progress.gate,
    )


def _is_wanted(result: Result, cause: str, search: str) -> bool:
    findings = [] if result.check is None else result.check.findings
    if cause and not any(cause in (finding.cause, finding.general_cause) for finding in findings):
        return False
    if not (words := search.casefold().split()):
        return True
    text = " ".join([result.name, *(f"{finding} {finding.cause or ''}" for finding in findings)]).casefold()
    return all(word in text for word in words)


def _gravity(status: str | None, is_flaky: bool) -> tuple[int, bool]:
    return ("FAIL", "DRIFT", None, "PASS").index(status), not is_flaky


def report(visit: Visit) -> Response:
    run = run_of(visit, "name")
    (progress,) = progress_of(visit.connection, [run])
    if progress.tally[None]:
        raise Refusal("some results of this run have no verdict, and a report without them would mislead")
    whole = _as_report(run, progress, by_name(results_of(visit.connection, run, whole=True)))
    return download(html.render(whole).encode(), run.name, ".html")


def filed_result(visit: Visit) -> tuple[Row[Any], Row[Any]]:
    """The run, and the case's result in it."""
    run = run_of(visit, "run")
    query = filed_query().where(run_items.c.run == run.pk, items.c.id == visit.query["case"])
    row = visit.connection.execute(query).first()
    return run, existing(row, "result in that run for the case", visit.query["case"])


def result(visit: Visit) -> Response:
    connection, project = visit.connection, visit.project
    run, row = filed_result(visit)
    name, trace_id = case_name(row.item_id, row.item_metadata), row.trace_id or ""
    check = read_check(name, row.status, row.metadata)
    given = scores_query(project).where(scores.c.trace_id == trace_id, scores.c.name.not_in(_shown(check)))
    return visit.page(
        "case_result.html",
        run=run,
        progress=progress_of(connection, [run])[0],
        row=row,
        name=name,
        check=check,
        about=row.metadata if isinstance(row.metadata, dict) else {},
        source=find_session(connection, project, row.source),
        next_case=_next_without_label(visit, run, row.item_id),
        replay=find_traces(connection, project, [trace_id]).get(trace_id),
        scores=connection.execute(given.order_by(scores.c.pk).limit(_PER_PAGE)).all(),
        label=find_label(connection, project, Target(trace_id)) if trace_id else None,
    )


def _next_without_label(visit: Visit, run: Row[Any], case: str) -> str | None:
    """In the order of the run's page, and after its last case from the start."""
    labels = labels_of(visit.connection, visit.project, run)
    columns = items.c.id, run_items.c.status, run_items.c.flaky
    query = planned_query([run.pk], *columns).join(items, items.c.pk == planned_items.c.item)
    rows = visit.connection.execute(query.order_by(items.c.pk))
    order = [row.id for row in sorted(rows, key=lambda row: _gravity(row.status, bool(row.flaky)))]
    place = order.index(case) if case in order else len(order)
    others = (*order[place + 1 :], *order[:place])
    return next((each for each in others if each in labels and labels[each] is None), None)


def _shown(check: ReplayCheck | None) -> list[str]:
    """The names of the scores that have a place of their own on a result's page."""
    own = [] if check is None else [*check.scores, *(each.score_name for each in check.judgements)]
    return [SCORE_NAME, LABEL, *own[:_PER_PAGE]]
