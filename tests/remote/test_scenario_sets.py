import json

import pytest

from relive import SessionLoadError, SuiteError, suite
from tests.remote.shop import agent, curious, greedy, make_set, refunds, session, verdicts


def test_a_set_is_found_by_name_or_id(project):
    set_id = refunds(project, 2, "team/refunds ✓")
    for source in ("team/refunds ✓", set_id):
        loaded = suite(source)
        assert (loaded.name, [case.name for case in loaded]) == ("team/refunds ✓", ["case 0", "case 1"])
    assert loaded["t1"] is loaded["case 1"]
    with pytest.raises(SuiteError, match="refunds: no such folder, and a scenario set"):
        suite("refunds")


def test_the_sets_metadata_holds_the_tool_settings(project):
    refunds(project, 1)
    got = [verdicts(suite("refunds"), each)["case 0"] for each in (agent, greedy, curious)]
    assert got == ["PASS", "FAIL", "DRIFT"]


def test_a_tasks_reply_without_name_and_metadata_is_completed(project, relay):
    set_id = refunds(project, 1)
    reply = project.api.get(f"/task-sets/{set_id}/tasks").json()
    relay.fail("/tasks", (200, {}, json.dumps({"tasks": reply["tasks"], "totalTasks": 1}).encode()))
    loaded = suite(set_id)
    assert (loaded.name, verdicts(loaded, greedy)) == ("refunds", {"case 0": "FAIL"})


def test_every_page_is_read(project, relay, monkeypatch):
    monkeypatch.setattr("relive.remote.scenario_sets._PAGE_SIZE", 2)
    refunds(project, 5)
    assert [case.id for case in suite("refunds")] == ["t0", "t1", "t2", "t3", "t4"]
    relay.fail("page=1", (200, {}, json.dumps({"tasks": [], "totalTasks": 5}).encode()))
    with pytest.raises(SessionLoadError, match="listed 2 of the 5 tasks"):
        suite("refunds")


def test_source_trace_id_names_the_turn_to_start_at(project):
    session("s", "look A1", "look B2", "look C3", upload=True)
    second = project.api.get("/sessions/s").json()["traces"][1]["id"]
    tasks = {
        "all": {"metadata": {"sourceSessionId": "s"}},
        "later": {"metadata": {"sourceSessionId": "s", "sourceTraceId": second}},
        "trace-alone": {"sourceTraceId": second},
        "overruled": {"metadata": {"sourceSessionId": "s", "sourceTraceId": second, "startAt": 2}},
        "gone": {"metadata": {"sourceSessionId": "s", "sourceTraceId": "0" * 32}},
    }
    make_set(project, "turns", tasks)
    loaded = suite("turns")
    assert [len(case.prompts) for case in loaded] == [3, 2, 2, 1, 0]
    assert list(verdicts(loaded, agent).values()) == ["PASS"] * 4 + ["DRIFT"]
    suite("turns").snapshot("out")
    assert sorted(len(case.prompts) for case in suite("out")) == [1, 2, 2, 3]


def test_tasks_without_a_session(project, cli):
    session("s", upload=True)
    tasks = {
        "kept": {"metadata": {"sourceSessionId": "s"}},
        "lost": {"input": "look A1", "metadata": {"sourceSessionId": "deleted"}},
        "never": {"input": "look A1", "expectedOutput": "hello", "metadata": {"outputExact": True}},
        "blank": {},
    }
    make_set(project, "mixed", tasks)
    loaded = suite("mixed")
    assert list(verdicts(loaded, lambda prompt: "hello").values()) == ["PASS", "DRIFT", "PASS", "DRIFT"]
    assert list(verdicts(loaded, agent).values()) == ["PASS", "DRIFT", "DRIFT", "DRIFT"]
    assert [path.name for path in loaded.snapshot("out")] == ["kept.recording.json"]
    assert cli("snapshot", "mixed", "--to", "out").output.count("was skipped") == 3


def test_an_unreachable_server_is_an_error_of_the_run(project, relay):
    refunds(project, 20)
    loaded = suite("refunds")
    relay.requests.clear()
    relay.fault = lambda *_: 503
    with pytest.raises(SessionLoadError, match="HTTP 503"):
        loaded.run(agent)
    assert relay.count("GET") == 4


def test_an_empty_set_is_not_green(project, cli):
    make_set(project, "empty", {})
    with pytest.raises(SuiteError, match="no cases"):
        suite("empty").run(agent)
    assert "nothing was written" in cli("snapshot", "empty", "--to", "out", exits=2).output
