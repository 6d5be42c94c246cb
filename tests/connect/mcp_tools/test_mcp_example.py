import json
import os
import subprocess
import sys
from pathlib import Path

from tests.connect.mcp_tools.talking import MCP
from tests.support.commands import relive
from tests.support.scripted_model import ScriptedModel, calls, says

EXAMPLE = Path(__file__).parents[3] / "examples" / "mcp"


def refunding(factor):
    def script(messages):
        answers = [message["content"] for message in messages if message["role"] == "tool"]
        if not answers:
            return calls(("get_order", {"order_id": "1042"}))
        if len(answers) == 1:
            return calls(("refund", {"order_id": "1042", "amount": json.loads(answers[0])["total"] * factor}))
        return says(answers[-1])

    return script


def test_the_example_is_recorded_pinned_and_replayed(tmp_path):
    def agent(*arguments):
        command = [sys.executable, EXAMPLE / "agent.py", *MCP, *arguments]
        env = {**os.environ, **model.env}
        finished = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=180)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def replay():
        reply = agent("replay", "replay/refund.recording.json", "--json", "verdict.json")
        return reply, json.loads((tmp_path / "verdict.json").read_text())["results"]["refund"]["status"]

    with ScriptedModel(refunding(1)) as model:
        live = agent(
            "record", "-o", "refund.recording.json", "--", sys.executable, EXAMPLE / "shop_server.py"
        )
        assert live == "Refunded 40 for order 1042.\n"
        assert relive("pin", "refund.recording.json", "--to", "replay", cwd=tmp_path).returncode == 0
        assert replay() == (live, "PASS")

        model.script = refunding(100)
        reply, status = replay()
        assert status == "FAIL"
        assert "40 -> 4000" in reply
