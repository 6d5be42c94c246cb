import json
import resource
import signal
import subprocess
import sys
import tomllib

import pytest

import relive
from relive.formats.files import staging
from tests.support.commands import relive as run_relive
from tests.support.sessions import call, chat, session


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def toml(path):
    return tomllib.loads(path.read_text())


def pin(tmp_path, *recordings, flags=()):
    paths = [each.to_fixture(tmp_path / "in" / f"{n}.recording.json") for n, each in enumerate(recordings)]
    return run_relive("pin", *paths, "--to", tmp_path / "suite", *flags)


def test_settings_and_contracts_are_proposed_and_guesses_are_printed(tmp_path):
    failed = call("book_room", "Error: full", room="R1", meta={"nonce": "9f3c61d07ab2"})
    reads = session([call("get_room", 1), call("think", ""), failed], id="reads")
    writes = session([call("get_room", 1), call("book_room", "ok", room="R2")], id="writes")
    done = pin(tmp_path, reads, writes, chat("chat", ("Hello", [], "How can I help?")))
    suite = tmp_path / "suite"
    assert toml(suite / "suite.toml")["tools"]["book_room"] == {
        "writes": True,
        "guessed": True,
        "ignore": ["meta.nonce"],
        "error_when": "^Error",
    }
    assert toml(suite / "reads.case.toml") == {
        "effects": "same",
        "expect_tools": ["get_room"],
        "reply_facts": True,
    }
    assert toml(suite / "writes.case.toml") == {"effects": "same"}
    assert "get_room   reads  (guess)" in done.stdout
    assert done.stderr.startswith("warning: chat would check nothing")


def test_a_failure_that_rests_on_a_guess_says_so(tmp_path):
    done = pin(
        tmp_path, session([call("handbook", "No dogs.", topic="pets"), call("send_note", "ok")], id="s")
    )
    assert "handbook   writes (guess)  its name does not say" in done.stdout
    check = relive.suite(tmp_path / "suite").run(lambda prompt: "Hello").results["s"]
    doubted = [each.tool for each in check.findings if "if it only reads, set writes = false" in each.fix]
    assert (check.status, doubted) == ("FAIL", ["handbook", "send_note"])


def test_pinning_again_keeps_edits_and_comments(tmp_path):
    pin(tmp_path, session([call("get_a", 1)]))
    suite = tmp_path / "suite"
    edited = '# mine\r\nstate = "strict"\r\n\r\n[tools.get_a]\r\nwrites = false  # checked\r\n'
    (suite / "suite.toml").write_bytes(edited.encode())
    (suite / "session.case.toml").write_text('says = ["mine"]\n')
    pin(tmp_path, session([call("get_a", 2), call("get_b", 1)]))
    assert (suite / "suite.toml").read_bytes().decode().startswith(edited)
    assert list(toml(suite / "suite.toml")["tools"]) == ["get_a", "get_b"]
    assert (suite / "session.case.toml").read_text() == 'says = ["mine"]\n'
    assert relive.suite(suite)["session"].recording().tool_calls()[0].output == 2


def test_any_session_id_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    ids = ["../../up", "a/b", "a:b", "A-B", "con", ".", "é" * 300, "same", "same"]
    pin(tmp_path, *(session([call("get", number)], id=id) for number, id in enumerate(ids)))
    assert sorted(case.name for case in relive.suite(tmp_path / "suite")) == sorted(ids)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "suite"]


def test_also_by_pools_the_sessions_that_share_a_metadata_value(tmp_path):
    recordings = [session([call("get", 1, id=name)], id=name) for name in "abc"]
    for recording, task in zip(recordings, (0, 0, 1), strict=True):
        recording.metadata["task"] = task
    assert pin(tmp_path, *recordings, flags=["--also-by", "tusk"]).returncode == 2
    assert not (tmp_path / "suite").exists()
    pin(tmp_path, *recordings, flags=["--also-by", "task"])
    assert [toml(tmp_path / "suite" / f"{name}.case.toml").get("also") for name in "abc"] == [
        ["b.recording.json"],
        ["a.recording.json"],
        None,
    ]


