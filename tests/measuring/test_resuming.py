"""A measurement in processes of its own: stopped and resumed, on workers, and with other kinds of agent."""

import base64
import json
import signal
import subprocess
import sys
import zlib
from datetime import date

import pytest

from relive.authoring.pin import pin
from relive.suites.baseline import read_baseline
from tests.support.accepting import Desk, Hotel, command, connected, contents
from tests.support.commands import relive as cli
from tests.support.scripted_model import ScriptedModel, calls, says
from tests.support.sessions import call, session

APP = """
import os, pathlib, time, uuid

def agent(prompt, tools):
    with open("made.txt", "a") as file:
        print(prompt, file=file)
    if len(pathlib.Path("made.txt").read_text().split()) == 4 and os.path.exists("signal.log"):
        os.kill(os.getpid(), int(pathlib.Path("signal.log").read_text()))
        time.sleep(30)
    tools["book"](room=prompt, reference=str(uuid.uuid4()), password="fakepw-3f9a1c77")
    return "Booked."
"""
PROGRAM = """
import json, sys, urllib.request, uuid
for line in sys.stdin:
    turn = json.loads(line)
    given = {"room": turn["prompt"], "reference": str(uuid.uuid4()), "password": "fakepw-3f9a1c77"}
    answer = json.load(urllib.request.urlopen(turn["toolsUrl"] + "/book", json.dumps(given).encode()))
    print(json.dumps({"output": answer["output"]}), flush=True)
"""
REFERENCE = "0b5c1f0e-7d2a-4c11-9e53-6a8f2d4b7c9{}"


@pytest.fixture
def update(tmp_path):
    """Two cases, three times each. The result's `made` is how many attempts it began."""
    recordings = [
        session(
            [call("book", "ok", room=room, reference=REFERENCE.format(room[-1]), password="fakepw-1")],
            id=room,
        )
        for room in ("R1", "R2")
    ]
    for each in recordings:
        each.traces[0].input = each.session_id
    pin(recordings, tmp_path / "suite")
    (tmp_path / "app.py").write_text(APP)

    def update(*flags, agent=("--agent", "app:agent"), **options):
        (tmp_path / "made.txt").write_text("")
        done = cli("update", "suite", *agent, "--repeat", 3, *flags, cwd=tmp_path, **options)
        done.made = len((tmp_path / "made.txt").read_text().split())
        baseline = read_baseline(tmp_path / "suite")
        done.passes = baseline and {id: each.passes for id, each in baseline.cases.items()}
        return done

    return update


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_measurement_goes_on_where_it_was(update, tmp_path, number):
    before = contents(tmp_path / "suite")
    (tmp_path / "signal.log").write_text(str(int(number)))
    stopped = update("--yes")
    assert stopped.returncode == (-9 if number == signal.SIGKILL else 130)
    assert contents(tmp_path / "suite") == before
    done = update("--yes", "--concurrency", 2)
    assert (done.returncode, done.made, done.passes) == (0, 3, {"R1": 3, "R2": 3}), done.stderr
    assert "3 attempts to make.\nAn earlier run made the other 3." in done.stdout
    assert list(contents(tmp_path / ".relive_cache")) == [".gitignore"]


def test_attempts_outlive_a_no_but_not_a_change(update, tmp_path):
    def git(*arguments):
        settings = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True)

    def edit(name):
        (tmp_path / name).write_text((tmp_path / name).read_text() + "\n# edited\n")

    (tmp_path / "prompt.txt").write_text("Be brief.")
    git("init", "-q")
    git("add", "prompt.txt", "suite")
    git("commit", "-qm", "Start")
    assert (update(input="n\n").made, update(input="n\n").made) == (6, 0)
    assert ".relive_cache" not in git("status", "--porcelain", "-uall")
    kept = list(tmp_path.glob(".relive_cache/*/*"))
    assert len(kept) == 6 and not any(b"3f9a1c77" in readable(path) for path in kept)
    assert "Pinned" not in cli("pin", ".relive_cache", "--to", "other", cwd=tmp_path).stdout
    edit("suite/R1.case.toml")
    assert update(input="n\n").made == 3
    edit("prompt.txt")
    assert update(input="n\n").made == 6


def readable(path):
    return path.read_bytes() + zlib.decompress(base64.b64decode(json.loads(path.read_bytes())["session"]))


