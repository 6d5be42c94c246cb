import os
import platform
import subprocess
import sys
import threading
from contextlib import suppress
from os import _exit as imported_by_name

import pytest

from relive import ReplaySuite
from tests.run.desk import desk, recording, unchanged
from tests.support.commands import relive
from tests.support.sessions import codes


def swallowing():
    with suppress(BaseException):
        os._exit(0)


def on_a_thread():
    thread = threading.Thread(target=swallowing)
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    "leave",
    [
        lambda: os._exit(3),
        lambda: imported_by_name(3),
        swallowing,
        on_a_thread,
        lambda: os.execl(sys.executable, "python", "-c", "1/0"),
    ],
)
def test_an_agent_that_ends_the_process_fails_its_case_and_no_other(leave):
    real, first, second = os._exit, desk(), desk()

    def agent(prompt, tools, case):
        if case is first:
            leave()
        return unchanged(prompt, tools)

    left, stayed = ReplaySuite([first, second]).run(agent).results.values()
    assert (left.status, stayed.status) == ("FAIL", "PASS") and "process_exit" in codes(left)
    assert os._exit is real is imported_by_name


def test_a_sandbox_that_exits_with_success_is_an_error():
    from relive import ReliveError

    with pytest.raises(ReliveError, match="no verdict"):
        desk().run(unchanged, sandbox=lambda case: sys.exit(0))


@pytest.fixture
def folder(tmp_path):
    recording().to_fixture(tmp_path / "suite" / "desk.recording.json")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("update", "from os import _exit\ndef agent(prompt): _exit(0)"),
        ("run", "import os\nos._exit(0)"),
        ("run", f"import {os.name} as system\ndef agent(prompt): system._exit(0)"),
        pytest.param(
            "run",
            "import ctypes\ndef agent(prompt): ctypes.CDLL(None).exit(0)",
            marks=pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc"),
        ),
    ],
)
def test_a_command_that_the_agent_ends_does_not_succeed(folder, command, source):
    (folder / "leaver.py").write_text(source)
    assert relive(command, "./suite", "--agent", "leaver:agent", cwd=folder).returncode == 1


def test_the_command_ends_after_a_time_out_whatever_the_agent_left_running(folder):
    (folder / "stuck.py").write_text(
        "import threading\n"
        "def agent(prompt):\n"
        "    threading.Thread(target=threading.Event().wait, daemon=False).start()\n"
        "    threading.Event().wait()\n"
    )
    done = relive("run", "./suite", "--agent", "stuck:agent", "--timeout", "0.3", cwd=folder)
    assert done.returncode == 1 and "timed out" in done.stdout


def test_python_ends_after_a_time_out_in_a_thread_pool(folder):
    program = (
        "import concurrent.futures as f, relive, time\n"
        "agent = lambda prompt: f.ThreadPoolExecutor().submit(time.sleep, 900).result()\n"
        "print(relive.suite('./suite').run(agent, timeout_seconds=1).failed)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "1\n"
