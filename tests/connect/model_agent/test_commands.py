"""`--agent-model` in each place where a suite runs."""

import json
import subprocess
import sys
from functools import partial

import pytest
from click.testing import CliRunner

import relive
from relive.authoring.pin import pin
from relive.cli import main
from relive.formats.chats.chat_log import from_chat
from relive.messages.apis.api import ModelReply, Wire
from tests.connect.model_agent.shop import TOOLS, answered, clerk, log, user
from tests.support import commands
from tests.support.scripted_model import calls, says


@pytest.fixture
def suite(tmp_path):
    """Only its third session shows `close_account`, and none has tool definitions."""
    other = {
        "id": "other",
        "messages": [user("Leave"), *answered("close_account", {}, "ok"), says("Closed.")],
    }
    pin(map(from_chat, [log("A1", tools=None), log("A2", tools=None), other]), tmp_path / "suite")
    return tmp_path / "suite"


def flags(model, name="small"):
    return ["--agent-model", name, "--agent-model-url", model.openai_url, "-k", "A1 or A2"]


def invoke(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)])


def names_offered(model):
    return {tuple(tool["function"]["name"] for tool in each["tools"]) for each in model.requests}


def test_a_baseline_says_what_another_model_costs(model, suite, tmp_path):
    before, markdown, html = (tmp_path / name for name in ("big.json", "small.md", "small.html"))
    first = invoke("run", suite, *flags(model, "big"), "--json", before)
    assert first.exit_code == 0 and "run with: agent model big\ntokens: 120\n" in first.output
    model.script = lambda asked: ModelReply(
        clerk(asked, 2 if "A2" in str(asked) else 1), {"input": 4, "output": 1}
    )
    second = invoke("run", suite, *flags(model), "--baseline", before, "--markdown", markdown, "--html", html)
    assert second.exit_code == 1
    for text in (second.output, markdown.read_text(), html.read_text().replace("&gt;", ">")):
        assert "agent model: big -> small\npass rate: 100.0% -> 50.0%" in text
        assert "total tokens: 120 -> 40 (-67%), over 2 cases\ntotal seconds: " in text


def test_a_conversation_that_broke_off_does_not_look_cheap(model, agent, suite):
    cases = relive.ReplaySuite(list(relive.suite(suite))[:2])
    before = cases.run(agent, repeat=2)
    model.script = lambda asked: Wire(400, {}, b"") if "A2" in str(asked) and len(asked) > 2 else clerk(asked)
    now = cases.run(agent)
    comparison = now.compare(before)
    assert "total tokens: 60 -> 60 (+0%), over 1 case\n" in comparison.explain()
    assert comparison.total_seconds.before == pytest.approx(before.results["A1"].seconds / 2, abs=1e-3)


@pytest.mark.parametrize("how", ["flags", "import", "ray"])
def test_workers_offer_the_whole_suites_tools(model, suite, tmp_path, how):
    (tmp_path / "mine.py").write_text(
        f"import relive\nagent = relive.ModelAgent('small', {model.openai_url!r})"
    )
    agent = ["--agent", "mine:agent", "-k", "A1 or A2"] if how == "import" else flags(model)
    executor = ["--executor", "ray", "--workers", 1] if how == "ray" else ["--workers", 2]
    done = commands.relive("run", suite, *agent, *executor, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("--tool-definitions")) == (0, 1), done.stderr
    assert "2 passed" in done.stdout and names_offered(model) == {("close_account", "get_order", "refund")}


def test_accept_records_the_models_calls_and_they_replay_offline(model, suite, tmp_path, monkeypatch):
    monkeypatch.setenv("RELIVE_AGENT_KEY", "plain-words-as-a-key")
    (prompt := tmp_path / "prompt.txt").write_text("Be brief.")
    accepted = invoke("accept", suite, *flags(model), "--system-prompt", prompt, "--yes")
    assert "Accepted 2 cases" in accepted.output, accepted.output
    call = relive.suite(suite)["A1"].recording().generations()[-1]
    assert (call.model, call.input[0]["content"], call.usage["total"]) == ("small", "Be brief.", 15)
    assert not any("plain-words" in path.read_text() for path in suite.iterdir() if path.is_file())
    model.requests.clear()
    offline = invoke("run", suite, *flags(model), "--model", "recorded", "--fail-on-drift")
    assert (offline.exit_code, model.requests) == (0, []), offline.output
    model.script = lambda _: Wire(400, {}, b"no credit")
    assert "Nothing was changed" in invoke("accept", suite, *flags(model), "--case", "A1", "--yes").output


def test_update_follows_a_tool_that_the_definitions_rename(model, suite, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps(TOOLS).replace("get_order", "fetch_order"))
    model.script = lambda asked: (
        calls(("fetch_order", {"id": asked[1]["content"][-3:-1]})) if len(asked) == 2 else clerk(asked)
    )
    updated = invoke("update", suite, *flags(model), "--tool-definitions", tools, "--yes")
    assert 'renamed_from = "get_order"' in (suite / "suite.toml").read_text(), updated.output
    assert "2 passed" in updated.output


def test_pytest_and_a_scenario_set_name_the_model(model, suite, shared_server, tmp_path, monkeypatch):
    project = shared_server("api", "sqlite").project()
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    assert invoke("push", suite, "--name", "shop").exit_code == 0
    assert invoke("run", "shop", *flags(model), "--run-name", "by-hand").exit_code == 0
    (tmp_path / "test_it.py").write_text(
        "import relive.pytest\n@relive.pytest.replay_cases('shop')\ndef test_it(case):\n"
        f"    case.run(relive.ModelAgent('small', {model.openai_url!r}))\n"
    )
    model.script = partial(clerk, factor=2)
    command = [sys.executable, "-m", "pytest", "-p", "relive.pytest.plugin", "--relive-run-name", "in-pytest"]
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    done = subprocess.run([*command, "-k", "A1"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed" in done.stdout and "amount: 40 -> 80" in done.stdout
    assert names_offered(model) == {("close_account", "get_order", "refund")}
    for run in ("by-hand", "in-pytest"):
        assert '"agent model":"small"' in project.api.get(f"/datasets/shop/runs/{run}").text


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (["--agent-model", "small"], "go together"),
        (["--agent", "a:b", "--system-prompt", "p.txt"], "go with '--agent-model'"),
        (["--agent", "a:b", "--agent-model", "m", "--agent-model-url", "http://127.0.0.1:1"], "with one of"),
    ],
)
def test_flags_that_do_not_fit_are_refused(suite, given, problem):
    done = invoke("run", suite, *given)
    assert done.exit_code == 2 and problem in done.output
