"""An agent in another process, whose live model calls Relive sees only if they go to `modelUrl`."""

import shlex
import sys

import pytest

import relive
from relive.formats.fixture import load_fixture
from tests.support.accepting import command, contents

AGENT = """
import json, sys, urllib.request

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

def post(url, text):
    return opener.open(url, text.encode()).read().decode()

for line in sys.stdin:
    turn = json.loads(line)
    post(turn["toolsUrl"], '["*"]')
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": turn["prompt"]}]
    while True:
        request = json.dumps({"model": "desk", "messages": messages})
        response = post((sys.argv[1] or turn["modelUrl"]) + "/v1/chat/completions", request)
        messages.append(reply := json.loads(response)["choices"][0]["message"])
        if not reply.get("tool_calls"):
            break
        [call] = reply["tool_calls"]
        answer = post(f"{turn['toolsUrl']}/{call['function']['name']}", call["function"]["arguments"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})
    print(json.dumps({"output": reply["content"]}), flush=True)
"""


@pytest.fixture
def program(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", desk.model.openai_url)
    path = tmp_path / "agent.py"
    path.write_text(AGENT)
    urls = {"seen": "", "unseen": desk.model.anthropic_url}
    return lambda how: shlex.join([sys.executable, "-I", "-S", str(path), urls[how]])


def test_live_model_calls_become_the_recorded_ones(folder, program):
    done = command("accept", folder, "-y", "-k", "question", "--agent-command", program("seen"))
    assert "Accepted 1 case" in done.output
    kinds = [each.type for each in load_fixture(folder / "question.recording.json").select()]
    assert kinds == ["GENERATION", "TOOL", "GENERATION"]
    assert relive.suite(folder)["question"].run(relive.CommandAgent(program("seen")), model="recorded")


def test_unseen_model_calls_do_not_wipe_out_the_recorded_ones(folder, program):
    before = contents(folder)
    done = command("accept", folder, "-y", "-k", "question", "--agent-command", program("unseen"))
    assert "no model call passed through Relive" in done.output
    assert contents(folder) == before
