"""Labelling a result or a session, and the pages that hold judges to those labels."""

import math
from typing import NamedTuple

from sqlalchemy import func, select
from starlette.responses import Response

from relive.server.errors import Refusal
from relive.server.store import labels
from relive.server.store.labels import Opinion, Target
from relive.server.store.results import case_name, filed_query
from relive.server.store.schema import run_items, runs, scores, sets
from relive.server.store.scores import GOOD_FROM, LABEL
from relive.server.store.sessions import find_session, find_traces, get_session
from relive.server.web.addresses import url
from relive.server.web.pager import Pager
from relive.server.web.run_pages import filed_result
from relive.server.web.visit import Visit, redirect

_PER_PAGE = 50


class LabelPlace(NamedTuple):
    """Where a label was given. `address` is None if that is gone."""

    title: str
    address: str | None = None


def label_session(visit: Visit) -> Response:
    session = get_session(visit.connection, visit.project, visit.query["id"])
    if visit.query["read"] not in ("", str(session.updated_at)):
        raise Refusal("this session was written to since the page was opened; read it again, then label it")
    target = labels.session_target(visit.connection, visit.project, session.id)
    return _save(visit, target, url("/session", id=session.id))


def label_result(visit: Visit) -> Response:
    _, result = filed_result(visit)
    if not result.trace_id or result.trace_id != visit.form["trace"]:
        raise Refusal("this case was run again since the page was opened; read the new result, then label it")
    target = Target(result.trace_id)
    if replay := find_traces(visit.connection, visit.project, [result.trace_id]).get(result.trace_id):
        whole = labels.session_target(visit.connection, visit.project, replay.session_id)
        target = whole if whole.trace_id == replay.id else target
    return _save(visit, target, url("/result", **visit.query))


def _save(visit: Visit, target: Target, back: str) -> Response:
    project, form = visit.project, visit.form
    given = form["label"], form["note"].replace("\r\n", "\n").strip(), form["seen"]
    try:
        visit.for_writing().write(lambda connection: labels.save_label(connection, project, target, *given))
    except labels.LabelChanged as conflict:
        return visit.page("label_conflict.html", status=409, label=conflict.label, form=form, back=back)
    return redirect(f"{back}#label")


def judges(visit: Visit) -> Response:
    own = scores.c.project == visit.project.pk
    query = select(scores.c.name, func.count()).where(own).group_by(scores.c.name)
    totals = dict(visit.connection.execute(query).tuples().all())
    totals.pop(LABEL, None)
    labelled = len(labels.all_labels(visit.connection, visit.project))
    opinions = labels.opinions(visit.connection, visit.project, GOOD_FROM)
    names = sorted(totals, key=lambda name: (-len(opinions.get(name, ())), name))
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, len(names))
    rows = [(name, totals[name], opinions.get(name, [])) for name in pager.of(names)]
    return visit.page("judges.html", rows=rows, labelled=labelled, pager=pager)


def judge(visit: Visit) -> Response:
    name, threshold = visit.query["name"], _threshold(visit.query["from"])
    opinions = labels.opinions(visit.connection, visit.project, threshold).get(name, [])
    # A bad conversation that a judge lets through is the costlier mistake.
    wrong = sorted((each for each in opinions if not each.agrees), key=lambda each: each.is_labelled_good)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, len(wrong))
    return visit.page(
        "judge.html",
        name=name,
        threshold=threshold,
        opinions=opinions,
        wrong=[(each, _place(visit, each)) for each in pager.of(wrong)],
        pager=pager,
    )


def _threshold(text: str) -> float:
    try:
        threshold = float(text or GOOD_FROM)
    except ValueError:
        threshold = math.nan
    if not math.isfinite(threshold):
        raise Refusal("the least good score must be a number, such as 0.8; correct it")
    return threshold


def _place(visit: Visit, opinion: Opinion) -> LabelPlace:
    trace_id, session_id = opinion.label.trace_id, opinion.label.session_id
    if not trace_id:
        return LabelPlace(f"Session {session_id}", url("/session", id=session_id))
    query = (
        filed_query()
        .join(runs, runs.c.pk == run_items.c.run)
        .join(sets, sets.c.pk == runs.c.dataset)
        .add_columns(runs.c.name.label("run_name"), sets.c.name.label("set_name"))
        .where(runs.c.project == visit.project.pk, run_items.c.trace_id == trace_id)
    )
    if row := visit.connection.execute(query.limit(1)).first():
        title = f"{case_name(row.item_id, row.item_metadata)} in {row.run_name}"
        return LabelPlace(title, url("/result", set=row.set_name, run=row.run_name, case=row.item_id))
    if find_session(visit.connection, visit.project, session_id):
        return LabelPlace(f"Session {session_id}", url("/session", id=session_id))
    if find_traces(visit.connection, visit.project, [trace_id]):
        return LabelPlace(f"Trace {trace_id}", url("/trace", id=trace_id))
    return LabelPlace("A result that was replaced or removed since")
