import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from relive import load_session, suite
from tests.remote.shop import agent, greedy, listed, refunds, run_items
from tests.support.commands import PYTHONPATH, relive
from tests.support.relay import DROP, LOSE_REPLY
from tests.support.server import ON_SQLITE


def test_each_case_gets_an_item_a_score_and_a_hidden_trace(project):
    refunds(project, 2)
    report = suite("refunds").run(greedy)
    assert (report.failed, report.recording_errors) == (2, [])
    items = run_items(project, report.run_name)
    assert sorted(item["datasetItemId"] for item in items) == ["t0", "t1"]
    metadata = items[0]["metadata"]
    assert metadata.keys() == {"status", "failures", "drift", "gitCommit", "model", "check"}
    assert (metadata["status"], metadata["failures"]) == ("FAIL", report.results["case 0"].failures)
    trace = project.api.get(f"/traces/{items[0]['traceId']}").json()
    assert trace["environment"] == "gateway-replay"
    assert load_session(trace["sessionId"]).tool_calls()[1].input == {"order_id": "A1", "amount": 4000}
    assert {score["traceId"] for score in listed(project, "/v2/scores")} == {i["traceId"] for i in items}
    assert [each["id"] for each in listed(project, "/sessions")] == ["s"]


def test_record_false_files_nothing(project, relay):
    refunds(project, 1)
    relay.requests.clear()
    assert suite("refunds").run(agent, record=False).run_name is None
    assert relay.count("GET") == len(relay.requests)


def test_a_run_name_used_again_holds_the_latest_results(project):
    refunds(project, 2)
    for each in (greedy, agent):
        assert suite("refunds").run(each, run_name="pr/7 ✓").recording_errors == []
    assert [item["metadata"]["status"] for item in run_items(project, "pr%2F7 ✓")] == ["PASS", "PASS"]
    assert len(listed(project, "/v2/scores")) == 2
    assert len(listed(project, "/traces", environment="gateway-replay")) == 2


@pytest.mark.parametrize("route", ["PUT", "/dataset-run-items", "/scores"])
def test_a_lost_reply_files_nothing_twice(project, relay, route):
    refunds(project, 2)
    relay.fail(route, LOSE_REPLY)
    assert suite("refunds").run(agent, run_name="r").recording_errors == []
    assert relay.count("/dataset-run-items") == 2
    assert len(run_items(project, "r")) == len(listed(project, "/v2/scores")) == 2
    assert len(listed(project, "/traces", environment="gateway-replay")) == 2


@pytest.mark.parametrize(("fault", "most_requests"), [(DROP, 8), (503, 16)])
def test_an_outage_is_waited_for_a_fixed_number_of_times(project, relay, fault, most_requests):
    refunds(project, 12)
    loaded = suite("refunds")
    relay.requests.clear()
    relay.fault = lambda method, path: None if method == "GET" else fault
    report = loaded.run(agent)
    assert report.ok and report.passed == 12
    assert sorted(error.partition(":")[0] for error in report.recording_errors) == sorted(report.results)
    assert relay.count("PUT") <= most_requests


def test_results_are_filed_at_the_end_if_the_server_is_back(project, relay):
    refunds(project, 3)
    relay.fail("PUT", *[DROP] * 4)
    assert suite("refunds").run(agent, run_name="r").recording_errors == []
    assert len(run_items(project, "r")) == 3


def test_a_refusal_costs_one_case_and_a_refused_trace_not_its_verdict(project, relay):
    refunds(project, 3)
    relay.fail("PUT", 413)
    relay.fail("/dataset-run-items", None, 500)
    report = suite("refunds").run(agent, run_name="r")
    assert report.passed == 3
    first, second = report.recording_errors
    assert first.startswith("case 0: its replay trace was refused") and "case 1: " in second
    assert sorted(item["datasetItemId"] for item in run_items(project, "r")) == ["t0", "t2"]


def test_a_gateway_gets_spans_and_time_to_index_them(project, relay):
    refunds(project, 2)
    relay.hide_own_routes()
    relay.fail("/dataset-run-items", 404, 404, 404)
    report = suite("refunds").run(agent, run_name="r")
    assert (report.passed, report.recording_errors) == (2, [])
    assert relay.count("/otel/v1/traces") == 2
    traces = listed(project, "/traces", environment="gateway-replay")
    assert {trace["id"] for trace in traces} == {item["traceId"] for item in run_items(project, "r")}


