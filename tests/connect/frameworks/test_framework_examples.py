import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.connect.frameworks.shop import instead
from tests.support.commands import relive

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai", "langgraph"])
def test_the_example_is_recorded_pinned_and_replayed(framework, model, tmp_path, monkeypatch):
    script = shutil.copy(EXAMPLES / framework / "refund_agent.py", tmp_path)
    model.script = instead(
        ("get_order", {"order_id": "1042"}), ("refund", {"order_id": "1042", "amount": 40})
    )
    live = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert live.stdout.endswith("Refunded 40 for order 1042.\n"), live.stderr
    assert relive("pin", "refund.recording.json", "--to", "replay", cwd=tmp_path).returncode == 0
    monkeypatch.delenv("OPENAI_API_KEY")

    options = ("--agent", "refund_agent:agent", "--model", "recorded", "--fail-on-drift")
    replayed = relive("run", "replay", *options, cwd=tmp_path)

    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert "1 passed" in replayed.stdout
    assert len(model.requests) == 3
