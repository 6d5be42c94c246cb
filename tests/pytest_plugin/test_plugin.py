import subprocess
import sys

import pytest

from relive.authoring.pin import pin
from relive.cli.demo import record_conversations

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


@pytest.mark.parametrize("body", [CHECKED, RUN], ids=["checked", "case.run"])
def test_each_case_is_a_test_that_is_held_to_its_verdict(run, body):
    result = run(body.format(agent="agent_in_cents"), "-v")
    assert (result.ret, result.counts) == (1, {"passed": 1, "failed": 1})
    result.stdout.fnmatch_lines(["*test_shop[[]order-status[]] PASSED*", "*amount: 40 -> 4000*"])


def test_a_test_that_never_checks_is_held_to_its_writes_and_earns_no_pass_for_a_reply(run):
    result = run(LOOP.format(agent="agent_in_cents"))
    assert (result.ret, result.counts) == (1, {"failed": 2})
    result.stdout.fnmatch_lines(["DRIFT order-status", "*check() got no reply*", "*amount: 40 -> 4000*"])


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_drift_is_an_outcome_of_its_own(run, flags):
    result = run(CHECKED.format(agent="agent_renamed"), "--relive-allow-drift", *flags)
    assert (result.ret, result.counts) == (0, {"drifted": 2})
    result.stdout.fnmatch_lines(
        ["*DRIFT: these cases could not be fully tested*", "*it looks like get_order*"]
    )


@pytest.mark.parametrize("flags", [[], ["--relive-allow-drift", "--relive-fail-on-drift"]])
def test_drift_fails_the_run(run, flags):
    result = run(RUN.format(agent="agent_renamed"), *flags)
    assert (result.ret, result.counts) == (1, {"failed": 2})


def test_allowed_drift_excuses_no_refusal_to_run(run, pytester):
    (pytester.path / "suite/order-status.case.toml").write_text('effects = "state"')
    (pytester.path / "suite/refund-flow.case.toml").write_text('judge = ["It is polite"]')
    calls = ("shop.agent", "shop.agent, no_such_option=1", "None", "shop.agent, repeat=0")
    tests = (f"def test_{n}(case):\n    assert case.run({call}).passed\n" for n, call in enumerate(calls))
    result = run("@relive.pytest.replay_cases('suite')\n".join(tests), "--relive-allow-drift")
    assert (result.ret, result.counts) == (1, {"failed": 8})


def test_the_users_own_assertion_fails_in_a_clean_world(run):
    assert run(CHECKED.format(agent="agent") + "    assert 'sorry' in output[0]\n").counts == {"failed": 2}


def test_a_test_that_does_nothing_is_not_green(run):
    assert run("def test_shop(case): pass").counts == {"failed": 2}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (".", "*no cases*"),
        ("nightly", "*RELIVE_HOST*"),
        ("suit", "suit: no such folder (did you mean suite[?])"),
    ],
)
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


FLAKY = """def test_shop(case):
    runs = []

    def agent(prompt):
        runs.append(prompt)
        return (shop.agent_in_cents if len(runs) <= len(case.prompts) else shop.agent)(prompt)

"""


@pytest.mark.parametrize(
    "body",
    [
        "case.run(agent, repeat=3)",
        "[case.run(agent) for _ in range(3)]",
        "case.check(case.run(agent, repeat=3).output)",
    ],
)
def test_a_failed_attempt_fails_the_test_although_the_last_one_was_good(run, body):
    assert run(f"{FLAKY}    {body}\n", "-k", "refund").counts == {"failed": 1, "deselected": 1}


def test_a_test_may_show_that_a_broken_agent_fails_before_it_runs_the_good_one(run):
    body = "def test_shop(case):\n    case.run(shop.agent_in_cents)\n    assert case.run(shop.agent)\n"
    assert run(body).counts == {"passed": 2}


def test_drift_excuses_only_an_assert_of_the_verdict(run):
    endings = {
        "drifted": [
            "assert result",
            "assert result.status == 'PASS', result.explain()",
            "assert result.passed and 'sorry' in result.output",
            "assert not result.drift",
            "pytest.fail(result.explain())",
        ],
        "failed": [
            "assert 'door code' in (result.output or ''), result.explain()",
            "assert result.status != 'FAIL' and result.calls == 99",
            "assert result.status == 'DRIFT'; {}['key']",
            "pytest.fail('the reply is rude')",
        ],
    }
    tests = [
        f"def test_{outcome}_{number}(case):\n    result = case.run(shop.agent_renamed)\n    {ending}\n"
        for outcome, listed in endings.items()
        for number, ending in enumerate(listed)
    ]
    flags = "-v", "-k", "order-status", "--relive-allow-drift"
    result = run("@relive.pytest.replay_cases('suite')\n".join(tests), *flags)
    assert result.counts == {"drifted": 5, "failed": 4, "deselected": 9}
    result.stdout.no_re_match_line(r"\S*test_failed\S* DRIFT |\S*test_drifted_\S* FAILED")


@pytest.mark.parametrize("leave", ["os._exit(0)", "sys.exit(3)"])
def test_a_test_that_ends_the_process_fails(run, leave):
    body = f"def test_shop(case):\n    import os, sys\n    case.run(shop.agent)\n    {leave}\n"
    result = run(body)
    assert (result.ret, result.counts) == (1, {"failed": 2})


@pytest.mark.parametrize("own", ["linter.check(result)", "first.passed"])
def test_drift_does_not_excuse_an_assert_that_only_looks_like_the_verdict(run, own):
    body = (
        "def test_shop(case):\n"
        "    linter = type('Linter', (), {'check': lambda *_: False})()\n"
        "    first = case.run(lambda prompt: 1 / 0)\n"
        "    result = case.run(lambda prompt, tools: tools['unknown']())\n"
        f"    assert result.status == 'DRIFT'\n    assert {own}\n"
    )
    result = run(body, "--relive-allow-drift")
    assert result.counts == {"failed": 2}
    result.stdout.fnmatch_lines([f">*assert {own}"])
