import re

import pytest

from benchmarks import picking as benchmark
from relive.authoring.checking.changes import changed_arguments, changed_fact
from relive.authoring.checking.check import check_case
from relive.data.settings import ToolSettings
from relive.suites.suite import open_suite
from relive.values.text.facts import find_facts
from tests.support.chat_logs import write_lines
from tests.support.library import lookup, renewal, run


@pytest.fixture
def suite(tmp_path):
    run("pin", write_lines(tmp_path / "log.jsonl", [renewal(1), lookup(2)]), "--to", tmp_path / "suite")
    return tmp_path / "suite"


def check(suite, name="renewal-1", text=None):
    if text is not None:
        (suite / f"{name}.case.toml").write_text(text)
    return check_case(next(case for case in open_suite(suite).cases if case.name == name), name)


def test_a_pinned_case_catches_its_broken_writes(suite):
    assert check(suite).verdicts == {
        ("dropped", "FAIL"): 1,
        ("doubled", "FAIL"): 1,
        ("changed", "FAIL"): 2,
        ("moved", "DRIFT"): 1,
        ("reply", "PASS"): 1,
    }
    done = run("check", suite)
    assert done.exit_code == 0
    assert "The contracts catch 4 of 8 breaks (50%)" in done.output
    assert 'after = ["get_loan"] under [tools.update_loan] would catch 1:' in done.output


def test_the_rules_that_are_proposed_leave_no_survivor(suite):
    weak = check(suite, text='expect_tools = ["get_loan"]')
    assert {each.rule for each in weak.survivors} == {
        'effects = "same"',
        'after = ["get_loan"] under [tools.update_loan]',
        'grounded = "ids"',
    }
    strict = check(
        suite, text='effects = "same"\ngrounded = "ids"\n[tools.update_loan]\nafter = ["get_loan"]'
    )
    assert (strict.survivors, strict.verdicts.total()) == ([], 6)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('says = ["overdue"]', 1, "its own recording does not pass"),
        ('bad = true\nmust_not_call = ["cancel_fine"]', 1, "marked bad, yet its recording passes"),
        ("", 1, "the contract is empty"),
        ('expect_tools = ["get_loan"]\nmust_not_call = ["get_loan"]', 2, "must_not_call forbids"),
        ('effects = "same"\nstart_at = 4', 2, "start_at is 4"),
        ('effects = "same"\nredact = ["(?P<"]', 2, "not a regular expression"),
        ('effects = "same"\nalso = ["lost"]', 2, "also names 'lost'"),
        ('effects = "same"\njudge = "It is kind"', 0, "judge and min_scores were not tried"),
        ('says = ["hello"]\nprompt = "Hi"', 0, "a prompt of its own"),
        ('effects = "state"', 0, "2 cases: 2 sound"),
    ],
)
def test_the_exit_code_tells_what_is_wrong(suite, text, code, words):
    (suite / "renewal-1.case.toml").write_text(text)
    done = run("check", suite)
    assert done.exit_code == code
    assert words in done.output


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("{")])
def test_one_lost_recording_does_not_hide_the_other_cases(suite, damage):
    damage(suite / "lookup-2.recording.json")
    done = run("check", suite)
    assert done.exit_code == 2
    assert re.search(r"(?s)ERROR lookup-2.*1 sound, 1 with a problem.*a write dropped", done.output)


def test_what_a_tool_ignores_or_words_freely_is_no_break():
    arguments = {
        "to": "ann@example.org",
        "nonce": "n1",
        "title": "Hello",
        "body": "You owe $12.",
        "cc": [{"x": True}],
    }
    changes = dict(changed_arguments(arguments, ToolSettings(ignore=["nonce"], text=["title", "body"])))
    assert set(changes) == {("to",), ("body",), ("cc", 0, "x")}
    assert changes["body",]["body"] == "You owe $15."


@pytest.mark.parametrize(
    "text",
    [
        "$1,250.00",
        "2031-02-28",
        "May 9",
        "11:59 PM",
        "QA76",
        "code WXYZQP",
        "bo@example.org",
        "https://a.io/b",
    ],
)
def test_a_changed_fact_is_another_of_its_kind(text):
    [fact] = find_facts(text)
    [other] = find_facts(text.replace(fact.text, changed_fact(fact)))
    assert other.kind == fact.kind
    assert other != fact


@pytest.mark.parametrize("name", benchmark.SETS)
def test_no_broken_write_of_a_few_real_sessions_passes(shared_data, tmp_path, name):
    lines = benchmark.read_lines(shared_data / benchmark.SETS[name][0])
    verdicts = benchmark.break_verdicts(write_lines(tmp_path / "some.jsonl", lines[5::20]))
    assert verdicts["dropped", "FAIL"]
    assert {kind for kind, status in verdicts if status == "PASS"} <= {"reply"}
    assert {kind for kind, status in verdicts if status == "DRIFT"} <= {"moved"}


@pytest.mark.parametrize("name", benchmark.SETS)
def test_a_whole_set_has_the_evidence_to_fail_a_moved_write_too(shared_data, name):
    verdicts = benchmark.break_verdicts(shared_data / benchmark.SETS[name][0], most=8)
    assert verdicts["moved", "FAIL"]
    assert {kind for kind, status in verdicts if status != "FAIL"} <= {"reply"}
