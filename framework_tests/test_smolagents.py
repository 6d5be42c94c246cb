import pytest

AGENTS = "framework_tests.agents.smol"


@pytest.mark.parametrize("agent", ["calling", "streamed", "code"])
def test_record_pin_and_run(desk, agent):
    desk.record(f"{AGENTS}:{agent}")
    desk.check("--concurrency", 2)


def test_tools_that_are_called_in_text_need_stubs(desk):
    desk.record(f"{AGENTS}:bare_code")
    desk.check_needs_stubs()
