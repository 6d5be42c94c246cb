import tomllib

import pytest

import relive
from tests.support.chat_logs import write_lines
from tests.support.library import look, lookup, renewal, run, session, waiver

POLITE = "The agent is polite"


def says_no(messages):
    return '{"reason": "It was curt.", "verdict": false}'


async def says_yes(messages):
    return '{"reason": "It was kind.", "verdict": true}'


def mumbles(messages):
    return "Hard to say"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELIVE_LLM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def suite(tmp_path):
    return tmp_path / "suite"


def pin(suite, sessions, *options):
    return run("pin", write_lines(suite.parent / "log.jsonl", sessions), "--to", suite, *options)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_fails_the_mistake_and_owes_no_recorded_write(suite):
    renew, waive = ("update_loan", {"loan": "L5"}, "ok"), ("cancel_fine", {"loan": "L5"}, "ok")
    suite.mkdir()
    (suite / "suite.toml").write_text('effects = "same"\nmust_not_call = ["delete_reader"]\n')
    done = pin(
        suite, [session("slip", "Hm", look("L5"), renew, waive)], "--bad", "--must-not-call", "cancel_fine"
    )
    assert "slip fails until the agent is mended: cancel_fine was called" in done.output
    [case] = relive.suite(suite)

    def agent(*calls):
        return lambda prompt, tools: str([tools[name](loan="L5") for name in calls])

    assert case.run(agent("get_loan", "update_loan", "cancel_fine")).status == "FAIL"
    assert case.run(agent("get_loan")).status == "PASS"
    assert case.run(agent("delete_reader")).status == "FAIL"
    assert run("check", suite).exit_code == 0


def test_nothing_is_written_if_any_recording_passes(suite):
    pin(suite, [lookup(1)])
    before = files(suite)
    done = pin(suite, [waiver(1), renewal(1)], "--bad", "--must-not-call", "cancel_fine")
    assert done.exit_code == 2
    assert "renewal-1 passes this case (it calls get_loan, update_loan)" in done.stderr
    assert files(suite) == before


def test_it_teaches_no_rule_and_keeps_later_sessions_from_teaching_none(suite):
    rash = [session(f"rash-{n}", "Renew", ("update_loan", {"loan": f"L{n}"}, "ok")) for n in range(6)]
    pin(suite, rash, "--bad", "--must-not-call", "update_loan")
    assert tomllib.loads((suite / "suite.toml").read_text()) == {
        "tools": {"update_loan": {"writes": True, "guessed": True}}
    }
    done = pin(suite, [*rash, *map(renewal, range(30))])
    assert tomllib.loads((suite / "suite.toml").read_text())["tools"]["update_loan"]["after"] == ["get_loan"]
    assert "does not pass" not in done.stderr


def test_a_case_that_was_pinned_as_good_is_turned(suite):
    pin(suite, [waiver(1)])
    path = suite / "waiver-1.case.toml"
    path.write_text(
        f'# Seen on Monday\nnever_says = ["oops"]\n{path.read_text()}\n[tools.get_loan]\nlive = false\n'
    )
    pin(suite, [waiver(1)], "--bad", "--must-not-call", "cancel_fine")
    assert path.read_text().startswith("# Seen on Monday")
    assert tomllib.loads(path.read_text()) == {
        "never_says": ["oops"],
        "bad": True,
        "must_not_call": ["cancel_fine"],
        "tools": {"get_loan": {"live": False}},
    }


@pytest.mark.parametrize(
    ("llm", "code", "words"),
    [
        ("says_no", 0, "It was curt."),
        ("says_yes", 2, "passes this case"),
        ("mumbles", 2, "gave no verdict"),
        (None, 0, "no model was asked"),
    ],
)
def test_a_judge_must_find_the_recording_wrong(suite, llm, code, words):
    done = pin(
        suite, [lookup(1)], "--bad", "--judge", POLITE, *(["--llm", f"{__name__}:{llm}"] if llm else [])
    )
    assert (done.exit_code, suite.exists()) == (code, code == 0)
    assert words in done.output
    if code == 0:
        assert "1 case: 1 not fully checked" in run("check", suite).output


@pytest.mark.parametrize(
    "options",
    [
        ["--bad"],
        ["--must-not-call", "cancel_fine"],
        ["--bad", "--must-not-call", ""],
        ["--bad", "--must-not-call", "cancel_fine", "--pick", "2"],
        ["--llm", "some-model"],
        ["--since", "2030-01-01"],
    ],
)
def test_options_that_do_not_fit_are_refused(suite, options):
    assert (pin(suite, [waiver(1)], *options).exit_code, suite.exists()) == (2, False)


@pytest.mark.parametrize(
    ("options", "status"), [([], "PASS"), (["--bad", "--must-not-call", "cancel_fine"], "DRIFT")]
)
def test_it_answers_no_shared_read_of_another_case(suite, options, status):
    suite.mkdir()
    (suite / "suite.toml").write_text("[tools.get_loan]\nwrites = false\nshared = true\n")
    pin(suite, [lookup(1)])
    pin(suite, [waiver(2)], *options)
    case = next(case for case in relive.suite(suite) if case.name == "lookup-1")
    assert (
        case.run(lambda prompt, tools: [tools["get_loan"](loan=each) for each in ("L17", "L27")]).status
        == status
    )
