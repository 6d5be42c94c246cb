"""Scenario sets: their list, and each one's page."""

from starlette.responses import Response

from relive.server.store.paging import count_rows
from relive.server.store.scenario_sets import ARCHIVED, get_set, items_query, sets_query
from relive.server.store.schema import items, sets
from relive.server.store.tasks import task_name
from relive.server.web.pager import Pager
from relive.server.web.run_history import deciding_run, run_history
from relive.server.web.visit import Visit

_PER_PAGE = 50


def index(visit: Visit) -> Response:
    connection, project = visit.connection, visit.project
    query = sets_query(project)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, count_rows(connection, query))
    rows = [
        (each, count_rows(connection, items_query(project, each)), deciding_run(visit, each))
        for each in connection.execute(
            query.order_by(sets.c.name).offset(pager.start).limit(pager.size)
        ).all()
    ]
    return visit.page("sets.html", sets=rows, pager=pager)


def show(visit: Visit) -> Response:
    scenario_set = get_set(visit.connection, visit.project, visit.query["name"])
    size = count_rows(visit.connection, items_query(visit.project, scenario_set))
    archived = count_rows(visit.connection, items_query(visit.project, scenario_set, ARCHIVED))
    return visit.page(
        "set.html",
        scenario_set=scenario_set,
        size=size,
        archived=archived,
        history=run_history(visit, scenario_set),
    )


def archived_cases(visit: Visit) -> Response:
    scenario_set = get_set(visit.connection, visit.project, visit.query["name"])
    query = items_query(visit.project, scenario_set, ARCHIVED)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, count_rows(visit.connection, query))
    page = query.order_by(items.c.updated_at.desc(), items.c.pk).offset(pager.start).limit(pager.size)
    cases = [(task_name(item), item) for item in visit.connection.execute(page)]
    return visit.page("archived.html", scenario_set=scenario_set, cases=cases, pager=pager)