def test_outside_git_an_edit_of_the_code_or_another_option_is_seen_too(update, tmp_path):
    update("-k", "R1", input="n\n")
    assert update("-k", "R1", "--timeout", 99, input="n\n").made == 3
    (tmp_path / "app.py").write_text(APP.replace("Booked", "It is booked"))
    assert update("-k", "R1", input="n\n").made == 3


def test_attempts_in_another_environment_or_with_other_libraries_are_not_reused(update, tmp_path):
    def made(**env):
        return update("-k", "R1", input="n\n", env=env).made

    assert made(MODEL="small") == 3
    assert made(MODEL="small", SHLVL="7", OPENAI_API_KEY="renewed") == 0
    assert made(MODEL="large") == 3
    (tmp_path / "sdk-2.0.dist-info").mkdir()
    assert made(MODEL="large") == 3


def test_on_workers_and_for_some_cases(update, tmp_path):
    (tmp_path / "suite/baseline.json").write_text('{"cases": {"R2": {"attempts": 9, "passes": 7}}}')
    done = update("--yes", "-k", "R1", "--workers", 1)
    assert (done.returncode, done.made, done.passes) == (0, 3, {"R1": 3, "R2": 7}), done.stderr


def test_a_program_is_measured_and_a_damaged_baseline_replaced(update, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "suite/baseline.json").write_text("<<<<<<< ours")
    done = update("--yes", agent=("--agent-command", f"{sys.executable} -S program.py"))
    assert (done.returncode, done.passes) == (0, {"R1": 3, "R2": 3}), done.stdout + done.stderr


def test_nothing_is_written_over_an_edit_that_was_made_meanwhile(bench):
    def act(parcel, tools, n):
        if n == 5:
            (bench.folder / "P-101.case.toml").write_text('says = ["sorry"]\n')
        return tools["repay"](parcel=parcel)

    bench.pin(act, {"repay": "ok"})
    done = bench.update(act, "--yes")
    assert (done.exit_code, read_baseline(bench.folder)) == (2, None) and "changed meanwhile" in done.output


def test_each_attempt_has_a_simulated_user_of_its_own(bench):
    asked = []

    def llm(messages):
        asked.append(messages)
        return json.dumps({"action": "end"})

    def act(parcel, tools, n):
        tools["repay"](parcel=parcel)
        return "It is repaid. Is there anything else?" if n else "Done."

    bench.pin(act, {"repay": "ok"}, ["P-101"])
    bench.update(act, "--user", "simulated", llm=llm)
    assert (len(asked), bench.passes()) == (5, {"P-101": (5, 5)})


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ScriptedModel() as model:
        desk = Desk(Hotel(), connected(model), "Today is 2020-02-03. Claims close on 2020-06-01.")
        desk.pinned(tmp_path / "suite")
        yield desk


@pytest.mark.parametrize("model", ["live", "recorded"])
def test_the_day_in_a_prompt_is_ignored_and_a_new_deadline_is_not(desk, tmp_path, model):
    flags = ("suite", "--repeat", 3, "--yes", "-k", "question", "--model", model)
    desk.prompt = desk.prompt.replace("06-01", "07-01")
    command("update", *flags, agent=desk)
    assert "ignore_in_prompt" not in (tmp_path / "suite/suite.toml").read_text()
    desk.prompt = f"Today is {date.today()}. Claims close on 2020-06-01."
    done = command("update", *flags, agent=desk)
    assert "# the prompt has the day of the run there" in done.output
    assert read_baseline(tmp_path / "suite").cases["question"].passes == (3 if model == "live" else 1)
    assert command("run", "suite", "--model", "recorded", agent=desk).exit_code == 0


def test_a_bare_model_is_measured_and_the_recorded_one_leaves_its_baseline(desk, tmp_path):
    desk.model.script = lambda asked: (
        says("It is confirmed.")
        if asked[-1]["role"] == "tool"
        else calls(("get_booking", {"booking_id": "B-31"}))
    )
    flags, before = ("suite", "--repeat", 2, "-k", "question"), len(desk.model.requests)
    command("update", *flags, "--agent-model", "small", "--agent-model-url", desk.model.openai_url)
    live = read_baseline(tmp_path / "suite")
    assert (live.cases["question"].passes, len(desk.model.requests) - before) == (2, 4)
    assert "and stays" in command("update", *flags, "--model", "recorded", agent=desk).output
    assert read_baseline(tmp_path / "suite") == live
