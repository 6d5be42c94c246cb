"""Runs that are stopped, sharded or filtered say so, and keep the results that they have."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

import relive
from relive.data.errors import SuiteError
from relive.reports import html
from tests.remote.shop import agent, greedy, refunds, session
from tests.support.pages import Document, Visitor
from tests.support.relay import DROP, HANG
from tests.support.server import ON_SQLITE

HERE = "tests.remote.test_stopped_runs"
FILES = ["--json", "r.json", "--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"]


def run(cli, who, *more, exits=0):
    return cli(
        "run", "refunds", "--agent", who, "--run-name", "r", "--timeout", 0, *FILES, *more, exits=exits
    )


def state(project, *keys):
    found = project.api.get("/datasets/refunds/runs/r").json()
    return [found[key] for key in keys]


def in_every_report(text, result, files=FILES[1::2]):
    return all(text in each for each in (result.output, *(Path(name).read_text() for name in files)))


def interrupted(prompt, case):
    if case.name == "case 1":
        signal.raise_signal(signal.SIGINT)
    return agent(prompt)


def terminated(prompt, case):
    if case.name == "case 1":
        signal.raise_signal(signal.SIGTERM)
    return agent(prompt)


@ON_SQLITE
@pytest.mark.parametrize("who", ["interrupted", "terminated"])
def test_a_signal_leaves_an_incomplete_run_where_a_green_one_was(project, cli, who):
    refunds(project, 3)
    run(cli, f"{HERE}:agent")
    assert in_every_report("INCOMPLETE", run(cli, f"{HERE}:{who}", exits=130))
    assert state(project, "status", "passed", "notRunItemIds") == ["INCOMPLETE", 1, ["t1", "t2"]]


def test_a_shard_is_incomplete_until_the_others_have_filed(project, cli):
    refunds(project, 3)
    assert in_every_report("INCOMPLETE", run(cli, f"{HERE}:agent", "--shard", "1/2"))
    assert state(project, "status", "notRunItemIds", "filter") == ["INCOMPLETE", ["t1"], None]
    run(cli, f"{HERE}:agent", "--shard", "2/2")
    assert state(project, "status", "startedShards") == ["PASS", [1, 2]]


@pytest.mark.parametrize("change", ["prompt", "option", "agent"])
def test_shards_join_only_with_the_same_code_and_options(project, cli, change):
    refunds(project, 3)
    subprocess.run(["git", "init"], check=True, capture_output=True)
    Path("prompt.txt").write_text("Be kind.")
    for number in "12":
        run(cli, f"{HERE}:agent", "--shard", f"{number}/2", "--json", f"{number}.json")
    assert state(project, "status") == ["PASS"] and cli("merge", "1.json", "2.json")
    Path("prompt.txt").write_text("Be firm." if change == "prompt" else "Be kind.")
    more = {"option": ["--repeat", 2], "agent": ["--agent", "tests.remote.shop:agent"]}.get(change, [])
    run(cli, f"{HERE}:agent", "--shard", "1/2", "--json", "1.json", *more)
    assert state(project, "status", "notRunItemIds") == ["INCOMPLETE", ["t1"]]
    assert in_every_report("INCOMPLETE", cli("merge", "1.json", "2.json", *FILES, exits=2))
    with Visitor(project) as visitor:
        assert "the same code and options" in visitor.read("/run", set="refunds", name="r").text


@ON_SQLITE
@pytest.mark.parametrize("change", ["rule", "prompt"])
def test_outside_git_shards_join_only_with_the_same_rules_and_files(project, cli, change):
    refunds(project, 3)
    Path("prompt.txt").write_text("Be kind.")
    for number in "12":
        run(cli, f"{HERE}:noting", "--shard", f"{number}/2", "--json", f"{number}.json")
    assert state(project, "status") == ["PASS"] and cli("merge", "1.json", "2.json")
    if change == "rule":
        project.api.post("/v2/datasets", json={"name": "refunds", "metadata": {"neverSays": ["sorry"]}})
    else:
        Path("prompt.txt").write_text("Be firm.")
    run(cli, f"{HERE}:noting", "--shard", "1/2", "--json", "1.json")
    assert state(project, "status", "notRunItemIds") == ["INCOMPLETE", ["t1"]]
    why = "different rules" if change == "rule" else "different code"
    assert why in cli("merge", "1.json", "2.json", exits=2).output


def noting(prompt, case):
    Path("last.txt").write_text(case.name)
    return agent(prompt)


def test_a_filtered_run_leaves_the_red_run_of_its_name(project, cli):
    refunds(project, 2)
    run(cli, f"{HERE}:greedy", exits=1)
    assert in_every_report("r (filtered 1)", run(cli, f"{HERE}:agent", "-k", "case 1"), FILES[1:6:2])
    assert state(project, "status", "failed", "filter") == ["FAIL", 2, None]
    assert project.api.get("/datasets/refunds/runs/r (filtered 1)").json()["status"] == "PASS"
    with Visitor(project) as visitor:
        assert "FAIL r " in visitor.read("/sets").text


@ON_SQLITE
def test_a_filter_and_the_options_are_named_everywhere(project, cli):
    refunds(project, 2)
    result = run(cli, f"{HERE}:agent", "-k", "case 1", "--scorer", f"{HERE}:length", "--repeat", 2)
    assert in_every_report("-k case 1", result) and in_every_report(f"{HERE}:length", result)
    options = {"model": "live", "agent": f"{HERE}:agent", "scorers": f"{HERE}:length", "repeat": "2"}
    assert state(project, "filter", "options") == ["-k case 1", options]


def length(output):
    return len(output)


@ON_SQLITE
def test_a_bad_contract_stops_the_run_and_loses_no_result(project, cli):
    refunds(project, 1)
    # The server would refuse this case if it had the session already.
    metadata = {"name": "bad", "sourceSessionId": "late", "startAt": 9}
    item = {"datasetName": "refunds", "id": "bad", "metadata": metadata}
    project.api.post("/dataset-items", json=item).raise_for_status()
    session("late", upload=True)
    assert in_every_report("INCOMPLETE", run(cli, f"{HERE}:agent", exits=2))
    assert state(project, "status", "passed") == ["INCOMPLETE", 1]
    with pytest.raises(SuiteError) as raised:
        relive.suite("refunds").run(greedy)
    assert (raised.value.report.failed, raised.value.report.not_run) == (1, ["bad"])


@ON_SQLITE
def test_failures_are_reported_when_the_server_dies_in_mid_run(project, relay, cli):
    refunds(project, 1)
    metadata = {"name": "later", "sourceSessionId": "last"}
    project.api.post("/dataset-items", json={"datasetName": "refunds", "id": "later", "metadata": metadata})
    relay.fault = lambda method, path: DROP if relay.count("/sessions/last") else None
    assert in_every_report("4000", run(cli, f"{HERE}:greedy", exits=2))
    assert json.loads(Path("r.json").read_text())["not_run"] == ["later"]


@ON_SQLITE
def test_reports_do_not_wait_for_a_server_that_hangs_and_ctrl_c_ends_the_wait(
    project, relay, cli, monkeypatch
):
    refunds(project, 2)
    monkeypatch.setattr("relive.run.reporting._PATIENCE_SECONDS", 0)
    relay.fault = lambda method, path: None if method == "GET" else HANG
    over = threading.Event()

    def press_ctrl_c_once_the_files_are_there():
        while not over.wait(0.1):
            if Path("r.html").exists():
                return over.wait(0.3) or os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_ctrl_c_once_the_files_are_there).start()
    try:
        result = run(cli, f"{HERE}:greedy", exits=130)
    finally:
        over.set()
    assert in_every_report("4000", result) and "case 1: filing was interrupted" in result.output


_TOSSES = []


def moody(prompt):
    return agent(prompt) if _TOSSES.pop() else "No."


@ON_SQLITE
@pytest.mark.parametrize("name", ["prompt.txt", "untracked.txt"])
def test_only_the_same_code_makes_a_case_flaky(project, name):
    def is_flaky_after(toss):
        _TOSSES[:] = [toss]
        relive.suite("refunds").run(moody)
        with Visitor(project) as visitor:
            return "case 0 Flaky" in visitor.read("/set", name="refunds").text

    refunds(project, 1)
    Path("prompt.txt").write_text("Be kind.")
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit -m first"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    assert not is_flaky_after(True)
    Path(name).write_text("Be firm.")
    assert not is_flaky_after(False)
    assert is_flaky_after(True)


def test_a_case_that_passes_by_its_threshold_keeps_the_repeat_that_failed():
    _TOSSES[:] = [True, False, True]
    case = relive.ReplayCase.from_recording(session("s"), expect_tools=["refund"], pass_threshold=0.6)
    report = relive.ReplaySuite([case]).run(moody, repeat=3)
    assert report.status == "PASS" and report.results["s"].failed_attempt.output == "No."
    assert "The first repeat that did not pass Findings FAIL" in Document(html.render(report)).text
