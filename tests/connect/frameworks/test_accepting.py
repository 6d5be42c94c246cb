"""`relive accept` on attached agents, whose pauses only the adapter sees."""

import relive
from relive.authoring.pin import pin
from relive.formats.fixture import load_fixture
from relive.suites.baseline import read_baseline
from tests.connect.frameworks.shop import record
from tests.connect.frameworks.test_approvals import (
    GATES,
    PROMPT,
    InterruptInTool,
    RaisesApprovalRequired,
    alone,
    either_decision,
    ways,
)
from tests.support.accepting import command


def outline(recording):
    return [
        (each.id, each.type, each.name, each.call_id, each.level, each.error, each.metadata, each.output)
        for each in recording.select()
        if each.type != "GENERATION"
    ]


@ways(*GATES, RaisesApprovalRequired, InterruptInTool)
@either_decision
def test_pauses_and_decisions_come_through(way, approved, shop, tmp_path):
    agent = way.build(shop)
    old = record(way.whole(agent, approved), PROMPT)
    old.traces[0].output = "In other words."
    pin([old], tmp_path)
    assert "Accepted 1 case" in command("accept", tmp_path, "-y", agent=alone(agent)).output
    [path] = tmp_path.glob("*.json")
    assert outline(load_fixture(path)) == outline(old)
    assert relive.suite(tmp_path).run(alone(agent), model="recorded").passed == 1


@ways(*GATES)
@either_decision
def test_they_are_measured_as_a_run_judges_them(way, approved, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pin([record(way.whole(way.build(shop), approved), PROMPT)], tmp_path / "suite")
    for asks in (True, False):
        agent = alone(way.build(shop, asks=asks))
        command("update", "suite", "--repeat", 1, "-y", agent=agent)
        [entry] = read_baseline(tmp_path / "suite").cases.values()
        assert (entry.passes, entry.attempts) == (asks, 1)


@ways(*GATES)
def test_an_approval_that_is_gone_must_be_named(way, shop, tmp_path):
    old = record(way.whole(way.build(shop), True), PROMPT)
    pin([old], tmp_path)
    agent = alone(way.build(shop, asks=False))
    assert "Nothing was changed" in command("accept", tmp_path, "-y", agent=agent).output
    assert "Accepted 1 case" in command("accept", tmp_path, "-y", "--cause", "no pause", agent=agent).output
    assert relive.suite(tmp_path).run(agent, model="recorded").passed == 1
