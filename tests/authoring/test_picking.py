import tomllib
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import relive
from benchmarks import picking as benchmark
from relive.authoring.picking import picker as picker_module
from relive.authoring.picking.behaviours import Behaviour, behaviours
from relive.authoring.picking.choosing import Frequencies, choose
from relive.authoring.picking.coverage import Covered
from relive.data.settings import ToolSettings
from tests.support.chat_logs import read_one, write_lines
from tests.support.library import look, lookup, renewal, run, session, waiver
from tests.support.server import Server


def names_in(folder):
    return sorted(case.name for case in relive.suite(folder))


@pytest.fixture
def log(tmp_path):
    rare = [waiver(1), renewal(99, "Error: L997 is reserved until 2031-04-02")]
    return write_lines(tmp_path / "log.jsonl", [*map(lookup, range(20)), *map(renewal, range(8)), *rare])


def test_what_a_session_does_has_no_id_or_name(tmp_path):
    failing = ("update_loan", {"loan": "L4"}, '{"error": "Loan L4 of \'Ann Wu\' is reserved"}')
    recording = read_one(tmp_path, session("s", "Renew my loan L4. Thanks, Annika", look("L4"), failing))
    assert set(map(str, behaviours(recording))) == {
        "calls get_loan",
        "calls update_loan",
        "calls get_loan, then update_loan",
        "update_loan fails",
        'update_loan fails with "loan of is reserved"',
        "stops after update_loan",
        'is asked about "renew"',
        'is asked about "loan"',
    }
    renamed = behaviours(recording, {"find_loan": ToolSettings(renamed_from="get_loan", writes=True)})
    assert Behaviour("write", ("find_loan",)) in renamed


def test_rare_sessions_are_picked_and_copies_are_not(log, tmp_path):
    done = run("pin", log, "--pick", 10, "--to", tmp_path / "suite")
    assert names_in(tmp_path / "suite") == ["lookup-0", "renewal-0", "renewal-99", "waiver-1"]
    assert "Picked 4 of 30 sessions" in done.output
    assert 'renewal-99\n    update_loan fails with "is reserved until" (1 session)' in done.output
    assert "No other session adds anything." in done.output


def test_rules_rest_on_the_sessions_that_were_not_picked_too(log, tmp_path):
    run("pin", log, "--pick", 1, "--to", tmp_path / "suite")
    assert "in all 30 sessions" in (tmp_path / "suite/suite.toml").read_text()
    assert tomllib.loads((tmp_path / "suite/suite.toml").read_text())["grounded"]


def test_picking_adds_only_what_the_suite_lacks(log, tmp_path):
    suite = tmp_path / "suite"
    run("pin", write_lines(tmp_path / "old.jsonl", [renewal(50), lookup(50)]), "--to", suite)
    gaps = run("coverage", suite, log).output
    assert "covers all the calls of 28 of 30 sessions" in gaps
    assert "1  writes with cancel_fine  (first in waiver-1)" in gaps
    assert "calls get_loan, then update_loan" not in gaps

    run("pin", log, "--pick", 5, "--to", suite)
    assert names_in(suite) == ["lookup-50", "renewal-50", "renewal-99", "waiver-1"]
    assert "30 of 30 sessions" in run("coverage", suite, log).output
    again = run("pin", log, "--pick", 5, "--to", suite)
    assert (again.exit_code, again.output[:18]) == (0, "Nothing was pinned")


def test_gaps_come_most_frequent_first(log, tmp_path):
    run("pin", write_lines(tmp_path / "old.jsonl", [lookup(50)]), "--to", tmp_path / "suite")
    lines = run("coverage", tmp_path / "suite", log).output.split("no case does\n")[1].split("\n\n")[0]
    counts = [int(line.split()[0]) for line in lines.splitlines()]
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (9, 1)


def test_an_agent_with_no_tools_is_picked_by_its_requests(tmp_path):
    requests = ["When do you open?"] * 9 + ["Can I borrow a projector?"] * 2 + ["图书馆可以打印吗"] * 2
    log = write_lines(tmp_path / "log.jsonl", [session(f"s{n}", text) for n, text in enumerate(requests)])
    run("pin", log, "--pick", 9, "--to", tmp_path / "suite")
    assert names_in(tmp_path / "suite") == ["s0", "s11", "s9"]


def test_errors_that_differ_every_time_do_not_fill_the_suite(tmp_path):
    titles = [one + other for one in "bcdf" for other in ("ark", "ell", "ine", "old")]
    failures = [renewal(number, f"Error: no book called {title}") for number, title in enumerate(titles)]
    run("pin", write_lines(tmp_path / "log.jsonl", failures), "--pick", 9, "--to", tmp_path / "suite")
    assert names_in(tmp_path / "suite") == ["renewal-0"]