def _chat(text):
    return json.dumps(
        {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}]}
    )


def test_pin_says_what_it_masked_and_show_masks_too(tmp_path):
    (tmp_path / "log.json").write_text(_chat("open db://app:fakepw9@localhost for ann@example.com"))
    done = run_relive("pin", "log.json", "--to", "suite", "--redact", "email", cwd=tmp_path)
    assert "Masked: secret (1), email (1)." in done.stdout
    assert not any(b"fakepw9" in data or b"ann@" in data for data in contents(tmp_path / "suite").values())
    shown = run_relive("show", "log.json", cwd=tmp_path).stdout
    assert "  user   open db://app:[REDACTED-secret-1]@localhost" in shown


@pytest.mark.parametrize("text", [_chat("hi")[:30], "plain words", ""])
def test_a_bad_file_is_one_line_and_leaves_nothing_behind(tmp_path, text):
    (tmp_path / "log.json").write_text(text)
    done = run_relive("pin", "log.json", "--to", "new/suite", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "log.json" in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_bad_line_is_named_and_the_good_ones_are_kept(tmp_path):
    (tmp_path / "log.jsonl").write_text("\n".join([_chat("a"), "{broken", _chat("b")]))
    done = run_relive("pin", "log.jsonl", "--to", "suite", cwd=tmp_path)
    assert (done.returncode, "line 2" in done.stderr, len(relive.suite(tmp_path / "suite"))) == (2, True, 2)


def _small_files_only():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))


KILLED_AT_FIRST_SYNC = (
    "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import relive.cli as c; c.main()"
)
FAULTS = {
    "full disk": ([sys.executable, "-B", "-m", "relive"], _small_files_only, 2),
    "kill": ([sys.executable, "-c", KILLED_AT_FIRST_SYNC], None, -9),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", ["pin in --to suite", "update suite --agent bot:agent --yes"])
def test_a_fault_while_writing_leaves_the_old_files_intact(tmp_path, fault, command):
    pin(tmp_path, session([call("get_a", 1)], id="a"), session([call("get_a", 1)], id="b"))
    before = contents(tmp_path / "suite")
    session([call("get_a", 2)], id="a").to_fixture(tmp_path / "in" / "0.recording.json")
    session([call("get_a", "x" * 9000)], id="b").to_fixture(tmp_path / "in" / "1.recording.json")
    (tmp_path / "bot.py").write_text(
        "import relive\n"
        "more = relive.tool(name='more', writes=False)(lambda size: 'x' * size)\n"
        "def agent(prompt, tools, case): tools['get_a'](); return more(9000 if case.name == 'b' else 1)\n"
    )
    launcher, limit, code = FAULTS[fault]
    done = subprocess.run([*launcher, *command.split()], cwd=tmp_path, preexec_fn=limit, capture_output=True)
    assert done.returncode == code, done.stderr
    after = contents(tmp_path / "suite")
    assert {name: data for name, data in after.items() if fault != "kill" or name[0] != "."} == before
    assert len(relive.suite(tmp_path / "suite")) == 2
    if fault == "kill":
        assert any((tmp_path / "suite").glob(".*"))
        run_relive(*command.split(), cwd=tmp_path)
    assert not any((tmp_path / "suite").glob(".*"))


def test_the_drafts_of_a_run_that_is_still_going_are_left_alone(tmp_path):
    (tmp_path / "suite").mkdir()
    with staging(tmp_path / "suite") as drafts:
        assert pin(tmp_path, session([call("get_a", 1)])).returncode == 0
        assert drafts.is_dir()


def test_a_tool_name_that_toml_cannot_hold_is_one_line(tmp_path):
    session([call("send_\ud800")]).to_fixture(tmp_path / "in.json")
    done = run_relive("pin", "in.json", "--to", "suite", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), (tmp_path / "suite").exists()) == (2, 1, False)
