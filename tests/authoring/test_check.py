import re

import pytest

from benchmarks import picking as benchmark
from relive.authoring.checking.breaks import MOST_CALLS, MOST_CHANGES, breaks
from relive.authoring.checking.changes import changed_fact, changes
from relive.authoring.checking.check import check_case
from relive.authoring.pin import pin
from relive.suites.suite import open_suite
from relive.values.text.facts import find_facts
from tests.support.chat_logs import write_lines
from tests.support.library import lookup, renewal, run
from tests.support.sessions import call, session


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
        ("changed", "FAIL"): 3,
        ("argument", "DRIFT"): 2,
        ("read", "PASS"): 1,
        ("moved", "DRIFT"): 1,
        ("reply", "DRIFT"): 1,
    }
    done = run("check", suite)
    assert done.exit_code == 0
    assert "The contracts catch 9 of 14 breaks (64%)" in done.output
    assert 'after = ["get_loan"] under [tools.update_loan] would catch 1:' in done.output
    assert "writes = false under [tools.get_loan] excuses 1:" in done.output


def test_the_rules_that_are_proposed_leave_no_survivor(suite):
    weak = check(suite, text='expect_tools = ["get_loan"]')
    assert {each.rule for each in weak.survivors if each.kind != "argument"} == {
        'effects = "same"',
        'after = ["get_loan"] under [tools.update_loan]',
        'grounded = "ids"',
    }
    strict = check(
        suite, text='effects = "same"\ngrounded = "ids"\n[tools.update_loan]\nafter = ["get_loan"]'
    )
    assert [kind for kind, status in strict.verdicts if status != "FAIL"] == ["argument"]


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


def test_what_a_setting_excuses_is_tried_and_listed_under_its_line(tmp_path):
    mail = call("send", "ok", to=["a@x.io", "b@x.io"], nonce="9f3c61d07ab2", body="Thanks for your kind note")
    pin([session([call("think", "", thought="Hm"), mail])], tmp_path)
    (tmp_path / "session.case.toml").write_text('effects = "same"\n[tools.send]\ntext = ["body"]')
    assert {(each.what, each.excuse) for each in check(tmp_path, "session").survivors if each.excuse} >= {
        ("send in turn 1 gets another order in to", 'unordered = ["to"] under [tools.send]'),
        ("send in turn 1 gets another value in nonce", 'ignore = ["nonce"] under [tools.send]'),
        ("send in turn 1 gets another word in body", 'text = ["body"] under [tools.send]'),
        ("think in turn 1 gets another value in thought", 'returns = "" under [tools.think]'),
    }


def test_every_part_of_a_value_is_changed():
    found = changes(
        {"a": [{"on": True}, -2], "b": '{"c":"A19"}', "key": "[REDACTED-secret-1]"}, lambda _: False
    )
    assert {(each.how, each.path): each.value.get(each.path[0]) for each in found} == {
        **{("no value", (name,)): None for name in ("a", "b", "key")},
        ("an item less", ("a",)): [{"on": True}],
        ("another order", ("a",)): [-2, {"on": True}],
        ("no value", ("a", 0, "on")): [{}, -2],
        ("another value", ("a", 0, "on")): [{"on": False}, -2],
        ("another value", ("a", 1)): [{"on": True}, -1],
        ("another sign", ("a", 1)): [{"on": True}, 2],
        ("no value", ("b", "c")): "{}",
        ("another value", ("b", "c")): '{"c":"A18"}',
    }


def test_prose_is_changed_in_each_way_that_alters_what_it_says():
    assert {each.value for each in changes("1. Ann has $40 for 3 days", lambda _: True, ["Ann"])} == {
        *(f"1. Ann has {amount} for 3 days" for amount in ("$41", "€40", "$40k", "")),
        *(f"1. Ann has $40 for {time}" for time in ("2 days", " days", "3 weeks", "3 otherwise")),
        "1. Ann has not $40 for 3 days",
        "1. Quentin has $40 for 3 days",
    }


def test_a_long_session_gets_no_more_breaks_than_a_sample(tmp_path):
    pin([session(*([call("pay", "ok", sums=list(range(n, n + 50)))] for n in range(100)))], tmp_path)
    [case] = open_suite(tmp_path).cases
    assert sum(bool(each.call) for each in breaks(case.loaded())) <= MOST_CALLS * (MOST_CHANGES + 5)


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
    [other] = find_facts(text.replace(fact.text, changed_fact(fact.text)))
    assert other.kind == fact.kind
    assert other != fact


@pytest.mark.parametrize("name", benchmark.SETS)
def test_no_broken_write_of_a_few_real_sessions_passes(shared_data, tmp_path, name):
    lines = benchmark.read_lines(shared_data / benchmark.SETS[name][0])
    verdicts = benchmark.break_verdicts(write_lines(tmp_path / "some.jsonl", lines[5::20]))
    assert verdicts["dropped", "FAIL"]
    assert {kind for kind, status in verdicts if status == "PASS"} <= {"reply", "read", "prose", "decision"}
    assert {kind for kind, status in verdicts if status != "FAIL"}.isdisjoint({"doubled", "changed"})


@pytest.mark.parametrize("name", benchmark.SETS)
def test_a_whole_set_has_the_evidence_to_fail_a_moved_write_too(shared_data, name):
    verdicts = benchmark.break_verdicts(shared_data / benchmark.SETS[name][0], most=8)
    assert verdicts["moved", "FAIL"]
    assert {kind for kind, status in verdicts if status != "FAIL"}.isdisjoint({"doubled", "changed", "moved"})
    assert {kind for kind, status in verdicts if status == "PASS"} <= {"reply", "read", "prose"}
