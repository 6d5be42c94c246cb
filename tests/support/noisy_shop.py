"""A suite with a baseline, and an agent whose lapses are planned. Import `noisy_shop` to get `shop`."""

import importlib
import json
import os
import subprocess
import sys
import uuid
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import relive
from relive.cli import main
from relive.data.gate.baseline import Baseline
from relive.suites.baseline import baseline_text, digest
from tests.support.commands import PYTHONPATH

AGENT = """
import collections, json, os, pathlib
made = collections.Counter()

def agent(prompt, tools):
    plan = json.loads(pathlib.Path("plan.json").read_text()).get(prompt, ["good"])
    step = plan[min(made[prompt], len(plan) - 1)]
    made[prompt] += 1
    if step == "drifts":
        tools["get_fee"](order=prompt)
    if step == "hands over":
        tools["hand_over"](order=prompt)
    if step == "stops":
        raise KeyboardInterrupt
    if step == "dies":
        os.kill(os.getpid(), 9)
    if step != "forgets":
        order = "Z9" if step == "mistakes" else prompt
        tools["refund"](order=order, amount=4000 if step == "overpays" else 40)
    return "Done."
"""
SETTINGS = """
effects = "same"
tools.refund = { writes = true }
tools.hand_over = { optional = true, returns = "ok" }
"""


@pytest.fixture(name="shop")
def noisy_shop(tmp_path, monkeypatch):
    """Five cases. `shop(before, now)` measures an agent with one plan, and runs one with another."""
    monkeypatch.chdir(tmp_path)
    for name in map("A{}".format, range(5)):
        call = relive.Observation("c", "TOOL", "refund", input={"order": name, "amount": 40}, output="ok")
        turn = relive.Turn("t", input=name, output="Done.", observations=[call])
        relive.Recording(name, traces=[turn]).to_fixture(f"suite/{name}.recording.json")
    (tmp_path / "suite/suite.toml").write_text(SETTINGS)
    module = f"shop_{uuid.uuid4().hex}"
    (tmp_path / f"{module}.py").write_text(AGENT)

    def agent(plan):
        """The name of a module, whose agent starts afresh and takes these steps at each case."""
        sys.modules.pop(module, None)
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        importlib.invalidate_caches()
        return module

    def run(plan, *flags, source="suite"):
        files = "--json", "out.json", "--junit", "out.xml"
        done = CliRunner().invoke(main, ["run", source, "--agent", f"{agent(plan)}:agent", *files, *flags])
        junit = ElementTree.parse("out.xml").getroot()
        is_green = junit.get("failures") == junit.get("errors") == "0"
        assert is_green == (done.exit_code == 0) or done.exit_code == 2, "JUnit must be red when the run is"
        done.report = relive.ReplayReport.load("out.json")
        done.attempts = {name: len(check.attempts) or 1 for name, check in done.report.results.items()}
        return done

    def in_pytest(plan, *flags, source="suite", body="case.run(agent)"):
        test = f"@relive.pytest.replay_cases({source!r})\ndef test_shop(case):\n    {body}\n"
        (tmp_path / "test_shop.py").write_text(
            f"import pytest, relive\nfrom {agent(plan)} import agent\n{test}"
        )
        plugins = "-p", "xdist.plugin", "-p", "relive.pytest.plugin"
        env = os.environ | {"PYTHONPATH": PYTHONPATH, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", *plugins, *flags]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=180)

    def shop(before, now, *flags):
        measured = Baseline.of(run(before, "--repeat", "5", "--no-baseline").report.results.items())
        for case in relive.suite("./suite"):
            measured.cases[case.name].recording = digest(case.recording())
        (tmp_path / "suite/baseline.json").write_bytes(baseline_text(measured))
        return run(now, *flags)

    shop.run, shop.agent, shop.pytest = run, agent, in_pytest
    return shop


FLAKY = {"A0": ["good", "forgets", "good", "forgets", "good"]}
HANDING_OVER = {f"A{number}": ["hands over"] for number in range(5)}
