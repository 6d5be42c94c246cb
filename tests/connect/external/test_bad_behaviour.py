"""Whatever an agent does, its case gets a clear finding, the next case is unharmed, and nothing lives on."""

import signal
import subprocess
import sys
import time

import pytest

import relive
from tests.connect.external.stage import GOOD, LOOK, REFUND, is_running
from tests.support.server import free_port

KEY = "sk-" + "proj-4fJ9xQ2mL7vB1nR8tW3yZ6cD0hK5pS9a"
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to their ancestor")


def outcome(stage, way, steps, **options):
    """The verdict of a case whose last turn has these steps, with a good case after it."""
    stage.add("a_bad", [[LOOK], steps])
    stage.add("b_good")
    results = stage.run(way, **options)
    assert (results["b_good"].status, results["b_good"].findings) == ("PASS", [])
    return results["a_bad"]


@pytest.mark.parametrize(
    ("way", "step", "words"),
    [
        ("url", "raise ValueError('no luck')", "the agent crashed: ValueError: no luck"),
        ("url", "output = 502, '<h1>Bad gateway</h1>'", "HTTP status 502"),
        ("url", "output = 200, '{\"reply\": 1}'", 'is not JSON like {"output"'),
        ("url", "raise ConnectionAbortedError", "server gave no reply"),
        ("url", "output = 'x' * 2**25", "limit of 32 MiB"),
        ("url", "output = 200, '{\"output\":' + '[' * 300 + ']' * 300 + '}'", "nested more than"),
        ("command", "raise ValueError('no luck')", "ValueError: no luck"),
        ("command", "sys.exit(0)", "exited with status 0 before it replied"),
        ("command", "os.kill(os.getpid(), 9)", "exited with status 137"),
        ("command", "os.close(1); time.sleep(60)", "closed its standard output"),
        ("command", "output = 'x' * 2**25", "limit of 32 MiB"),
        ("command", 'print(\'{"error": "no luck"}\', flush=True)', "the agent crashed: no luck"),
    ],
)
def test_an_agent_that_gives_no_usable_reply_fails(stage, way, step, words):
    check = outcome(stage, way, [REFUND, step])
    assert (check.status, check.findings[0].code, check.findings[0].turn) == ("FAIL", "crash", 2)
    assert words in check.explain()


def test_a_secret_in_a_crash_is_masked(stage, way):
    explained = outcome(stage, way, [f"raise ValueError('x' * 270 + ' {KEY}')"]).explain()
    assert "ValueError" in explained
    assert KEY[:14] not in explained


def test_a_hang_is_a_time_out(stage, way):
    check = outcome(stage, way, [REFUND, "time.sleep(5)"], timeout_seconds=2, concurrency=2)
    assert (check.status, check.failures) == ("FAIL", ["the agent timed out after 2 s"])


def test_a_command_that_never_reads_a_long_turn_times_out(stage):
    stage.add("case", keys=f'prompt = "{"x " * 200_000}"')
    check = relive.suite(stage.folder)[0].run(relive.CommandAgent("sleep 60"), timeout_seconds=0.3)
    assert "timed out" in check.explain()


def test_a_refused_connection_fails_every_case_for_one_cause(stage):
    stage.add("one")
    stage.add("two")
    port = free_port()
    report = relive.suite(stage.folder).run(relive.UrlAgent(f"http://127.0.0.1:{port}/?key=hunter2"))
    assert [check.findings[0].code for check in report.results.values()] == ["crash", "crash"]
    assert report.failed == 2
    assert f"could not be reached at 127.0.0.1:{port}: Connection refused" in report.explain()
    assert "hunter2" not in report.explain()


@pytest.mark.parametrize(
    "step",
    ["print('Loading')", "print('Loading', end='')", 'print(\'{"level": "Loading", "error": "none"}\')'],
)
def test_stray_text_is_skipped_with_a_warning(stage, step):
    check = outcome(stage, "command", [step, REFUND])
    assert (check.status, check.output, [each.code for each in check.findings]) == (
        "PASS",
        "Done.",
        ["stray_output"],
    )
    assert "Loading" in check.findings[0].detail


def test_two_replies_to_one_turn_never_pass(stage):
    check = outcome(stage, "command", [REFUND, 'print(\'{"output": "a log line"}\')'])
    assert (check.status, [each.code for each in check.findings]) == ("DRIFT", ["extra_reply"])


