import subprocess
import sys

import pytest

from relive.cli.demo import record_conversations
from relive.suites.pin import pin

HEADER = """
import asyncio, pytest, relive
from relive.demo import shop

@relive.pytest.replay_cases({source!r})
"""
LOOP = "def test_shop(case):\n    output = [shop.{agent}(prompt) for prompt in case.prompts]\n"
CHECKED = LOOP + "    result = case.check(output)\n    assert result.passed, result.explain()\n"
RUN = "def test_shop(case):\n    assert case.run(shop.{agent}).passed\n"


@pytest.fixture
def run(pytester):
    pin(record_conversations(), pytester.path / "suite")

    def run(body, *flags, source="suite"):
        pytester.makepyfile(HEADER.format(source=source) + body)
        result = pytester.runpytest_subprocess("-p", "no:anyio", "-p", "no:langsmith_plugin", *flags)
        result.counts = {name: count for name, count in result.parseoutcomes().items() if "warn" not in name}
        return result

    return run


@pytest.mark.parametrize("body", [CHECKED, LOOP, RUN], ids=["checked", "never checked", "case.run"])
def test_each_case_is_a_test_that_is_held_to_its_verdict(run, body):
    result = run(body.format(agent="agent_in_cents"), "-v")
    assert (result.ret, result.counts) == (1, {"passed": 1, "failed": 1})
    result.stdout.fnmatch_lines(["*test_shop[[]order-status[]] PASSED*", "*amount: 40 -> 4000*"])


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_drift_is_an_outcome_of_its_own(run, flags):
    result = run(CHECKED.format(agent="agent_renamed"), *flags)
    assert (result.ret, result.counts) == (0, {"drifted": 2})
    result.stdout.fnmatch_lines(
        ["*DRIFT: these cases could not be fully tested*", "*it looks like get_order*"]
    )


def test_drift_can_fail_the_run(run):
    result = run(RUN.format(agent="agent_renamed"), "--relive-fail-on-drift")
    assert (result.ret, result.counts) == (1, {"failed": 2})


def test_the_users_own_assertion_fails_in_a_clean_world(run):
    assert run(CHECKED.format(agent="agent") + "    assert 'sorry' in output[0]\n").counts == {"failed": 2}


def test_a_test_that_does_nothing_is_not_green(run):
    assert run("def test_shop(case): pass").counts == {"failed": 2}


@pytest.mark.parametrize(("source", "message"), [(".", "*no cases*"), ("nightly", "*RELIVE_HOST*")])
def test_an_empty_suite_or_missing_credentials_is_an_error_and_not_a_skip(run, source, message):
    result = run("def test_shop(case): pass", source=source)
    assert result.ret == 2
    result.stdout.fnmatch_lines([message])


def test_the_plugin_imports_nothing_else_of_relive():
    code = (
        "import sys, relive.pytest.plugin; print(*sorted(m for m in sys.modules if m.startswith('relive')))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert loaded == ["relive", "relive.pytest", "relive.pytest.plugin"]
