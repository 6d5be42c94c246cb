"""The workflow that `relive init` writes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from relive.authoring.pin import pin
from relive.cli import main
from relive.cli.demo import record_conversations

AGENT = ("--agent", "relive.demo.shop:agent")
WORKFLOW = Path(".github/workflows/relive.yml")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".git").mkdir()
    pin(record_conversations(), Path("my suite"))


def init(*words):
    return CliRunner().invoke(main, ["init", *words])


def steps(path=WORKFLOW):
    listed = yaml.safe_load(path.read_text())["jobs"]["replay"]["steps"]
    return {step["name"]: step for step in listed if "name" in step}


def shell(step, **env):
    path = os.pathsep.join(
        [str(Path("bin").absolute()), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    return subprocess.run(
        ["bash", "-e", "-c", step["run"]],
        env=os.environ | env | {"PATH": path},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("is_bare", [True, False])
def test_actionlint_takes_it(is_bare):
    if not (program := shutil.which("actionlint")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("actionlint is not on PATH")
    if not is_bare:
        Path("package.json").write_text("{}")
        Path("requirements.txt").touch()
    more = [
        "--agent-command",
        "python 'my agent.py'",
        "--install",
        "./relive.whl",
        "--llm",
        "m",
        "--llm-url",
        "http://localhost/v1",
    ]
    assert init("my suite", *(AGENT if is_bare else more)).exit_code == 0
    done = subprocess.run([program, str(WORKFLOW)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_its_replay_step_runs_the_suite():
    done = init("my suite", *AGENT, "-k", "it's; touch broken or refund")
    assert done.output.splitlines()[-1].startswith("Next: relive update 'my suite' --agent")
    replayed = shell(steps()["Replay"], MODEL="live")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert "PASS" in Path("relive.md").read_text() and not Path("broken").exists()


@pytest.mark.parametrize(
    ("found", "sent"), [("", "issues/7/comments --field"), ("41", "PATCH repos/a/b/issues/comments/41")]
)
def test_a_pull_request_has_one_comment(found, sent):
    init("my suite", *AGENT)
    Path("bin").mkdir()
    Path("bin/gh").write_text(f'#!/bin/sh\ncase "$*" in *--jq*) echo {found};; *) echo "$*" >> sent;; esac\n')
    Path("bin/gh").chmod(0o755)
    Path("relive.md").write_text("PASS\n")
    step = steps()["Update the comment"]
    assert shell(step, MARK=step["env"]["MARK"], NUMBER="7", GITHUB_REPOSITORY="a/b").returncode == 0
    [request] = Path("sent").read_text().splitlines()
    assert sent in request and Path("comment.md").read_text().startswith("<!-- relive")


def test_from_a_subfolder_it_is_written_at_the_root(monkeypatch, tmp_path):
    Path("app").mkdir()
    Path("my suite").rename("app/suite")
    monkeypatch.chdir("app")
    assert init("suite", *AGENT).exit_code == 0
    assert yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["replay"]["defaults"]["run"] == {
        "working-directory": "app"
    }


def test_it_overwrites_nothing():
    WORKFLOW.parent.mkdir(parents=True)
    WORKFLOW.write_text("mine")
    assert (init("my suite", *AGENT).exit_code, WORKFLOW.read_text()) == (2, "mine")
    assert init("my suite", *AGENT, "--to", str(WORKFLOW.with_name("other.yml"))).exit_code == 0


@pytest.mark.parametrize(
    "words",
    [
        [],
        [*AGENT, "--agnet", "x"],
        [*AGENT, "--model", "live"],
        [*AGENT, "--shard", "1/2"],
        [*AGENT, "-k", "${{ secrets.KEY }}"],
        ["--agent-url", "http://localhost", "--agent-header", "Key: 1"],
        ["--agent-url", "http://ann:Tr0ub4dor9@localhost"],
    ],
)
def test_what_would_not_work_or_would_leak_is_refused(words):
    assert (init("my suite", *words).exit_code, WORKFLOW.exists()) == (2, False)


def test_help_puts_the_everyday_first():
    commands, options = (CliRunner().invoke(main, [*words, "--help"]).output for words in ([], ["run"]))
    assert (
        commands.index("  record")
        < commands.index("  pin")
        < commands.index("  run")
        < commands.index("  serve")
    )
    assert options.index("--agent MODULE") < options.index("Reports:") < options.index("--listen")
