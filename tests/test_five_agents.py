"""A small run of the five agents' benchmark: with what `pin` wrote, only a worse agent fails."""

import pytest

five_agents = pytest.importorskip("benchmarks.five_agents")


@pytest.mark.parametrize("kind", five_agents.KINDS.values(), ids=five_agents.KINDS)
def test_only_a_regression_fails(kind, tmp_path):
    suite = five_agents.pin_suite(kind, tmp_path, kind.MESSAGES)
    few = [*suite][:3]
    for seed, regression in enumerate([None, *kind.REGRESSIONS], 1):
        results = five_agents.replay(kind, few, seed, regression)
        assert {each.status for each in results} == {"FAIL" if regression else "PASS"}, regression