def test_a_commands_call_after_its_reply_is_refused_and_is_drift(stage):
    check = outcome(stage, "command", [REFUND, f"import atexit; atexit.register(call, *{REFUND})"])
    assert (check.status, check.calls) == ("DRIFT", 2)
    assert "refund was called after the agent had replied" in check.explain()


def test_a_call_at_the_url_of_an_ended_case_changes_no_world(stage):
    stage.add("first", [[LOOK], [REFUND, "post.old = turn['toolsUrl']"]])
    stage.add("second", [[f"assert post(post.old + '/refund', {REFUND[1]})[0] == 410", LOOK], [REFUND]])
    results = stage.run("url")
    assert [check.status for check in results.values()] == ["PASS", "PASS"]
    (warning,) = results["second"].findings
    assert (warning.code, warning.detail) == ("left_over_call", "of first")


@pytest.mark.parametrize("body", ["b'{oops'", "[1]"])
def test_a_call_that_cannot_be_read_is_drift(stage, body):
    check = outcome(stage, "url", [REFUND, f"assert post(turn['toolsUrl'] + '/refund', {body})[0] == 400"])
    assert (check.status, [each.code for each in check.findings]) == ("DRIFT", ["unreadable_call"])


@pytest.mark.parametrize(
    "refused",
    [
        "post(turn['toolsUrl'] + 'refund', {})",
        "post(turn['toolsUrl'] + '/', {})",
        "post(turn['toolsUrl'].replace('/tools', '/refund'), {})",
        "post(turn['toolsUrl'].partition(turn['session'])[0] + 'refund', {})",
        "post(turn['toolsUrl'].replace('/tools', 'tools/refund'), {})",
        "import httpx; httpx.put(turn['toolsUrl'] + '/refund')",
        "import httpx; httpx.request('CALL', turn['mcpUrl'])",
        "import contextlib\nwith contextlib.suppress(ValueError): post(turn['toolsUrl'] + '/pay back', {})",
    ],
)
def test_any_request_that_is_refused_is_drift(stage, refused):
    check = outcome(stage, "url", [REFUND, refused])
    assert (check.status, [each.code for each in check.findings]) == ("DRIFT", ["unreadable_call"])


@pytest.mark.parametrize(("keys", "status"), [("", "DRIFT"), ('effects = "same"', "FAIL")])
def test_an_agent_that_never_calls_the_stubs_never_passes(stage, way, keys, status):
    stage.add("case", [[], []], keys)
    check = stage.run(way)["case"]
    assert check.status == status
    assert "may have run for real" in check.explain()


def with_descendants(file):
    """Steps that start a child, and an orphan in a session of its own, and write down every process id."""
    return [
        "import signal, subprocess; signal.signal(signal.SIGTERM, signal.SIG_IGN)",
        "child = subprocess.Popen(['sleep', '60']); child.returncode = 0",
        "detach = 'sleep 60 >/dev/null & echo $!'",
        "orphan = subprocess.check_output(detach, shell=True, start_new_session=True)",
        f"open('{file}.new', 'w').write(f'{{os.getpid()}} {{child.pid}} {{int(orphan)}}')",
        f"os.rename('{file}.new', '{file}')",
    ]


def until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@ON_LINUX
@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("pass", "PASS"),
        ("import atexit; atexit.register(time.sleep, 60)", "PASS"),
        ("os._exit(3)", "FAIL"),
        ("time.sleep(60)", "FAIL"),
    ],
    ids=["ends", "lingers", "crashes", "hangs"],
)
def test_no_process_outlives_its_case(stage, tmp_path, step, status):
    stage.add("case", [GOOD[0], [REFUND, *with_descendants(tmp_path / "ids"), step]])
    assert (
        stage.run("command", timeout_seconds=3 if step == "time.sleep(60)" else 60)["case"].status == status
    )
    ids = (tmp_path / "ids").read_text().split()
    assert (len(ids), list(filter(is_running, ids))) == (3, [])


@ON_LINUX
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_no_process_outlives_a_run_that_is_stopped(stage, tmp_path, stop):
    stage.add("case", [[*with_descendants(tmp_path / "ids"), "time.sleep(60)"]])
    command = [sys.executable, "-m", "relive", "run", stage.folder, *stage.flags("command")]
    # A test runner that was started in the background passes on an ignored SIGINT.
    with subprocess.Popen(
        command,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        until((tmp_path / "ids").exists)
        run.send_signal(stop)
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    until(lambda: not any(map(is_running, (tmp_path / "ids").read_text().split())))
