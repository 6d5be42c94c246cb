"""Runs of a scenario set, and their results."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, func, select

from relive.data import times
from relive.server.api.lists import Paged, list_rows, listed, where_given
from relive.server.api.replies import runs as replies
from relive.server.api.replies.common import Listed, Message
from relive.server.api.routing import Call, Operation
from relive.server.api.views import filled
from relive.server.store import runs, schema
from relive.server.store.paging import count_rows, fetch_page
from relive.server.store.results import planned_cases, progress_of
from relive.server.store.run_plans import RunStart
from relive.server.store.scenario_sets import get_set
from relive.server.store.sessions import find_traces
from relive.server.store.summaries import DEFAULT_ENVIRONMENT


class RunItemQuery(Paged):
    dataset_id: str | None = None
    run_name: str | None = None


class ExperimentQuery(Paged):
    id: str | None = None
    name: str | None = None
    dataset_id: str | None = None


class ExperimentItemQuery(Paged):
    experiment_id: str | None = None
    experiment_name: str | None = None
    experiment_item_id: str | None = None
    dataset_id: str | None = None


def _run_with_status(connection: Connection, run: Row[Any]) -> dict[str, Any]:
    (progress,) = progress_of(connection, [run])
    return filled(
        replies.RunWithStatus,
        run,
        status=progress.status,
        planned=progress.planned,
        passed=progress.tally["PASS"],
        failed=progress.tally["FAIL"],
        drifted=progress.tally["DRIFT"],
        not_run=progress.not_run,
        filter=progress.plan.filter,
        shards=progress.plan.shards,
        started_shards=progress.plan.started_shards,
        git_commit=progress.plan.commit,
        earlier_commits=progress.plan.earlier_commits,
        options=progress.plan.options,
    )


def _run_item_view(row: Row[Any]) -> dict[str, Any]:
    return filled(
        replies.RunItem,
        row,
        dataset_run_id=row.run_id,
        dataset_run_name=row.run_name,
        dataset_item_id=row.item_id,
    )


def start_run(call: Call) -> Any:
    """Say which cases a run is to have, before its results. It is INCOMPLETE until each has one."""
    start = call.body(RunStart)
    return call.write(
        lambda connection, project: _run_with_status(connection, runs.save_start(connection, project, start))
    )


def save_run_item(call: Call) -> Any:
    """File an item's result in a run. The trace need not have arrived."""
    return _run_item_view(call.write(runs.save_run_item, call.body(runs.NewRunItem)))


def list_run_items(call: Call) -> Any:
    """List results, oldest first."""
    asked = call.query(RunItemQuery)
    wanted = {schema.sets.c.id: asked.dataset_id, schema.runs.c.name: asked.run_name}
    query = runs.run_items_query(call.project)
    order = [schema.run_items.c.pk]
    return list_rows(call, where_given(query, wanted), order, asked, _run_item_view, newest_first=False)


def list_runs(call: Call) -> Any:
    """List a scenario set's runs, newest first."""
    query = runs.runs_query(call.project, get_set(call.connection, call.project, call.path("name")))
    return list_rows(
        call, query, [schema.runs.c.pk], call.query(Paged), partial(_run_with_status, call.connection)
    )


def get_run(call: Call) -> Any:
    """A run with its status and all its results."""
    run = runs.get_run(call.connection, call.project, call.path("name"), call.path("run"))
    results = call.connection.execute(runs.run_items_query(call.project, run).order_by(schema.run_items.c.pk))
    done = planned_cases(call.connection, run)
    return _run_with_status(call.connection, run) | {
        "notRunItemIds": sorted(item_id for item_id, is_done in done.items() if not is_done),
        "datasetRunItems": [_run_item_view(row) | {"outdated": not done.get(row.item_id)} for row in results],
    }


def delete_run(call: Call) -> Any:
    """Remove a run and its results. Its replay traces stay."""
    call.delete(schema.runs, runs.get_run, call.path("name"), call.path("run"))
    return {"message": "Dataset run deleted"}


def list_experiments(call: Call) -> Any:
    """List runs as Langfuse 5 reads them, newest first."""
    asked, results = call.query(ExperimentQuery), schema.run_items.c
    wanted = {
        schema.runs.c.id: asked.id,
        schema.runs.c.name: asked.name,
        schema.sets.c.id: asked.dataset_id,
    }
    size = select(func.count()).where(results.run == schema.runs.c.pk).scalar_subquery()
    query = where_given(runs.runs_query(call.project), wanted).add_columns(size.label("item_count"))

    def view(row: Row[Any]) -> dict[str, Any]:
        return filled(replies.Experiment, row, start_time=row.created_at, end_time=row.updated_at)

    return list_rows(call, query, [schema.runs.c.pk], asked, view)


def list_experiment_items(call: Call) -> Any:
    """List results as Langfuse 5 reads them, oldest first. Their outputs are in their traces."""
    asked, item = call.query(ExperimentItemQuery), schema.items.c
    wanted = {
        schema.runs.c.id: asked.experiment_id,
        schema.runs.c.name: asked.experiment_name,
        item.id: asked.experiment_item_id,
        schema.sets.c.id: asked.dataset_id,
    }
    query = where_given(runs.run_items_query(call.project), wanted).add_columns(
        item.input, item.expected_output
    )
    page = fetch_page(call.connection, query, [schema.run_items.c.pk], asked.request(), newest_first=False)
    traces = find_traces(call.connection, call.project, [row.trace_id for row in page.rows])
    data = [_experiment_item_view(row, traces.get(row.trace_id)) for row in page.rows]
    return listed(data, page, asked, count_rows(call.connection, query))


def _experiment_item_view(row: Row[Any], trace: Row[Any] | None) -> dict[str, Any]:
    return {
        "id": row.observation_id or row.id,
        "traceId": row.trace_id or "",
        "startTime": times.from_nanos(trace.timestamp if trace else row.created_at),
        "level": "ERROR" if trace and trace.errors else "DEFAULT",
        "environment": trace.environment if trace else DEFAULT_ENVIRONMENT,
        "experimentId": row.run_id,
        "experimentName": row.run_name,
        "experimentItemId": row.item_id,
        "experimentDatasetId": row.set_id,
        "input": row.input,
        "expectedOutput": row.expected_output,
        "metadata": row.metadata,
    }


ROUTES = [
    Operation("GET", "/experiments", list_experiments, Listed[replies.Experiment], ExperimentQuery),
    Operation(
        "GET", "/experiment-items", list_experiment_items, Listed[replies.ExperimentItem], ExperimentItemQuery
    ),
    Operation("POST", "/run-starts", start_run, replies.RunWithStatus, body=RunStart),
    Operation("POST", "/dataset-run-items", save_run_item, replies.RunItem, body=runs.NewRunItem),
    Operation("GET", "/dataset-run-items", list_run_items, Listed[replies.RunItem], RunItemQuery),
    Operation("GET", "/datasets/{name}/runs", list_runs, Listed[replies.RunWithStatus], Paged),
    Operation("GET", "/datasets/{name}/runs/{run:path}", get_run, replies.RunWithItems),
    Operation("DELETE", "/datasets/{name}/runs/{run:path}", delete_run, Message),
]
