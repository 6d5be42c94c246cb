"""What `pin` does with a case file that is there already, and cases that an idle agent passes."""

import tomllib

import pytest

import relive
from relive.redaction.redactor import redact_recording
from tests.support.chat_logs import write_lines
from tests.support.library import look, run, session

WAIVE = ("cancel_fine", {"loan": "L5"}, "ok")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "suite" / "s.case.toml"


def pin(path, *calls, options=(), others=()):
    log = write_lines(path.parent.parent / "log.jsonl", [session("s", "Hm", *calls), *others])
    return run("pin", log, "--to", path.parent, *options)


def test_a_session_that_lost_its_write_gains_its_reads(path):
    pin(path, look("L5"), WAIVE)
    path.write_text(mine := '# Mine\neffects = "same"\nmax_calls = 9 # enough\n')
    assert "gains expect_tools" in pin(path, look("L5")).stderr
    assert path.read_text().startswith(mine)
    [case] = relive.suite(path.parent)
    assert case.run(lambda prompt, tools: "Hello").status == "FAIL"
    assert run("check", path.parent).exit_code == 0


def test_a_session_that_lost_all_its_calls_is_refused(path):
    pin(path, look("L5"), WAIVE)
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    assert pin(path).exit_code == 2
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before


@pytest.mark.parametrize("text", ['effects = "same"', "max_calls = 3", 'must_not_call = ["cancel_fine"]'])
def test_a_case_that_an_idle_agent_passes_is_reported(path, text):
    pin(path, look("L5"))
    path.write_text(text)
    assert "does nothing passes" in pin(path, look("L5")).stderr
    assert path.read_text() == text
    done = run("check", path.parent)
    assert (done.exit_code, "does nothing passes" in done.output) == (1, True)


def test_bad_keeps_what_the_user_wrote_and_names_what_goes(path):
    pin(path, look("L5"), WAIVE)
    path.write_text('exact = true\nexpect_tools = ["get_loan"]  # mine\nmax_calls = 5\n')
    done = pin(path, look("L5"), WAIVE, options=["--bad", "--must-not-call", "cancel_fine"])
    assert "exact = true" in done.stderr
    assert list(tomllib.loads(path.read_text())) == ["expect_tools", "max_calls", "bad", "must_not_call"]


def test_bad_drops_what_pin_learned(path):
    pin(path, look("L5"), others=[session(f"s{n}", "Hm", look(f"L{n}")) for n in range(12)])
    assert {"expect_tools", "max_calls"} <= tomllib.loads(path.read_text()).keys()
    done = pin(path, look("L5"), options=["--bad", "--must-not-call", "get_loan"])
    assert 'expect_tools = ["get_loan"]' in done.stderr
    assert not {"expect_tools", "max_calls"} & tomllib.loads(path.read_text()).keys()


@pytest.mark.parametrize("bad", [(), ("--bad", "--must-not-call", "enrol")])
@pytest.mark.parametrize("redact", [(), ("--redact", r"\d{3}-\d\d")])
def test_a_pattern_that_the_case_lacks_is_named(tmp_path, bad, redact):
    call = relive.Observation("c", "TOOL", "enrol", input={"member": "123-45"}, output="ok")
    recording = relive.Recording("s", traces=[relive.Turn("t", input="Go", output="Ok", observations=[call])])
    redact_recording(recording, [r"\d{3}-\d\d"]).to_fixture(tmp_path / "s.json")
    done = run("pin", tmp_path / "s.json", "--to", tmp_path / "suite", *bad, *redact)
    assert ("regular expression" in done.stderr) == (not redact)
