"""A pytest session under its suite's baseline."""

from xml.etree import ElementTree

import pytest

from tests.support.noisy_shop import FLAKY, HANDING_OVER, noisy_shop  # noqa: F401

RUN = "case.run(agent)"


@pytest.fixture
def session(shop):
    def session(before, now, *flags, body=RUN):
        shop(before, {})
        return shop.pytest(now, *flags, body=body)

    return session


def test_a_known_flaky_case_passes_and_is_listed(session):
    done = session(FLAKY, {"A0": ["forgets", "good"]}, body=f"assert case.check({RUN}.output)")
    assert done.returncode == 0 and "5 passed" in done.stdout
    for shown in ("Not worse than the baseline: 1 case", "known flaky (1):\n  A0", "attempts: 6"):
        assert shown in done.stdout


def test_allowed_drift_does_not_excuse_a_case_that_got_worse(session):
    done = session({"A0": ["drifts"]}, {"A0": ["drifts"], "A1": ["drifts"]}, "--relive-allow-drift")
    assert done.returncode == 1 and "1 failed, 3 passed, 1 drifted" in done.stdout
    assert "Worse than the baseline: A1" in done.stdout


def test_an_undecided_case_fails_and_a_session_that_stops_is_undecided(session):
    rare = {name: ["good", "forgets"] for name in ("A0", "A1", "A2")}
    done = session(rare, {"A0": ["forgets"]}, "-x")
    assert done.returncode == 1
    assert "Undecided: 1 case never passed in this run, which may be chance; 4 cases did not" in done.stdout


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_a_rise_across_the_suite_fails_the_session_and_its_junit_file(session, flags, tmp_path):
    done = session({}, HANDING_OVER, *flags, f"--junitxml={tmp_path / 'junit.xml'}")
    assert done.returncode == 1 and "1 failed, 5 passed" in done.stdout
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert "more often across the suite: an optional or unrecorded call of hand_over" in failure.text
    assert done.stdout.count("Worse than the baseline: ") == 1


def test_a_skipped_test_is_no_part_of_the_run(session):
    done = session({}, {}, body=f"pytest.skip() if case.name == 'A0' else {RUN}")
    assert done.returncode == 0 and "Not worse than the baseline in the chosen cases" in done.stdout


def test_a_test_that_calls_the_agent_itself_gets_the_plain_verdict(session):
    body = "case.check(agent(case.prompt, case.stubs().as_registry()))"
    done = session(FLAKY, {"A0": ["forgets", "good"]}, body=body)
    assert "1 failed, 4 passed" in done.stdout and "got plain verdicts" in done.stdout
