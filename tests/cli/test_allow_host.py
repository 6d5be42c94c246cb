"""`allow_hosts` reaches the guard through each way to run a suite."""

import subprocess
import sys

import pytest

from relive.authoring.pin import pin
from relive.cli.demo import record_conversations
from tests.support.commands import relive
from tests.support.loopback import Host

AGENT = """
import contextlib, socket
from relive.demo import shop

def reach():
    socket.create_connection(("localhost", {port})).close()

def agent(prompt):
    with contextlib.suppress(OSError):
        reach()
    return shop.agent(prompt)
"""
TESTS = """
import pytest, relive
from app import agent, reach

each_case = relive.pytest.replay_cases("suite")

@each_case
def test_refused(case):
    case.run(agent)

@each_case
def test_allowed(case):
    case.run(agent, allow_hosts=["localhost"])

@each_case
def test_its_own_code_is_not_the_agent(case):
    reach()
    case.run(relive.demo.shop.agent, model="recorded")
    reach()

@each_case
def test_by_hand(case):
    reach()
    case.stubs(model="recorded")
    with pytest.raises(OSError, match="allow_hosts"):
        reach()
    case.stubs()
    replies = [agent(prompt) for prompt in case.prompts]
    assert case.check(replies).passed
"""


@pytest.fixture
def host(tmp_path):
    pin(record_conversations(), tmp_path / "suite")
    with Host() as server:
        (tmp_path / "app.py").write_text(AGENT.format(port=server.port))
        yield server


@pytest.mark.parametrize("flags", [[], ["--workers", "2"]])
def test_run(host, tmp_path, flags):
    def run(*more):
        return relive("run", "suite", "--agent", "app:agent", "--fail-on-drift", *flags, *more, cwd=tmp_path)

    refused = run()
    assert (refused.returncode, host.connections) == (3, 0)
    assert f"--allow-host localhost:{host.port}" in refused.stdout
    assert run("--allow-host", "other.test", "--allow-host", f"localhost:{host.port}").returncode == 0
    settings = tmp_path / "suite" / "suite.toml"
    settings.write_text('allow_hosts = ["localhost"]\n' + settings.read_text())
    assert run("--allow-host", "other.test").returncode == 0


def test_a_url_is_no_host(host, tmp_path):
    done = relive("run", "suite", "--agent", "app:agent", "--allow-host", host.url, cwd=tmp_path)
    assert done.returncode == 2 and "--allow-host: entry 1 is no host" in done.stderr


def test_pytest(host, tmp_path):
    (tmp_path / "test_app.py").write_text(TESTS)
    plugins = ["--disable-plugin-autoload", "-p", "relive.pytest.plugin", "--relive-fail-on-drift"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *plugins], cwd=tmp_path, capture_output=True, text=True
    )
    failed = {line.split("::")[1].split("[")[0] for line in done.stdout.splitlines() if line[:6] == "FAILED"}
    assert (failed, "2 failed, 6 passed" in done.stdout) == ({"test_refused"}, True), done.stdout
