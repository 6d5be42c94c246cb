"""A run is complete only when every case that it planned has a result."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from relive.data.report import BASELINE
from tests.support.runs import OVERPAID, RENAMED, FiledSet, check_of


@pytest.fixture
def filed(project):
    return FiledSet(project, "a", "b", "c")


def shard(number, *cases):
    return {"number": number, "total": 2, "datasetItemIds": cases}


def test_a_run_is_incomplete_until_its_last_result_unless_a_case_failed(filed):
    file, seen = filed.start("r"), []
    for case, check in (("a", None), ("b", check_of(RENAMED)), ("c", None)):
        seen.append((filed.state("r")["status"], filed.state("r")["notRunItemIds"]))
        file(case, check)
    assert seen == [("INCOMPLETE", ["a", "b", "c"]), ("INCOMPLETE", ["b", "c"]), ("INCOMPLETE", ["c"])]
    assert filed.state("r")["status"] == "DRIFT"
    filed.start("red")("a", check_of(OVERPAID))
    listed = filed.api.get("/datasets/set/runs").json()["data"]
    assert [(run["status"], run["notRun"]) for run in listed] == [("FAIL", 2), ("DRIFT", 0)]


def test_deleting_a_case_turns_no_run_green_and_leaves_a_green_one_so(filed):
    filed.run("failed", {"b": check_of(OVERPAID)})
    filed.run("drifted", {"b": check_of(RENAMED)})
    filed.start("stopped", ["a", "b"])("a")
    filed.run("gated", {"b": check_of(OVERPAID)}, options={BASELINE: "main"})
    filed.run("green")
    filed.api.delete("/dataset-items/b").raise_for_status()
    states = map(filed.state, ("failed", "drifted", "stopped", "gated", "green"))
    assert [(run["status"], run["notRun"]) for run in states] == [("INCOMPLETE", 1)] * 4 + [("PASS", 0)]
    filed.cases.remove("b")
    filed.run("failed")
    assert filed.state("failed")["status"] == "PASS"


def test_shards_join_and_one_that_starts_again_owes_only_its_own_cases(filed):
    first = filed.start("r", shard=shard(1, "a", "c"), gitCommit="c1")
    first("a"), first("c")
    assert [filed.state("r")[key] for key in ("status", "shards", "startedShards")] == ["INCOMPLETE", 2, [1]]
    filed.start("r", shard=shard(2, "b"), gitCommit="c1")("b", check_of(OVERPAID))
    again = filed.start("r", shard=shard(2, "b"), gitCommit="c1")
    assert (filed.state("r")["status"], filed.state("r")["notRunItemIds"]) == ("INCOMPLETE", ["b"])
    again("b")
    assert filed.state("r")["status"] == "PASS"


@pytest.mark.parametrize("other", [{"gitCommit": "c2"}, {"code": "edited"}, {"options": {"repeat": "2"}}])
def test_shards_of_other_code_make_no_whole_run(filed, other):
    first = filed.start("r", shard=shard(1, "a", "c"), gitCommit="c1")
    first("a")
    filed.start("r", shard=shard(2, "b"), **{"gitCommit": "c1", **other})("b")
    assert first("c").status_code == 409
    assert filed.state("r")["notRunItemIds"] == ["a", "c"]


@pytest.mark.parametrize("commit", ["c1", "c2", None])
def test_a_name_used_again_keeps_the_old_results_and_counts_none_of_them(filed, commit):
    filed.run("r", gitCommit="c1")
    filed.start("r", gitCommit=commit)("b")
    run = filed.state("r")
    assert (run["status"], run["passed"], run["gitCommit"]) == ("INCOMPLETE", 1, commit)
    assert run["earlierCommits"] == ([] if commit == "c1" else ["c1"])
    assert [item["outdated"] for item in run["datasetRunItems"]] == [True, False, True]


def test_a_start_that_is_sent_twice_undoes_nothing(filed):
    filed.run("r", id="same")
    filed.start("r", id="same")
    assert filed.state("r")["status"] == "PASS"


def test_filtered_starts_of_the_same_code_add_up_and_others_do_not(filed):
    filed.start("r", ["a"], filter="-k a", code="one")("a")
    assert [filed.state("r")[key] for key in ("status", "filter", "planned")] == ["PASS", "-k a", 1]
    rest = filed.start("r", ["b", "c"], filter="-k b or c", code="one")
    rest("b"), rest("c")
    assert [filed.state("r")[key] for key in ("status", "filter", "planned")] == ["PASS", None, 3]


@pytest.mark.parametrize("code", ["one", "two"])
def test_a_run_never_replaces_one_that_tested_more(filed, code):
    filed.run("r", {"a": check_of(OVERPAID)}, code="one")
    for cases in ("ab", "a", "ab"):
        file = filed.start("r", list(cases), filter="-k", code=code)
        for case in cases:
            file(case).raise_for_status()
    listed = filed.api.get("/datasets/set/runs").json()["data"]
    assert [(run["name"], run["status"], run["planned"]) for run in reversed(listed)] == [
        ("r", "FAIL", 3),
        ("r (filtered 1)", "PASS", 2),
        ("r (filtered 2)", "PASS", 1),
    ]


def test_within_one_start_a_pass_does_not_hide_a_failure(filed):
    file = filed.start("r", ["a"], filter="-k a")
    file("a", check_of(OVERPAID)), file("a")
    assert filed.state("r")["status"] == "FAIL"


def test_a_client_that_sends_no_plan_owes_the_whole_set_at_each_commit(filed):
    def status_after(cases, commit):
        for case in cases:
            metadata = {"status": "PASS", "gitCommit": commit}
            filed.post("/dataset-run-items", runName="r", datasetItemId=case, metadata=metadata)
        return filed.state("r")["status"]

    steps = (("ab", "c1"), ("c", "c1"), ("a", "c2"), ("bc", "c2"))
    assert [status_after(*step) for step in steps] == ["INCOMPLETE", "PASS", "INCOMPLETE", "PASS"]


def test_shards_that_start_and_file_at_once_lose_nothing(project):
    filed = FiledSet(project, *"abcdefgh")

    def work(number):
        own = {"number": number, "total": 8, "datasetItemIds": [filed.cases[number - 1]]}
        filed.start("r", shard=own)(filed.cases[number - 1]).raise_for_status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 9)))
    assert [filed.state("r")[key] for key in ("status", "startedShards")] == ["PASS", [*range(1, 9)]]
