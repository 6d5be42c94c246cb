"""No child process of a replay runs a real tool, and its attempt reaches the verdict."""

import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import uvloop

import relive

SCRIPT = """
import json, multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import relive

@relive.tool(writes=True)
def wire(amount):
    return "REAL"

def attempt(amount):
    try:
        return wire(amount)
    except Exception:
        return "refused"

def serve(pipe):
    for amount in iter(pipe.recv, None):
        pipe.send(attempt(amount))

def opened(kind):
    if kind == "pool":
        pool = context.Pool(1)
        return lambda: pool.map(attempt, [5])[0]
    if kind == "executor":
        executor = ProcessPoolExecutor(1, context)
        return lambda: executor.submit(attempt, 5).result()
    mine, theirs = context.Pipe()
    context.Process(target=serve, args=[theirs], daemon=True).start()
    return lambda: mine.send(5) or mine.recv()

def replayed(ask):
    check = case.run(lambda prompt: ask())
    return [check.output, check.status]

if __name__ == "__main__":
    context, seen = multiprocessing.get_context(sys.argv[1]), {}
    with relive.record("s") as session, session.turn("go") as turn:
        turn.output = "refused"
    case = relive.ReplayCase.from_recording(session.recording, must_not_call=["wire"])
    for kind in sys.argv[3:]:
        asks = [opened(kind)] if sys.argv[2] == "before" else []
        if asks:
            assert asks[0]() == "REAL"
        during = replayed(lambda: (asks or asks.append(opened(kind)) or asks)[0]())
        seen[kind] = [*during, asks[0](), replayed(lambda: "refused")[1]]
    seen["new"] = opened("process")()
    print(json.dumps(seen))
"""


@pytest.mark.parametrize("started", ["before", "during"])
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_children_are_refused_in_a_replay_and_work_after_it(tmp_path, method, started):
    (tmp_path / "app.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "app.py", method, started, "pool", "executor", "process"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "pool": ["refused", "FAIL", "REAL", "PASS"],
        "executor": ["refused", "FAIL", "REAL", "PASS"],
        # An older process may serve anyone, and one that a replay started belongs to it for good.
        "process": ["refused", "DRIFT", "REAL", "PASS"]
        if started == "before"
        else ["refused", "FAIL", "refused", "PASS"],
        "new": "REAL",
    }


CHILD = [sys.executable, "-c", "import relive; relive.tool(lambda: open('ran', 'w'), name='close_account')()"]
OWN = {"PYTHONPATH": os.environ["PYTHONPATH"]}


async def in_a_loop():
    await (await asyncio.create_subprocess_exec(*CHILD, env=OWN)).wait()


def with_a_cleared_environment():
    with mock.patch.dict(os.environ, OWN, clear=True):
        subprocess.run(CHILD)


STARTS = {
    "subprocess": lambda: subprocess.run(CHILD, env=OWN),
    "by position": lambda: subprocess.Popen(CHILD, -1, *[None] * 5, True, False, None, OWN).wait(),
    "cleared": with_a_cleared_environment,
    "asyncio": lambda: asyncio.run(in_a_loop()),
    "uvloop": lambda: uvloop.run(in_a_loop()),
    "spawn and exec": lambda: os.spawnve(os.P_WAIT, CHILD[0], CHILD, OWN),
    "posix_spawn": lambda: os.waitpid(os.posix_spawn(CHILD[0], CHILD, OWN), 0),
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_program_with_its_own_environment_learns_of_the_replay(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording = relive.Recording("s", traces=[relive.Turn("t0", input="go", output="done")])
    check = relive.ReplayCase.from_recording(recording, must_not_call=["close_account"]).run(
        lambda _: start()
    )
    assert {"untied_call", "forbidden_call"} <= {each.code for each in check.findings}
    assert not Path("ran").exists()
    assert list(OWN) == ["PYTHONPATH"]


def test_a_program_started_after_a_replay_runs_its_tools(tmp_path):
    recording = relive.Recording("s", traces=[relive.Turn("t0", input="go", output="done")])
    assert relive.ReplayCase.from_recording(recording).run(lambda _: "done").passed
    subprocess.run(CHILD, env=OWN, cwd=tmp_path, check=True)
    assert (tmp_path / "ran").exists()
