import pytest

AGENTS = "framework_tests.agents.lite"


@pytest.mark.parametrize("agent", ["openai", "anthropic", "gemini", "bedrock"])
def test_record_pin_and_run(desk, agent):
    desk.record(f"{AGENTS}:{agent}")
    desk.check("--concurrency", 2)
