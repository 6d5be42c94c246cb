import json
import os
import pty
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from tests.support.commands import relive
from tests.support.sessions import session

SHOP = "relive.demo.shop"


def test_the_demo_shows_all_three_verdicts_and_its_suggestions_work(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    done = relive("demo", "--to", "suite", cwd=tmp_path, env={"TMPDIR": str(scratch)})
    assert (done.returncode, list(scratch.iterdir())) == (0, [])
    assert all(f"\n{status}" in done.stdout for status in ("PASS", "FAIL", "DRIFT"))
    update, run = (line.partition("#")[0].split()[1:] for line in done.stdout.splitlines()[-2:])
    assert "2 passed" in relive(*update, cwd=tmp_path, input="y\n").stdout
    assert relive(*run, cwd=tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("agent", "flags", "code"),
    [
        ("agent", ["--fail-on-drift"], 0),
        ("agent_in_cents", [], 1),
        ("agent_in_cents", ["-k", "ORDER-"], 0),
        ("agent_renamed", [], 3),
        ("agent_renamed", ["--allow-drift"], 0),
        ("agent_renamed", ["--fail-on-drift"], 3),
    ],
)
def test_exit_codes(shop, agent, flags, code):
    done = shop("run", "suite", "--agent", f"{SHOP}:{agent}", *flags)
    assert (done.returncode, done.stderr) == (code, "")
    assert ("DRIFT" in done.stdout) == (agent == "agent_renamed")


def test_reports_hold_users_text_as_text(shop, tmp_path):
    (tmp_path / "suite" / "order-status.case.toml").write_text(
        'name = "<b>`a`\\u001b|"\nsays = ["```\\u0000]]>"]'
    )
    outputs = ["--json", "out/r.json", "--junit", "r.xml", "--markdown", "r.md"]
    done = shop("run", "suite", "--agent", f"{SHOP}:agent", *outputs)
    assert "\x1b" not in done.stdout
    report = json.loads((tmp_path / "out" / "r.json").read_text())
    assert [report[key] for key in ("passed", "failed", "drifted", "ok")] == [1, 1, 0, False]
    assert report["results"]["<b>`a`\x1b|"]["status"] == "FAIL"
    assert len(ElementTree.parse(tmp_path / "r.xml").findall(".//testcase/failure")) == 1
    assert "### FAIL `` <b>`a`\\u001b| ``\n\n````text\n" in (tmp_path / "r.md").read_text()


def test_a_baseline_shows_what_changed_and_a_run_records_its_commit(shop, tmp_path):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "a"], cwd=tmp_path, check=True)
    shop("run", "suite", "--agent", f"{SHOP}:agent", "--json", "base.json")
    flags = ["--baseline", "base.json", "--json", "base.json"]
    worse = shop("run", "suite", "--agent", f"{SHOP}:agent_in_cents", *flags).stdout
    assert "newly failing (1): refund-flow\ncalls (-1): refund-flow 4 -> 3" in worse
    assert "fixed (1): refund-flow" in shop("run", "suite", "--agent", f"{SHOP}:agent", *flags).stdout
    report = json.loads((tmp_path / "base.json").read_text())
    assert (len(report["git_commit"]), report["model"]) == (40, "live")


def test_local_tools_fallbacks_and_assertions_by_import_path(shop, tmp_path):
    (tmp_path / "bot.py").write_text(
        "def agent(prompt, tools): return f\"{tools['add'](a=1)} {tools['new']()}\"\n"
        "def plus(a): return a + 1\n"
        "def guess(name, arguments): return name\n"
        "def check(case, output, calls): return f'saw {output}'\n"
    )
    flags = ["--local", "add=bot:plus", "--fallback", "bot:guess", "--assert", "bot:check"]
    assert "check: saw 2 new" in shop("run", "suite", "--agent", "bot:agent", *flags).stdout


@pytest.mark.parametrize(
    ("file", "text", "arguments", "expected"),
    [
        (
            "suite/refund-flow.recording.json",
            '{"formatVersion": 1, "se',
            [],
            "refund-flow.recording.json: not whole",
        ),
        ("suite/refund-flow.recording.json", '{"formatVersion": 99}', [], "upgrade Relive"),
        ("suite/refund-flow.case.toml", "efects = 1", [], "did you mean 'effects'"),
        ("bot.py", "import missing_package", ["--agent", "bot:agent"], "No module named 'missing_package'"),
        ("bot.py", "def answer(p): ...", ["--agent", "bot:agent"], "bot has no agent; it has answer"),
        ("bot.py", "", ["--agent", "bot"], "MODULE:NAME"),
        ("bot.py", "", ["--agent", "nowhere:agent", "--workers", "2"], "cannot import nowhere"),
        ("bot.py", "", ["-k", "nothing"], "change or drop -k"),
        ("bot.py", "", ["--shard", "0/2"], "I from 1 to N"),
        ("base.json", "[]", ["--baseline", "base.json"], "base.json: not a report"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(shop, tmp_path, file, text, arguments, expected):
    (tmp_path / file).write_text(text)
    done = shop("run", "suite", "--agent", f"{SHOP}:agent", "--json", "out.json", *arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert expected in done.stderr
    if file.endswith(".recording.json"):
        # The case before it had finished.
        assert json.loads((tmp_path / "out.json").read_text())["status"] == "INCOMPLETE"
    else:
        assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize(("source", "expected"), [(".", "has no cases"), ("nightly", "RELIVE_HOST")])
def test_an_empty_or_unknown_suite_cannot_run(tmp_path, source, expected):
    done = relive("run", source, "--agent", f"{SHOP}:agent", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert expected in done.stderr


def test_a_terminal_gets_a_progress_bar(shop, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "relive", "run", "suite", "--agent", f"{SHOP}:agent"]
    subprocess.run(command, cwd=tmp_path, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
    assert b"2/2" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("flags", [[], ["--timeout", "0"], ["--workers", "1"]])
def test_ctrl_c_keeps_the_finished_results(tmp_path, flags):
    for name in "abc":
        session([]).to_fixture(tmp_path / f"{name}.recording.json")
    (tmp_path / "bot.py").write_text(
        "import time\n"
        "def agent(prompt, case):\n"
        "    if case.name == 'b':\n"
        "        time.sleep(0.5); open('stuck', 'w').close(); time.sleep(120)\n"
        "    return 'fine'\n"
    )
    command = [
        sys.executable,
        "-m",
        "relive",
        "run",
        ".",
        "--agent",
        "bot:agent",
        "--json",
        "out.json",
        *flags,
    ]
    process = subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not (tmp_path / "stuck").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    report = json.loads((tmp_path / "out.json").read_text())
    assert (list(report["results"]), report["unfinished"], report["ok"]) == (["a"], 2, False)
