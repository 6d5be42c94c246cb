import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from framework_tests.desk import SESSIONS
from framework_tests.desk_model import desk_model

AGENT = Path(__file__).parent / "vercel_ai" / "agent.js"


@pytest.mark.parametrize("kind", ["plain", "streamed"])
def test_record_pin_and_run(desk, kind):
    command = ["node", str(AGENT), kind]
    desk.provider.start_over(desk_model())
    for prompts in SESSIONS.values():
        lines = "".join(f"{json.dumps({'prompt': each})}\n" for each in prompts)
        record = [sys.executable, "-m", "relive", "record", "--to", desk.folder, "--", *command]
        subprocess.run(record, input=lines, text=True, check=True, timeout=60)
    desk.pin("--agent-command", shlex.join(command))
    desk.check("--concurrency", 2)
