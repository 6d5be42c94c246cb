"""Which reads `pin` lets the sessions of a suite share."""

import pytest

from relive.authoring.pin import pin
from tests.support.sessions import call, session


@pytest.mark.parametrize("same_start", [True, False])
def test_reads_are_shared_only_from_one_starting_state(tmp_path, same_start):
    def reads(n):
        return [call("get_plan", "gold", id="U1"), call("get_usage", 3 if same_start else n, id="U1")]

    tools = pin([session(reads(n), id=f"s{n}") for n in range(12)], tmp_path).new_tools
    assert ["shared" in each for each in tools.values()] == [same_start] * 2