@ON_SQLITE
def test_a_server_with_no_place_for_a_plan_gets_only_the_fields_that_it_knows(project, relay):
    refunds(project, 2)
    relay.fail("/run-starts", 404)
    assert suite("refunds").run(agent, run_name="r").recording_errors == []
    assert len(run_items(project, "r")) == 2 and not any(b"startId" in body for body in relay.bodies)


@ON_SQLITE
def test_a_folder_that_hides_a_set_says_that_nothing_was_filed(project, cli):
    refunds(project, 1)
    cli("snapshot", "refunds", "--to", "refunds")
    arguments = ["run", "refunds", "--agent", "tests.remote.shop:agent"]
    assert "refunds is a folder here" in cli(*arguments, "--run-name", "r").output
    assert "not filed" not in cli(*arguments).output


@ON_SQLITE
def test_a_run_on_ray_is_filed_whole(project):
    refunds(project, 3)
    arguments = [
        "--agent",
        "tests.remote.shop:agent",
        "--run-name",
        "r",
        "--executor",
        "ray",
        "--workers",
        "1",
    ]
    done = relive("run", "refunds", *arguments, env={"RAY_ADDRESS": "local"})
    assert done.returncode == 0, done.stderr
    assert project.api.get("/datasets/refunds/runs/r").json()["status"] == "PASS"
    assert len(listed(project, "/traces", environment="gateway-replay")) == 3


def test_shards_of_relive_run_file_one_run(project):
    refunds(project, 3)
    for share, *more in (["1/2"], ["2/2", "--workers", "1"]):
        arguments = ["--agent", "tests.remote.shop:greedy", "--run-name", "r", "--json", "out.json"]
        done = relive("run", "refunds", *arguments, "--shard", share, *more)
        assert done.returncode == 1, done.stderr
    assert json.loads(Path("out.json").read_text())["failed"] == 1
    assert [item["metadata"]["status"] for item in run_items(project, "r")] == ["FAIL"] * 3


def pytest_run(*arguments):
    Path("test_nightly.py").write_text(
        "import pytest, relive.pytest\n"
        "from tests.remote.shop import agent\n"
        "@relive.pytest.replay_cases('refunds')\n"
        "def test_case(case):\n"
        "    if case.name == 'case 12':\n"
        "        pytest.skip()\n"
        "    assert case.check(agent(case.prompt)).passed\n"
    )
    plugins = ["-p", "xdist.plugin", "-p", "relive.pytest.plugin"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *arguments, "--relive-run-name", "nightly"],
        env={
            **os.environ,
            "PYTHONPATH": PYTHONPATH,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_four_xdist_workers_create_one_run(project):
    refunds(project, 12)
    pytest_run("-n", "4")
    (run,) = listed(project, "/datasets/refunds/runs")
    assert (run["name"], run["status"], run["filter"]) == ("nightly", "PASS", None)
    assert len(run_items(project, "nightly")) == len(listed(project, "/v2/scores")) == 12


@ON_SQLITE
def test_pytest_labels_a_choice_of_tests_and_a_skipped_one_leaves_the_run_incomplete(project):
    refunds(project, 13)
    output = pytest_run("-n", "1", "-k", "11 or 12")
    assert "INCOMPLETE: no result for 1 of the 2" in output and "filtered by -k 11 or 12" in output
    (run,) = listed(project, "/datasets/refunds/runs")
    assert (run["status"], run["passed"], run["filter"]) == ("INCOMPLETE", 1, "-k 11 or 12")


@ON_SQLITE
def test_choices_of_tests_join_only_under_the_same_rules(project):
    refunds(project, 3)
    pytest_run("-k", "0"), pytest_run("-k", "1")
    project.api.post("/v2/datasets", json={"name": "refunds", "metadata": {"neverSays": ["sorry"]}})
    pytest_run("-k", "2")
    runs = {run["name"]: run["passed"] for run in listed(project, "/datasets/refunds/runs")}
    assert runs == {"nightly": 2, "nightly (filtered 1)": 1}
