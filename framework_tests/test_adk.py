import pytest

AGENTS = "framework_tests.agents.adk"


@pytest.mark.parametrize("agent", ["plain", "streamed", "structured", "hands_off"])
def test_record_pin_and_run(desk, agent):
    desk.record(f"{AGENTS}:{agent}")
    desk.check("--concurrency", 2)
