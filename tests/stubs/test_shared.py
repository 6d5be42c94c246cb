"""`shared` reads, and recordings that several cases use."""

import pickle

import pytest

import relive
from relive.formats.fixture_writer import to_bytes
from relive.run.replay_case import ReplayCase
from relive.suites import folder
from relive.suites.suite import open_suite
from tests.support.sessions import call, codes, judge, session

SUITE = "[tools.item]\nwrites = false\nshared = true\n[tools.restock]\nwrites = true\n"
RESTOCK = call("restock", "ok", sku="S1")


def item(sku, left):
    return call("item", {"sku": sku, "left": left}, sku=sku)


@pytest.fixture
def suite_of(tmp_path):
    def write(**sessions):
        (tmp_path / "suite.toml").write_text(SUITE)
        for name, calls in sessions.items():
            (tmp_path / f"{name}.recording.json").write_bytes(to_bytes(session(calls, id=name)))
        return relive.suite(tmp_path)

    return write


def test_any_recording_answers_and_says_so(suite_of):
    case = suite_of(a=[], b=[item("S1", 3)], c=[item("S1", 3)])["a"]
    assert case.stubs().call("item", {"sku": "S1"})["left"] == 3
    check = judge(case, item("S1", 3), item("S1", 3))
    assert (check.status, [step.served for step in check.trace_diff.steps]) == ("PASS", ["shared"] * 2)
    assert not judge(case, item("S2", 3)).passed


def test_disagreement_is_a_miss(suite_of):
    assert codes(judge(suite_of(a=[], b=[item("S1", 3)], c=[item("S1", 4)])["a"], item("S1", 0))) == [
        "disagree"
    ]


@pytest.mark.parametrize("looser", ["", 'state = "related"', 'tools.item.unchanged_by = ["restock"]'])
def test_an_answer_holds_only_in_its_state(suite_of, tmp_path, looser):
    (tmp_path / "a.case.toml").write_text(looser)
    suite = suite_of(a=[RESTOCK], b=[item("S1", 3), item("S2", 1)], c=[RESTOCK, item("S1", 9)])
    tools = suite["a"].stubs().as_registry()
    assert tools["item"](sku="S1")["left"] == 3
    tools["restock"](sku="S1")
    assert tools["item"](sku="S1")["left"] == 9
    assert judge(suite["a"], RESTOCK, item("S2", 1)).passed == bool(looser)
    assert codes(judge(suite["b"], call("restock", sku="S2"), item("S2", 1)))[-1] == "stale"


@pytest.mark.parametrize("looser", ['state = "related"', 'tools.item.unchanged_by = ["restock"]'])
def test_a_looser_case_lends_a_strict_one_no_answer_from_after_a_write(suite_of, tmp_path, looser):
    for name in "bc":
        (tmp_path / f"{name}.case.toml").write_text(looser)
    suite = suite_of(a=[], b=[RESTOCK, item("S2", 1)], c=[])
    assert [judge(suite[name], item("S2", 1)).passed for name in "ac"] == [False, True]


def test_another_recordings_placeholders_are_not_lent(suite_of):
    assert not judge(suite_of(a=[], b=[item("S1", "[REDACTED-email-1]")])["a"], item("S1", 0)).passed


def test_a_case_takes_the_answers_to_a_worker_without_the_folder(suite_of, tmp_path):
    suite_of(a=[], b=[call("item", "three", sku="S1", exact=True)])
    [case] = open_suite(tmp_path).subset([0]).cases
    packed = pickle.dumps(case.with_recordings(case.loaded().recordings))
    (tmp_path / "b.recording.json").unlink()
    assert ReplayCase(pickle.loads(packed)).stubs().call("item", {"sku": "S1", "exact": True}) == "three"


def test_a_pooled_recording_is_read_once_and_under_each_cases_settings(suite_of, tmp_path, monkeypatch):
    suite_of(a=[], b=[], c=[call("look", "it", sku="S1", page=2)])
    (tmp_path / "a.case.toml").write_text('also = ["c"]\n[tools.look]\nignore = ["page"]')
    (tmp_path / "b.case.toml").write_text('also = ["c"]')
    read, load = [], folder.load_fixture
    monkeypatch.setattr(folder, "load_fixture", lambda path: read.append(path) or load(path))
    passed = [judge(case, call("look", sku="S1")).passed for case in relive.suite(tmp_path)]
    assert (passed, len(read)) == ([True, False, False], 3)
