"""`relive record` around real programs."""

import json
import os
import signal
import subprocess
import sys

import pytest

import relive
from relive.messages.apis.api import Wire
from tests.connect.external.stage import cli
from tests.connect.external.test_bad_behaviour import until
from tests.support.bare_agents import desk_model
from tests.support.commands import PYTHONPATH
from tests.support.commands import relive as run_relive
from tests.support.scripted_model import ScriptedModel, says

TURNS = '{"prompt": "I left L7", "history": []}\n{"prompt": "Yes", "history": [1]}\n'
CLIENTS = ("chat", "responses", "anthropic", "gemini", "bedrock")
EACH_SDK = f"""
from tests.support.bare_agents import BareAgent
for client in {CLIENTS}:
    for stream in (False, True):
        agent = BareAgent(client, stream)
        agent("I left L7", []), agent("Yes", [1])
        assert agent.ran == ["find_locker", "refund"]
"""
ASKS = """
import json, os, signal, sys, urllib.request
def ask(*said, key="test"):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, body, {"Authorization": f"Bearer {key}"})).read()
"""


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ScriptedModel(desk_model()) as model:
        for name, value in {**model.env, "PYTHONPATH": PYTHONPATH}.items():
            monkeypatch.setenv(name, value)
        yield model


def record(code, *flags, **options):
    return run_relive("record", "--to", "out", *flags, "--", sys.executable, "-c", code, **options)


def recordings(tmp_path):
    return [relive.load_fixture(path) for path in sorted((tmp_path / "out").glob("*.json"))]


def test_each_sdk_is_recorded_streamed_or_not(model, tmp_path):
    done = record(EACH_SDK)
    assert done.returncode == 0, done.stderr
    found = recordings(tmp_path)
    assert len({each.generations()[0].name for each in found}) == 5
    assert [
        [(turn.input, turn.tool_calls[0].name, turn.output) for turn in each.traces] for each in found
    ] == [[("I left L7", "find_locker", "Shall I refund the deposit?"), ("Yes", "refund", "Refunded.")]] * 10
    assert all(call.captured for each in found for call in each.tool_calls())


def test_a_program_goes_from_recording_to_verdicts(model, tmp_path):
    program = f"{sys.executable} -m tests.support.bare_agents urllib"
    done = run_relive("record", "--to", "out", *program.split(), input=TURNS)
    assert json.loads(done.stdout.splitlines()[1]) == {"output": "Refunded. Ran 2."}
    assert done.stderr.splitlines() == [
        "Recorded 1 conversation in out.",
        "Next: relive pin out --to tests/replay",
    ]
    assert cli(*done.stderr.splitlines()[-1].split()[2:]).exit_code == 0

    def verdict(source):
        (check,) = (
            relive.suite("tests/replay").run(relive.CommandAgent(program), model=source).results.values()
        )
        return check.status, check.output[-6:]

    assert verdict("live") == ("PASS", "Ran 0.")
    model.script = desk_model(4000)
    assert (verdict("live"), verdict("recorded")) == (("FAIL", "Ran 0."), ("PASS", "Ran 0."))


def test_secrets_are_masked_and_an_earlier_recording_is_kept(model, tmp_path):
    key = "q7Lm2xV9pT4z"
    model.script = lambda _: says(f"I saw {key}.")
    for _ in range(2):
        record(f"{ASKS}ask('I am ann@example.com', key={key!r})", "--redact", "email")
    texts = [path.read_text() for path in (tmp_path / "out").iterdir()]
    assert [key in text or "ann@" in text for text in texts] == [False, False]
    model.script = lambda _: Wire(401, {}, f"Wrong key {key}".encode())
    last_line = record(f"{ASKS}ask('Hi', key={key!r})").stderr.splitlines()[-1]
    assert "no turn finished: HTTP 401: Wrong key" in last_line
    assert key not in last_line


@pytest.mark.parametrize(("end", "code"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_a_program_that_dies_loses_only_its_open_turn(model, tmp_path, end, code):
    script = model.script
    model.script = lambda messages: says("Yes?") if len(messages) == 1 else script(messages)
    done = record(f"{ASKS}ask('Hello'); ask('Hello', 'Yes?', 'I left L7'); {end}")
    assert (done.returncode, [each.user_messages() for each in recordings(tmp_path)]) == (code, [["Hello"]])
    assert "Left out 1 turn that did not finish" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_signal_reaches_the_program_and_loses_nothing(model, tmp_path, stop):
    model.script = lambda _: says("Yes?")
    code = f"""{ASKS}
for each in (signal.SIGINT, signal.SIGTERM):
    signal.signal(each, lambda number, _: (ask("Last words"), sys.exit(number)))
ask("Hello")
sys.stdin.read()"""
    command = [sys.executable, "-m", "relive", "record", "--to", "out", sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        until(lambda: recordings(tmp_path))
        process.send_signal(stop)
        process.wait(60)
    expected = (-stop, 1) if stop == signal.SIGKILL else (stop, 2)
    assert (process.returncode, len(recordings(tmp_path))) == expected


def test_the_program_has_the_terminal_and_gets_ctrl_c_once(model):
    import pty

    code = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", all(map(os.isatty, range(3))))
signal.sigwait([signal.SIGINT])
print("again", signal.sigtimedwait([signal.SIGINT], 0.3))"""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "relive", "record", "--to", "out", sys.executable, "-c", code]
    with (
        subprocess.Popen(command, preexec_fn=lambda: os.login_tty(theirs)) as process,
        os.fdopen(ours, "r+b", 0) as tty,
    ):
        os.close(theirs)
        assert tty.readline().strip() == b"ready True"
        tty.write(b"\x03")
        assert tty.readline().strip().endswith(b"again None")
        assert process.wait(60) == 0


def test_it_says_why_nothing_was_recorded(model, tmp_path):
    done = record("print('Hi')")
    assert (done.returncode, done.stdout, (tmp_path / "out").exists()) == (0, "Hi\n", False)
    assert "no request came through Relive" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--to", "out", "no-such-program"], "cannot start it"),
        (["--to", "out", "--redact", "(", "touch", "ran"], "("),
        (["--to", "/dev/null/out", "touch", "ran"], "cannot write"),
    ],
)
def test_a_wrong_argument_is_reported_before_the_program_runs(model, tmp_path, arguments, problem):
    done = run_relive("record", *arguments)
    assert (done.returncode, problem in done.stderr, (tmp_path / "ran").exists()) == (2, True, False)
