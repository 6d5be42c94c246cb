"""Runs of a scenario set, and their results."""

from typing import Any

from sqlalchemy import Connection, Row

from relive.server.api.lists import Paged, list_rows, where_given
from relive.server.api.routing import Call, Operation
from relive.server.api.views import stamps
from relive.server.store import runs, schema
from relive.server.store.datasets import get_dataset


class RunItemQuery(Paged):
    dataset_id: str | None = None
    run_name: str | None = None


def _run_view(row: Row[Any]) -> dict[str, Any]:
    return {
        "id": row.id,
        "name": row.name,
        "description": row.description,
        "metadata": row.metadata,
        "datasetId": row.dataset_id,
        "datasetName": row.dataset_name,
        **stamps(row),
    }


def _run_item_view(row: Row[Any]) -> dict[str, Any]:
    return {
        "id": row.id,
        "datasetRunId": row.run_id,
        "datasetRunName": row.run_name,
        "datasetItemId": row.item_id,
        "traceId": row.trace_id,
        "observationId": row.observation_id,
        "metadata": row.metadata,
        **stamps(row),
    }


def _run(connection: Connection, call: Call) -> Row[Any]:
    dataset = get_dataset(connection, call.project, call.path("name"))
    return runs.get_run(connection, call.project, dataset, call.path("run"))


def save_run_item(call: Call) -> Any:
    """File an item's result in a run. The trace need not have arrived."""
    new = call.body(runs.NewRunItem)
    return _run_item_view(
        call.database.write(lambda connection: runs.save_run_item(connection, call.project, new))
    )


def list_run_items(call: Call) -> Any:
    """List results, oldest first."""
    asked = call.query(RunItemQuery)
    wanted = {schema.datasets.c.id: asked.dataset_id, schema.runs.c.name: asked.run_name}
    query = runs.run_items_query(call.project).join(
        schema.datasets, schema.datasets.c.pk == schema.runs.c.dataset
    )
    with call.database.read() as connection:
        order = [schema.run_items.c.pk]
        return list_rows(
            connection, where_given(query, wanted), order, asked, _run_item_view, newest_first=False
        )


def list_runs(call: Call) -> Any:
    """List a scenario set's runs, newest first."""
    with call.database.read() as connection:
        query = runs.runs_query(call.project, get_dataset(connection, call.project, call.path("name")))
        return list_rows(connection, query, [schema.runs.c.pk], call.query(Paged), _run_view)


def get_run(call: Call) -> Any:
    """A run with all its results."""
    with call.database.read() as connection:
        run = _run(connection, call)
        results = connection.execute(runs.run_items_query(call.project, run).order_by(schema.run_items.c.pk))
        return _run_view(run) | {"datasetRunItems": list(map(_run_item_view, results))}


def delete_run(call: Call) -> Any:
    """Remove a run and its results. Its replay traces stay."""
    call.database.write(lambda connection: runs.delete_run(connection, _run(connection, call)))
    return {"message": "Dataset run deleted"}


ROUTES = [
    Operation("POST", "/dataset-run-items", save_run_item, body=runs.NewRunItem),
    Operation("GET", "/dataset-run-items", list_run_items, RunItemQuery),
    Operation("GET", "/datasets/{name}/runs", list_runs, Paged),
    Operation("GET", "/datasets/{name}/runs/{run:path}", get_run),
    Operation("DELETE", "/datasets/{name}/runs/{run:path}", delete_run),
]
