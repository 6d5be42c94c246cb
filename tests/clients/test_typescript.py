"""The TypeScript client and the Node examples, as a user installs them. Only the model is scripted."""

import json
import re
import sys
from contextlib import contextmanager

import pytest

from tests.adapters.external.stage import cli
from tests.clients.conftest import run
from tests.support.commands import ROOT
from tests.support.scripted_model import ScriptedModel, calls, says


def clerk(id_argument):
    """Looks the order up in the first turn, and refunds it in the second."""

    def script(messages):
        last = messages[-1]
        if last["role"] == "tool":
            return says("Refunded." if "efunded" in str(last["content"]) else "You paid 40.")
        if "refund" in str(last["content"]):
            return calls(("refund", {id_argument: "1042", "amount": 40}))
        return calls(("get_order", {id_argument: "1042"}))

    return script


def verdict(folder, *flags):
    cli("run", "replay", *flags, "--json", "verdict.json")
    return json.loads((folder / "verdict.json").read_text())["results"]["refund"]


@contextmanager
def inside(folder, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in model.env.items():
            patch.setenv(name, value)
        yield


def test_the_clients_own_tests_pass(client):
    assert re.search(r"fail 0\b", run("npm", "test", cwd=client))


def test_the_package_depends_on_nothing(project):
    assert "dependencies" not in json.loads((project / "node_modules/relive-client/package.json").read_text())


def test_an_agent_with_no_relive_code_replays_offline_from_its_chat_log(project):
    folder = project / "plain_node"
    with ScriptedModel(clerk("order_id")) as model, inside(folder, model):
        log = run("node", "chat.js", sys.executable, ROOT / "examples/mcp/shop_server.py", cwd=folder)
        (folder / "refund.jsonl").write_text(log)
        assert cli("pin", "refund.jsonl", "--to", "replay").exit_code == 0
        assert verdict(folder, "--agent-command", "node replay.js")["status"] == "PASS"
        model.script = None
        result = verdict(folder, "--agent-command", "node replay.js", "--model", "recorded")
    assert (result["status"], result.get("findings")) == ("PASS", None)
