from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from tests.support.otlp_requests import JSON, ids, ok, send, span, trace_id


@pytest.fixture
def tasks(api):
    """Reads the tasks of the new set `shop/refunds`."""
    set_id = ok(api.post("/v2/datasets", json={"name": "shop/refunds", "metadata": {"effects": "same"}}))[
        "id"
    ]
    return lambda **query: ok(api.get(f"/task-sets/{set_id}/tasks", params=query))


def add(api, item_id, **fields):
    return ok(api.post("/dataset-items", json={"datasetName": "shop/refunds", "id": item_id, **fields}))


def test_a_set_is_one_thing_under_all_its_names(api, tasks):
    again = ok(api.post("/v2/datasets", json={"name": "shop/refunds", "description": "d", "metadata": None}))
    assert ok(api.get("/v2/datasets/shop%2Frefunds")) == again
    assert ok(api.get("/task-sets?name=shop/refunds"))["taskSets"] == [
        {"datasetId": again["id"], "name": "shop/refunds"}
    ]
    assert ok(api.get("/task-sets?name=shop"))["taskSets"] == []
    assert api.get("/task-sets/unknown/tasks").status_code == 404
    add(
        api,
        "a",
        input="Refund A1",
        expectedOutput="Done",
        metadata={"name": "refund", "expectTools": ["refund"]},
    )
    task = {"id": "a", "name": "refund", "prompt": "Refund A1", "expectedOutput": "Done"}
    assert tasks() == {
        "name": "shop/refunds",
        "metadata": {"effects": "same"},
        "tasks": [task | {"metadata": {"name": "refund", "expectTools": ["refund"]}, "version": ANY}],
        "totalTasks": 1,
        "version": ANY,
    }


def test_tasks_page_from_zero_and_keep_their_place_when_replaced(api, tasks):
    for name in "edcba":
        add(api, name, input="old")
    add(api, "d", expectedOutput="new")
    pages = [tasks(page=page, limit=2) for page in range(4)]
    assert [[task["id"] for task in page["tasks"]] for page in pages] == [["e", "d"], ["c", "b"], ["a"], []]
    assert (pages[0]["tasks"][1]["prompt"], pages[0]["tasks"][1]["expectedOutput"]) == (None, "new")
    assert ids(api, "/dataset-items", datasetName="shop/refunds") == list("edcba")


def test_archived_and_deleted_items_are_no_tasks(api, tasks):
    add(api, "a/1", input="kept")
    add(api, "b/2")
    assert add(api, "a/1", status="ARCHIVED")["input"] == "kept"
    ok(api.delete("/dataset-items/b%2F2"))
    assert (tasks()["tasks"], tasks()["totalTasks"]) == ([], 0)
    assert api.get("/dataset-items/b%2F2").status_code == 404


def test_an_item_cannot_be_taken_from_another_set(api, tasks):
    add(api, "a")
    ok(api.post("/v2/datasets", json={"name": "other"}))
    assert api.post("/dataset-items", json={"datasetName": "other", "id": "a"}).status_code == 409
    assert api.post("/dataset-items", json={"datasetName": "unknown"}).status_code == 404
    ok(api.delete("/v2/datasets/shop%2Frefunds"))
    assert ids(api, "/dataset-items") == []


def test_an_item_that_names_a_trace_gets_its_session(api, tasks):
    add(api, None, sourceTraceId=trace_id(1))
    send(api, span(1, 1, session="s"))
    assert tasks()["tasks"][0]["metadata"] == {"sourceTraceId": trace_id(1), "sourceSessionId": "s"}


def test_odd_values_and_a_tool_named_like_a_secret_are_kept(api, tasks):
    body = b'{"datasetName": "shop/refunds", "input": ["a\\u0000b", NaN, {"$decimal": "2.50"}, 0, false, ""]}'
    saved = ok(api.post("/dataset-items", content=body, headers=JSON))
    assert saved["input"] == ["a\x00b", {"$float": "nan"}, {"$decimal": "2.50"}, 0, False, ""]
    settings = {
        "tools": {"reset_password": {"error_when": "^Error: no such user", "renamedArgs": {"api_key": "key"}}}
    }
    assert ok(api.post("/v2/datasets", json={"name": "s", "metadata": settings}))["metadata"] == settings


