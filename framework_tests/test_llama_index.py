import pytest

AGENTS = "framework_tests.agents.llama"


@pytest.mark.parametrize("agent", ["plain", "streamed", "structured", "hands_off"])
def test_record_pin_and_run(desk, agent):
    desk.record(f"{AGENTS}:{agent}")
    desk.check("--concurrency", 2)


def test_tools_that_are_called_in_text_need_stubs(desk):
    desk.record(f"{AGENTS}:react")
    desk.check_needs_stubs()
