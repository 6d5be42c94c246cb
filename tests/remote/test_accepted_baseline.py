"""`accept` keeps a scenario set's baseline true, as it does a folder's."""

import pytest

from relive.suites.baseline import gate_of
from relive.suites.suite import open_suite
from tests.accept.test_baseline_upkeep import REWORDED, desk, excused  # noqa: F401
from tests.support.accepting import command
from tests.support.server import ON_SQLITE


@ON_SQLITE
@pytest.mark.parametrize(
    ("agent", "flags", "kept"),
    [(REWORDED, (), ["R1", "R2"]), (desk(amount=50), ("--case", "R1"), ["R2"])],
    ids=["reworded", "changed"],
)
def test_only_a_case_that_asks_for_something_else_loses_its_entry(project, excused, cli, agent, flags, kept):  # noqa: F811
    cli("push", "suite", "--name", "set")
    done = command("accept", "set", "--yes", *flags, agent=agent)
    assert "Accepted" in done.output and ("measure again" in done.output) == ("R1" not in kept)
    assert [case.name for case in open_suite("set").cases if gate_of(case, "live")] == kept
    cli("snapshot", "set", "--to", "suite")
    assert excused() == kept