def test_workers_that_file_a_new_run_at_once_make_one_run(api, tasks):
    names = [add(api, f"case-{number}")["id"] for number in range(8)]

    def file(name, status="PASS"):
        result = {
            "runName": "ci/nightly",
            "datasetItemId": name,
            "traceId": "later",
            "metadata": {"status": status},
        }
        return ok(api.post("/dataset-run-items", json=result))["datasetRunId"]

    with ThreadPoolExecutor(8) as pool:
        (run_id,) = set(pool.map(file, names * 2))
    file("case-0", "FAIL")
    assert ids(api, "/datasets/shop%2Frefunds/runs") == [run_id]
    results = ok(api.get("/datasets/shop%2Frefunds/runs/ci%2Fnightly"))["datasetRunItems"]
    verdicts = sorted((each["datasetItemId"], each["metadata"]["status"]) for each in results)
    assert verdicts == list(zip(names, ["FAIL"] + ["PASS"] * 7, strict=True))
    assert len(ids(api, "/dataset-run-items", runName="ci/nightly")) == 8
    ok(api.delete("/datasets/shop%2Frefunds/runs/ci%2Fnightly"))
    assert ids(api, "/dataset-run-items") == []
    assert (
        api.post("/dataset-run-items", json={"runName": "r", "datasetItemId": "unknown"}).status_code == 404
    )


def test_metadata_whose_keys_are_no_text_can_be_replaced(api):
    for metadata in ({"$dict": [[1, 2]]}, {"owner": "ana"}):
        saved = ok(api.post("/v2/datasets", json={"name": "shop/refunds", "metadata": metadata}))
        assert saved["metadata"] == add(api, "a", metadata=metadata)["metadata"] == metadata


def test_a_score_may_come_before_its_target_and_replaces_its_id(api):
    score = {"id": "one", "name": "verdict", "traceId": trace_id(1)}
    assert ok(api.post("/scores", json=score | {"value": 0.5})) == {"id": "one"}
    assert api.post("/scores", json=[score | {"value": "FAIL"}, score | {"value": "PASS"}]).status_code == 202
    send(api, span(1, 1))
    (stored,) = ok(api.get(f"/traces/{trace_id(1)}"))["scores"]
    assert (stored["dataType"], stored["stringValue"]) == ("CATEGORICAL", "PASS")
    (typed,) = ok(api.get("/v3/scores", params={"traceId": trace_id(1)}))["data"]
    assert (typed["value"], typed["subject"]) == ("PASS", {"kind": "trace", "id": trace_id(1)})
    assert ids(api, "/v2/scores", name="other") == []
    assert api.delete("/scores/one").status_code == 204
    assert api.get("/v2/scores/one").status_code == 404


def test_a_bad_score_does_not_cost_its_batch(api):
    good = {"name": "n", "value": 1, "sessionId": "s"}
    faults = [
        {"sessionId": None},
        {"value": "high", "dataType": "NUMERIC"},
        {"value": 2, "dataType": "BOOLEAN"},
    ]
    bad = [good | fault for fault in (*faults, {"timestamp": "soon"}, {"value": {"$float": "nan"}})]
    reply = api.post("/scores", json=[good, *bad, 7])
    assert (reply.status_code, reply.json()["accepted"], reply.json()["rejected"]) == (207, 1, 6)
    events = [
        {"id": "a", "type": "score-create", "body": good},
        {"id": "b", "type": "score-create", "body": bad[0]},
        {"id": "c", "type": "trace-create", "body": {}},
    ]
    reply = api.post("/ingestion", json={"batch": events})
    assert (reply.status_code, reply.json()["successes"]) == (207, [{"id": "a", "status": 201}])
    assert [error["id"] for error in reply.json()["errors"]] == ["b", "c"]
    assert len(ids(api, "/scores", sessionId="s")) == 2
