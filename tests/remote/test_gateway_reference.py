"""Every example of Gateway's "Sessions and replay" page, in Python and with Gateway's variables."""

import asyncio
import json

import pytest

from relive.replay import ReplaySuite, run_suite, suite
from relive.sessions import SessionLoadError, SessionTrace, load_fixture, load_session
from tests.remote.shop import listed, make_set, run_items, session


@pytest.fixture(autouse=True)
def platform(project, monkeypatch):
    session("sess_9f21c4", "look A1", "refund A1", environment="production", upload=True)
    source = {"sourceSessionId": "sess_9f21c4", "expectTools": ["get_order"], "mustNotCall": ["cancel"]}
    task = {"input": "look A1", "expectedOutput": "40", "metadata": {"name": "total", **source}}
    make_set(project, "checkout-regressions", {"t": task})
    for name, value in project.env.items():
        monkeypatch.delenv(name)
        monkeypatch.setenv(name.replace("RELIVE", "GATEWAY"), value)


def my_agent(prompt, tools):
    return str(tools["get_order"]({"order_id": prompt.split()[1]})["total"])


def test_load_one_session_and_pin_it(project):
    recording = load_session("sess_9f21c4")
    assert (recording.session_id, recording.environment) == ("sess_9f21c4", "production")
    assert len(recording.turns()) == 2 and isinstance(recording.turn(-1), SessionTrace)
    assert recording.user_messages() == ["look A1", "refund A1"]
    assert recording.final_output() == "refund A1: 40"
    assert [call.name for call in recording.tool_calls()] == ["get_order", "get_order", "refund"]
    assert recording.generations() == recording.turn(0).generations == []
    assert recording.select(type="TOOL", name="refund", level="DEFAULT") == recording.turn(-1).tool_calls[1:]
    assert recording.turn(0).user_message() == "look A1"
    assert json.loads(json.dumps(recording.to_dict()))["sessionId"] == "sess_9f21c4"
    assert load_fixture(recording.to_fixture("tests/fixtures/refund-flow.recording.json")) == recording
    assert load_session("sess_9f21c4", **project.connection, timeout_seconds=60) == recording
    with pytest.raises(SessionLoadError):
        load_session("sess_other")


def test_replay_a_scenario_set(project):
    async def async_agent(prompt, tools):
        return my_agent(prompt, tools)

    regressions = ReplaySuite.from_task_set("checkout-regressions")
    reports = [
        suite("checkout-regressions").run(async_agent),
        run_suite(regressions, my_agent, miss_policy="reuse", record=True, run_name="mine"),
        asyncio.run(regressions.arun(async_agent)),
    ]
    for report in reports:
        assert (report.ok, report.passed, report.failed, report.drifted) == (True, 1, 0, 0)
        assert report.recording_errors == [] and "1 passed" in report.explain()
        assert report.results["total"].trace_diff.extra == []
        assert len(run_items(project, report.run_name, "checkout-regressions")) == 1
    assert len(listed(project, "/sessions")) == 1
    assert len(listed(project, "/sessions", environment="gateway-replay")) == 3


@pytest.mark.parametrize(
    ("tool", "status"), [("cancel", "FAIL"), ("fetch_order", "DRIFT"), (None, "FAIL")], ids=str
)
def test_triage_is_three_way(tool, status):
    report = suite("checkout-regressions").run(lambda _, tools: tools[tool](order_id="A1") if tool else "hi")
    check = report.results["total"]
    assert (check.status, report.ok, bool(check.failures)) == (status, status == "DRIFT", status == "FAIL")
    assert bool(check.drift) == bool(tool) and check.explain() in report.explain()


def test_drive_the_loop_yourself():
    (case,) = suite("checkout-regressions")
    stubs = case.stubs(miss_policy="reuse")
    output = my_agent(case.prompt, stubs.as_registry())
    assert case.check(output, called_tools=stubs.called_names()).passed
    assert (case.id, case.name, case.expected) == ("t", "total", output)
    assert case.task.source_session_id == case.recording().session_id

    for options, total, status in [
        ({"miss_policy": "reuse"}, "40", "DRIFT"),
        ({"local": {"get_order": lambda order_id: {"total": 7}}}, "7", "PASS"),
        ({"miss_policy": "passthrough", "fallback": lambda name, arguments: {"total": 9}}, "9", "DRIFT"),
    ]:
        assert my_agent("look B2", case.stubs(**options).as_registry()) == total
        assert case.check(total).status == status


def test_snapshot_a_whole_suite():
    (path,) = suite("checkout-regressions").snapshot("tests/fixtures")
    assert load_fixture(path) == load_session("sess_9f21c4")
    assert suite("tests/fixtures").run(my_agent).passed == 1
