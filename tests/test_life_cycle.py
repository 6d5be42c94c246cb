"""A small run of the life-cycle benchmark: with what `pin` wrote, only a worse agent fails."""

import pytest

import relive

lifecycle = pytest.importorskip("benchmarks.lifecycle")


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("support")
    recordings = lifecycle.record_sessions(30, lifecycle.Behaviour(questions=True))
    lifecycle.pin_suite(recordings, folder, live=True)
    return relive.suite(folder)


@pytest.fixture(scope="module")
def refunds(suite):
    return relive.ReplaySuite([*lifecycle.harness.calling(suite, "refund")][:3])


def statuses(suite, sandbox=None, **behaviour):
    behaviour = lifecycle.Behaviour(seed=2, questions=True, **behaviour)
    return [
        each.status for each in lifecycle.replay(suite, behaviour, user=lifecycle.customer, sandbox=sandbox)
    ]


def test_the_unchanged_agent_never_fails(suite):
    found = statuses(suite)
    # So few sessions lack some of the catalogue, and a look at such a product is DRIFT.
    assert "FAIL" not in found
    assert found.count("PASS") >= 25


@pytest.mark.parametrize("regression", lifecycle.REGRESSIONS)
def test_a_regression_fails(refunds, regression):
    assert statuses(refunds, lifecycle.sandbox, regression=regression) == ["FAIL"] * 3


def test_other_writes_may_reach_the_same_state(refunds):
    by_state = relive.ReplaySuite(
        relive.ReplayCase.from_recording(
            case.recording(), effects="state", tools={"send_email": {"text": ["subject", "body"]}}
        )
        for case in refunds
    )
    assert statuses(by_state, lifecycle.sandbox, split_refunds=True) == ["PASS"] * 3
