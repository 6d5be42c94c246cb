"""Scenario sets: their list, and each one's page."""

from starlette.responses import Response

from relive.server.store.datasets import ARCHIVED, datasets_query, get_dataset, items_query
from relive.server.store.paging import count_rows
from relive.server.store.schema import datasets, items
from relive.server.store.tasks import task_name
from relive.server.web.pager import Pager
from relive.server.web.run_history import deciding_run, run_history
from relive.server.web.visit import Visit

_PER_PAGE = 50


def index(visit: Visit) -> Response:
    connection, project = visit.connection, visit.project
    query = datasets_query(project)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, count_rows(connection, query))
    sets = [
        (each, count_rows(connection, items_query(project, each)), deciding_run(visit, each))
        for each in connection.execute(
            query.order_by(datasets.c.name).offset(pager.start).limit(pager.size)
        ).all()
    ]
    return visit.page("sets.html", sets=sets, pager=pager)


def show(visit: Visit) -> Response:
    dataset = get_dataset(visit.connection, visit.project, visit.query["name"])
    size = count_rows(visit.connection, items_query(visit.project, dataset))
    archived = count_rows(visit.connection, items_query(visit.project, dataset, ARCHIVED))
    return visit.page(
        "set.html", dataset=dataset, size=size, archived=archived, history=run_history(visit, dataset)
    )


def archived_cases(visit: Visit) -> Response:
    dataset = get_dataset(visit.connection, visit.project, visit.query["name"])
    query = items_query(visit.project, dataset, ARCHIVED)
    pager = Pager(visit.query.ordinal("page"), _PER_PAGE, count_rows(visit.connection, query))
    page = query.order_by(items.c.updated_at.desc(), items.c.pk).offset(pager.start).limit(pager.size)
    cases = [(task_name(item), item) for item in visit.connection.execute(page)]
    return visit.page("archived.html", dataset=dataset, cases=cases, pager=pager)
