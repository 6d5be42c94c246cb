"""What all the renderings of a report must say alike."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from msgspec import structs

import relive
from relive.cli import main
from relive.data.report import ReplayReport
from relive.reports import html, json_report, junit, markdown, shards
from tests.support.pages import Document
from tests.support.runs import FOLLOWS, FULL, GUESSED, LEAKED, OVERPAID, RENAMED, check_of

RENDERINGS = {
    "terminal": ReplayReport.explain,
    "html": lambda report: Document(html.render(report)).text,
    "markdown": markdown.render,
    "junit": junit.render,
    "json": json_report.render,
}
each_rendering = pytest.mark.parametrize("render", RENDERINGS.values(), ids=RENDERINGS)


def report_of(*checks, **fields):
    named = {f"c{n}": structs.replace(check, name=f"c{n}") for n, check in enumerate(checks)}
    return ReplayReport(named, **fields)


@each_rendering
@pytest.mark.parametrize("lack", [{"unfinished": 2}, {"shard": (1, 2)}], ids=["stopped", "shard"])
def test_a_part_of_a_run_is_incomplete(render, lack):
    assert "INCOMPLETE" in render(report_of(check_of(), **lack))
    assert report_of(check_of(OVERPAID), **lack).status == "FAIL"


@each_rendering
def test_a_filter_and_pass_hat_k_are_shown(render):
    checks = check_of(attempts=["PASS"] * 3), check_of(attempts=["PASS", "FAIL", "PASS"])
    text = render(report_of(*checks, filter="-k refund"))
    assert "-k refund" in text and "INCOMPLETE" not in text
    assert "pass^2 66.7%, pass^3 50.0%" in text or '"3": 0.5' in text


def my_user(case, history):
    return None


def my_llm(messages):
    return ""


def my_scorer(output):
    return 0.25


@each_rendering
def test_the_options_of_a_run_and_its_scores_are_shown(render):
    recording = relive.Recording("s", traces=[relive.Turn("t", input="Hi", output="Hello")])
    suite = relive.ReplaySuite([relive.ReplayCase.from_recording(recording)])
    options = {"user": my_user, "llm": my_llm, "scorers": [my_scorer], "miss_policy": "reuse", "repeat": 2}
    text = render(suite.run(lambda prompt: "Hello", **options))
    for shown in (":my_user", ":my_llm", ":my_scorer", "reuse", "epeat", "0.25"):
        assert shown in text


def test_the_html_report_shows_every_part_of_a_result():
    text = RENDERINGS["html"](
        report_of(FULL, check_of(attempts=["PASS", "FAIL"], failed_attempt=check_of(LEAKED)))
    )
    for shown in (
        "The conversations part here, in turn 1",
        "User Refund order A1 Agent Refunded 40. User Refund order A1 Agent Shall I go ahead?",
        "the conversation had ended User simulated Yes, do.",
        "Does not hold It names the amount. It only says that it is done.",
        "tone 0.75",
        "1,200 against 800 recorded",
        "3 requests, 450 tokens",
        "from another case's recording",
        "from the sandbox",
        f"The first repeat that did not pass Findings FAIL {LEAKED.message}",
    ):
        assert shown in text


def test_causes_are_ranked_by_what_they_are_in_most_of_their_cases():
    real = structs.replace(FOLLOWS, excused=False)
    checks = [check_of(FOLLOWS, RENAMED, GUESSED)] * 3 + [check_of(OVERPAID, GUESSED)] * 2 + [check_of(real)]
    ranked = [(OVERPAID.cause, 2), (RENAMED.cause, 3), (FOLLOWS.cause, 4), (GUESSED.cause, 5)]
    assert report_of(*checks).causes() == ranked


def test_junit_counts_the_test_that_stands_for_the_other_shards():
    suite = ElementTree.fromstring(junit.render(report_of(check_of(), shard=(2, 2))))[0]
    assert (suite.get("tests"), suite.get("skipped"), len(suite.findall("testcase/skipped"))) == ("2", "1", 1)


@pytest.mark.parametrize("other", [{"options": {"user": "simulated"}}, {"code": "b"}, {"git_commit": "c"}])
def test_shards_with_different_code_or_options_merge_as_incomplete(other):
    first = report_of(check_of(), shard=(1, 2))
    second = ReplayReport({"other": check_of()}, shard=(2, 2))
    assert shards.merge([first, second]).status == "PASS"
    merged = shards.merge([first, structs.replace(second, **other)])
    assert (merged.status, merged.ok, merged.not_run) == ("INCOMPLETE", False, ["other"])
    assert "the shards were run with different" in merged.explain()


def test_python_compares_with_a_saved_baseline_and_gates_on_it(tmp_path):
    passing, failing = check_of(attempts=["PASS"] * 3), check_of(OVERPAID, attempts=["FAIL"] * 3)
    before = report_of(passing, check_of(OVERPAID, scores={"tone": 0.5}))
    before.save(baseline := tmp_path / "main.json")
    assert report_of(passing, check_of(OVERPAID)).compare(baseline)
    leaks = report_of(passing, check_of(LEAKED, scores={"tone": 0.75})).compare(baseline)
    assert not leaks and "for another reason (1): c1" in leaks.explain()
    assert "mean tone: 0.5 -> 0.75" in leaks.explain()
    assert not report_of(failing, check_of(OVERPAID)).compare(baseline)
    assert not report_of(passing, unfinished=1).compare(before)
    assert not ReplayReport({"unknown": passing}).compare(before)


def test_a_file_that_cannot_be_written_costs_no_other_report(tmp_path):
    report_of(check_of(OVERPAID)).save(saved := tmp_path / "run.json")
    arguments = ["merge", saved, "--json", saved / "under-a-file", "--markdown", tmp_path / "run.md"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 2 and "1 failed" in result.output and "cannot write" in result.output
    assert OVERPAID.message in (tmp_path / "run.md").read_text()
    assert json.loads(saved.read_text())["results"]["c0"]["status"] == "FAIL"
