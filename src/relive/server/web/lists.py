"""The tables of sessions and traces."""

import time
from collections import Counter
from datetime import date
from typing import get_args

from starlette.responses import Response

from relive.server.errors import Refusal
from relive.server.store import schema
from relive.server.store import sessions as store
from relive.server.store.codec import check_id, to_nanos
from relive.server.store.labels import listed_sides
from relive.server.store.paging import Page, PageRequest
from relive.server.store.scenario_sets import recent_set_names
from relive.server.web import uncovered
from relive.server.web.addresses import Fields
from relive.server.web.matches import Hit, session_hits, trace_hits
from relive.server.web.visit import Visit

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24}
# Only names that hold an id come to more.
_MOST_TOOLS = 2000


def sessions(visit: Visit) -> Response:
    wanted = _wanted(visit.query)
    if set_name := visit.query["uncovered"]:
        check_id("the set's name", set_name)
        window = PageRequest(uncovered.WINDOW, cursor=visit.query["cursor"] or None)
        page = store.list_page(visit.connection, visit.project, "sessions", wanted, window)
        comparison = uncovered.compare(visit.connection, visit.project, set_name, page.rows)
        return _table(visit, "sessions", wanted, page, {}, comparison)
    page = store.list_page(visit.connection, visit.project, "sessions", wanted, _page(visit.query))
    hits = session_hits(visit.connection, page.rows, wanted.search) if wanted.search else {}
    return _table(visit, "sessions", wanted, page, hits)


def traces(visit: Visit) -> Response:
    wanted = _wanted(visit.query)
    page = store.list_page(visit.connection, visit.project, "traces", wanted, _page(visit.query))
    hits = trace_hits(visit.connection, page.rows, wanted.search) if wanted.search else {}
    return _table(visit, "traces", wanted, page, hits)


def _table(
    visit: Visit,
    kind: store.Kind,
    wanted: store.Filter,
    page: Page,
    hits: dict[int, list[Hit]],
    comparison: uncovered.SetCoverage | None = None,
) -> Response:
    totals = store.totals_of(visit.connection, visit.project, kind)
    # Counting what a filter matches would scan the table, while its first page rarely has to.
    total = None if wanted.needs_scan else store.count(visit.connection, visit.project, kind, wanted)
    tools = Counter(store.totals_of(visit.connection, visit.project, "tools"))
    table, pks = schema.metadata.tables[kind], [row.pk for row in page.rows]
    return visit.page(
        "list.html",
        kind=kind,
        page=page,
        hits=hits,
        comparison=comparison,
        set_names=recent_set_names(visit.connection, visit.project) if kind == "sessions" else [],
        environments=totals,
        total=total,
        is_filtered=wanted != store.Filter() or comparison is not None,
        tools=sorted(name for name, _ in tools.most_common(_MOST_TOOLS)),
        labels=listed_sides(visit.connection, visit.project, table, pks),
        has_traces=bool(totals or store.totals_of(visit.connection, visit.project, "traces")),
    )


def _page(query: Fields) -> PageRequest:
    return PageRequest(cursor=query["cursor"] or None)


def _wanted(query: Fields) -> store.Filter:
    check_id("the search", query["q"])
    since = until = None
    if hours := _HOURS.get(query["time"]):
        since = time.time_ns() - hours * 3600 * 10**9
    elif query["time"] == "dates":
        since, until = _on(query["from"], "00:00:00"), _on(query["to"], "23:59:59.999999999")
    return store.Filter(
        environments=(query["environment"],) if query["environment"] else (),
        since=since,
        until=until,
        search=query["q"].strip() or None,
        tool=query["tool"].strip() or None,
        errors={"yes": True, "no": False}.get(query["errors"]),
        label=next((each for each in get_args(store.Labelled) if each == query["label"]), None),
    )


def _on(day: str, clock: str) -> int | None:
    try:
        return to_nanos(f"{date.fromisoformat(day)}T{clock}") if day else None
    except ValueError:
        raise Refusal(f"{day[:40]!r} is not a date; write it like 2025-01-31") from None