def test_a_late_rare_session_is_found_and_few_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(picker_module, "_ALL_KEPT", 2)
    monkeypatch.setattr(picker_module, "SAMPLE_SIZE", 3)
    log = write_lines(tmp_path / "log.jsonl", [*map(renewal, range(300)), waiver(1)])
    with picker_module.picking(relive.import_sessions(log), Covered(), 5) as picker:
        assert [each.session_id for each in picker.picked()] == ["renewal-0", "waiver-1"]
        sample = [int(each.session_id.partition("-")[2]) for each in picker.sample()]
    assert len(sample) <= 3
    assert max(sample) > 50


@settings(max_examples=50)
@given(st.lists(st.frozensets(st.sampled_from("abcdefgh"), min_size=1), min_size=1, max_size=12))
def test_each_choice_is_the_best_that_is_left(sessions):
    sessions = [frozenset(Behaviour("tool", (name,)) for name in each) for each in sessions]
    frequencies, covered = Frequencies(), set()
    for each in sessions:
        frequencies.add(each)
    for choice in choose(sessions, frequencies, set(), len(sessions)):
        gains = [sum(map(frequencies.worth, each - covered)) for each in sessions]
        assert gains[choice.position] == pytest.approx(max(gains))
        assert Counter(choice.adds) == Counter(sessions[choice.position] - covered)
        covered |= sessions[choice.position]
    assert covered == set().union(*sessions)


def test_a_bad_line_is_reported_and_the_rest_are_picked(log, tmp_path):
    log.write_text(log.read_text() + "{broken\n")
    done = run("pin", log, "--pick", 2, "--to", tmp_path / "suite")
    assert (done.exit_code, len(names_in(tmp_path / "suite"))) == (2, 2)
    assert "line 31" in done.stderr


def test_reasons_are_masked(tmp_path):
    log = write_lines(tmp_path / "log.jsonl", [renewal(1, "Error: blocked by nightjar")])
    done = run("pin", log, "--pick", 1, "--redact", "nightjar", "--to", tmp_path / "suite")
    assert "blocked by" in done.output
    assert "nightjar" not in done.output


def test_a_secret_is_masked_in_a_session_that_calls_nothing_new(tmp_path):
    def signing_in(name, request, password):
        return session(name, request, ("sign_in", {"password": password}, "ok"))

    later = [signing_in(name, "Use nightjarsong for renewals", "nightjarsong") for name in "bc"]
    log = write_lines(tmp_path / "log.jsonl", [signing_in("a", "Do renewals", "fakepw-1"), *later])
    run("pin", write_lines(tmp_path / "old.jsonl", [lookup(50)]), "--to", tmp_path / "suite")
    gaps = run("coverage", tmp_path / "suite", log).output
    assert "renewals (3)" in gaps
    assert "nightjarsong" not in gaps


@pytest.mark.parametrize("name", benchmark.SETS)
def test_twenty_real_sessions_cover_most(shared_data, name):
    file, target = benchmark.SETS[name]
    picked, at_random = benchmark.covered_shares(shared_data / file)
    assert picked >= target / 100 > at_random


def test_a_whole_project_is_read_and_a_bad_case_survives_the_server(log, tmp_path, monkeypatch):
    monkeypatch.setattr("relive.remote.sessions._PAGE_SIZE", 7)
    suite = tmp_path / "suite"
    with Server(tmp_path / "server") as server:
        env = server.project().env
        assert run("push", log, env=env).exit_code == 0
        assert (
            run(
                "pin", "waiver-1", "--bad", "--must-not-call", "cancel_fine", "--to", suite, env=env
            ).exit_code
            == 0
        )
        assert "Picked 3 of 29 sessions" in run("pin", "--server", "--pick", 9, "--to", suite, env=env).output
        assert "no session" in run("coverage", suite, "--server", "--since", "2999-01-01", env=env).stderr
        assert run("push", suite, "--name", "loans", env=env).exit_code == 0
        assert "29 of 29 sessions" in run("coverage", "loans", "--server", env=env).output
        assert "4 cases: 4 sound." in run("check", "loans", env=env).output
        assert run("snapshot", "loans", "--to", tmp_path / "copy", env=env).exit_code == 0
    keys = tomllib.loads((tmp_path / "copy/waiver-1.case.toml").read_text())
    assert (keys["bad"], keys["must_not_call"]) == (True, ["cancel_fine"])
    assert "4 cases: 4 sound." in run("check", tmp_path / "copy").output
