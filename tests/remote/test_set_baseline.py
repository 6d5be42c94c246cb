"""A baseline on its way to a scenario set and back, and the runs that are held to it."""

import shutil
from pathlib import Path

import pytest

from tests.remote.shop import listed
from tests.support.noisy_shop import FLAKY, HANDING_OVER, noisy_shop  # noqa: F401
from tests.support.pages import Visitor
from tests.support.server import ON_SQLITE

BASELINE = Path("suite/baseline.json")
LAPSE = {"A0": ["forgets", "good"]}


@pytest.fixture
def push(project, shop, cli):
    shop(FLAKY, {})
    cli("push", "suite", "--name", "set")
    return lambda folder="suite": cli("push", folder, "--name", "set").output


def versions(project):
    return {item["metadata"]["name"]: item["version"] for item in listed(project, "/dataset-items")}


def status(project, name):
    return project.api.get(f"/datasets/set/runs/{name}").json()["status"]


def test_a_set_is_held_to_its_baseline_and_a_snapshot_has_it(project, shop, cli, push):
    done = shop.run(LAPSE, "--run-name", "r", source="set")
    assert (done.exit_code, list(done.report.gate.flaky), done.report.gate.unmeasured) == (0, ["A0"], {})
    with Visitor(project) as visitor:
        page, history = visitor.read("/run", set="set", name="r").text, visitor.read("/set", name="set").text
    assert done.report.gate.sentence() in page and "known flaky (1): A0" in page
    assert done.report.gate.sentence() in history and "1 known flaky" in history
    cli("snapshot", "set", "--to", "copy")
    assert Path("copy/baseline.json").read_text() == BASELINE.read_text()
    assert list(shop.run(LAPSE, source="copy").report.gate.flaky) == ["A0"]


@ON_SQLITE
def test_only_a_changed_entry_is_sent_and_an_older_folder_undoes_nothing(project, shop, cli, push):
    shutil.copytree("suite", "older")
    before = versions(project)
    assert "baseline" not in push()
    shop(FLAKY | {"A1": ["forgets", "good"]}, {})
    assert "5 unchanged; baseline.json sent" in push()
    assert "baseline" not in push("older")
    assert versions(project) == before | {"A1": before["A1"] + 1}
    cli("snapshot", "set", "--to", "older")
    assert Path("older/baseline.json").read_text() == BASELINE.read_text()


@ON_SQLITE
def test_a_folders_own_change_outlasts_a_snapshot(project, shop, cli, push):
    shutil.copytree("suite", "other")
    shop({}, {})
    measured = BASELINE.read_text()
    cli("snapshot", "set", "--to", "suite")
    assert BASELINE.read_text() == measured
    BASELINE.unlink()
    push()
    assert shop.run(LAPSE, source="set").report.gate is None
    cli("snapshot", "set", "--to", "other")
    assert not Path("other/baseline.json").exists()


@ON_SQLITE
def test_a_folder_with_no_record_replaces_what_was_pushed(shop, push):
    BASELINE.unlink()
    Path("suite/.relive-sync.json").unlink()
    push()
    assert shop.run(LAPSE, source="set").report.gate is None


@ON_SQLITE
def test_a_runs_status_is_that_of_its_exit_code(project, shop, push):
    for name, plan in (("drift", {"A1": ["drifts"]}), ("rise", HANDING_OVER)):
        assert shop.run(plan, "--run-name", name, source="set").exit_code == 1
        assert status(project, name) == "FAIL"
    shop({name: ["good", "forgets"] for name in ("A0", "A1", "A2")}, {})
    push()
    assert shop.run({"A0": ["forgets"]}, "--run-name", "open", source="set").exit_code == 3
    assert status(project, "open") == "DRIFT"


@ON_SQLITE
def test_the_server_sees_a_rise_in_shards_and_in_pytest(project, shop, push):
    for shard, expected in (("1/2", "INCOMPLETE"), ("2/2", "FAIL")):
        assert shop.run(HANDING_OVER, "--shard", shard, "--run-name", "r", source="set").exit_code == 0
        assert status(project, "r") == expected
    assert shop.pytest(HANDING_OVER, "--relive-run-name", "p", source="set").returncode == 1
    assert status(project, "p") == "FAIL"


@ON_SQLITE
@pytest.mark.parametrize("fetches_first", [False, True])
def test_an_entry_for_an_older_recording_replaces_none(shop, cli, push, fetches_first):
    shutil.copytree("suite", "older")
    recording = Path("suite/A0.recording.json")
    recording.write_text(recording.read_text().replace('"input": "A0"', '"input": "A0 "'))
    shop(FLAKY, {})
    push()
    older = Path("older/baseline.json")
    older.write_text(older.read_text().replace('"A0": {"attempts": ', '"A0": {"attempts": 1'))
    if fetches_first:
        cli("snapshot", "set", "--to", "older")
    assert "baseline.json sent" not in push("older")
    cli("snapshot", "set", "--to", "older")
    assert older.read_text() == BASELINE.read_text()
