import pytest

AGENTS = "framework_tests.agents.crew"


@pytest.mark.parametrize("agent", ["streamed", "structured"])
def test_record_pin_and_run(desk, agent):
    desk.record(f"{AGENTS}:{agent}")
    desk.check("--concurrency", 2)


def test_one_object_for_the_whole_process(desk):
    desk.record(f"{AGENTS}:shared")
    desk.check()
