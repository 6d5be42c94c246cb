"""The main job on real conversations: pin them, then replay good and broken agents."""

import json

import pytest

import relive
from tests.support.agents import repeating
from tests.support.commands import relive as run_relive

WRITES = ("book_", "cancel_", "send_", "update_")


@pytest.fixture(scope="module")
def folder(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("airline")
    done = run_relive("pin", shared_data / "airline" / "conversations.jsonl", "--to", folder)
    assert done.returncode == 0, done.stderr
    return folder


def cases_that_call(folder, wanted):
    return {case.name for case in relive.suite(folder) if any(map(wanted, case.recording().tool_calls()))}


def names_with(report, status):
    return {name for name, check in report.results.items() if check.status == status}


def succeeded(prefixes):
    return lambda call: call.name.startswith(prefixes) and not call.output.startswith("Error")


def test_an_agent_that_repeats_the_recorded_decisions_passes(folder, tmp_path):
    (tmp_path / "bot.py").write_text("from tests.support.agents import repeating\nagent = repeating()")
    done = run_relive("run", folder, "--agent", "bot:agent", "--json", "out.json", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "PASS  100 passed, 0 failed, 0 drifted")
    assert len(json.loads((tmp_path / "out.json").read_text())["results"]) == 100


def test_a_renamed_read_is_drift_in_the_affected_cases(folder):
    report = relive.suite(folder).run(
        repeating(lambda name, arguments: [(name.replace("get_user_details", "fetch_user"), arguments)])
    )
    affected = cases_that_call(folder, lambda call: call.name == "get_user_details")
    assert (names_with(report, "DRIFT"), report.failed) == (affected, 0)
    assert f"fetch_user looks like a rename of get_user_details: {len(affected)} cases" in report.explain()


@pytest.mark.parametrize("times", [0, 2], ids=["skipped", "doubled"])
@pytest.mark.parametrize("tools", [WRITES, *WRITES])
def test_a_skipped_or_doubled_write_never_passes(folder, tools, times):
    agent = repeating(lambda name, arguments: [(name, arguments)] * (times if name.startswith(tools) else 1))
    report, affected = relive.suite(folder).run(agent), cases_that_call(folder, succeeded(tools))
    assert names_with(report, "FAIL") <= affected
    # A later call that misses for want of the skipped write may be what stopped the agent.
    for name in affected - names_with(report, "FAIL"):
        assert (times, report.results[name].status) == (0, "DRIFT")
        assert {"stale", "missing_write"} <= {finding.code for finding in report.results[name].findings}


def test_a_write_with_another_amount_fails(folder):
    def overpay(name, arguments):
        if name == "send_certificate":
            arguments["amount"] *= 100
        if name == "book_reservation":
            arguments["payment_methods"] = [
                {**each, "amount": 99_999} for each in arguments["payment_methods"]
            ]
        return [(name, arguments)]

    report = relive.suite(folder).run(repeating(overpay))
    assert names_with(report, "FAIL") == cases_that_call(
        folder, lambda call: call.name.startswith(("send_", "book_"))
    )


def test_pinning_again_gives_the_same_bytes_at_most_twice_the_size_of_the_log(folder, shared_data, tmp_path):
    log = shared_data / "airline" / "conversations.jsonl"
    run_relive("pin", log, "--to", tmp_path)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
    for line in log.read_bytes().splitlines():
        assert len(files[json.loads(line)["id"] + ".recording.json"]) <= 2 * len(line)
