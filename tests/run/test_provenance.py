"""Runs have one fingerprint exactly when their code and options are the same."""

import subprocess
from pathlib import Path

import pytest

from relive.connect.external.command import CommandAgent
from relive.data.report import ReplayReport
from relive.reports import html, json_report, junit, markdown
from relive.run.agents.import_paths import ImportPath
from relive.run.options import RunOptions
from relive.run.provenance import file_digests, fingerprints
from relive.run.provenance.fingerprints import suite_fingerprint, watch_outputs
from relive.suites.suite import open_suite
from tests.support.runs import OVERPAID, check_of


def git(*arguments):
    settings = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false")
    subprocess.run(["git", *settings, *arguments], check=True, capture_output=True)


def code(agent="bot:agent", **options):
    return RunOptions(agent=ImportPath(agent, "--agent"), **options).code()


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    put("bot.py", "def agent(prompt): ...")


@pytest.fixture
def repository():
    put(".gitignore", "scratch/")
    git("init"), git("add", "."), git("commit", "-m", "Start")


def test_each_file_that_the_agent_may_read_and_each_option_counts(repository):
    seen = [code(), code("bot:other"), code(repeat=2), code(model="recorded")]
    for name, text in (
        ("prompt.txt", "Be kind."),
        ("prompt.txt", "Be firm."),
        ("bot.py", ""),
        ("a/é.bin", "\0"),
    ):
        put(name, text)
        seen.append(code())
    Path("prompt.txt").rename("other.txt")
    seen.append(code())
    git("init", "inner")
    for text in ("One", "Two"):
        put("inner/prompt.txt", text)
        seen.append(code())
    assert len(set(seen)) == len(seen) and None not in seen


def test_what_runs_write_does_not_count(repository):
    before, report = code(), ReplayReport({"a": check_of(OVERPAID)}, shard=(1, 2))
    for number, render in enumerate((html.render, json_report.render, junit.render, markdown.render)):
        put(f"out/{number}", render(report))
    report.save("saved.json")
    put("printed.txt", report.explain())
    for name in ("shard.log", "__pycache__/bot.pyc", ".relive/relive.db", "data/relive.db-wal", "scratch/a"):
        put(name, "x")
    put("about-to-be-printed.txt", "")
    assert code() == before


def test_another_checkout_of_the_same_files_agrees(repository, monkeypatch):
    git("clone", ".", "../copy")
    put("prompt.txt", "Be kind."), put("../copy/prompt.txt", "Be kind.")
    here = code()
    monkeypatch.chdir("../copy")
    assert code() == here


def test_outside_git_all_files_count_but_what_a_run_made():
    put("agent.js", "1")

    def both():
        return code(), RunOptions(agent=CommandAgent("sh agent.js")).code()

    before = both()
    for text in ("written by the agent", "and again"):
        note = watch_outputs()
        put("out/calls.txt", text)
        note()
        assert both() == before
    ReplayReport({"a": check_of(OVERPAID)}).save("1.json")
    put("venv/pyvenv.cfg", "x"), put("venv/bin/tool", "x"), put("shard.log", "x")
    assert both() == before
    seen = [*before]
    for name in ("lib/prompts.py", "prompt.txt", ".prompts/system", "out/calls.txt"):
        put(name, "Be firm.")
        seen += both()
    note = watch_outputs()
    put("prompt.txt", "Edited during the run.")
    note()
    seen += both()
    assert len(set(seen)) == len(seen)
    assert RunOptions(agent=CommandAgent("sh agent.js --strict")).code() != both()[1]


def test_files_beside_an_agent_outside_the_repository_count(repository, monkeypatch):
    put("../other/far.py", "def agent(prompt): ..."), put("../other/prompt.txt", "Be kind.")
    monkeypatch.syspath_prepend("../other")
    before = code("far:agent")
    put("../other/prompt.txt", "Be firm.")
    assert code("far:agent") != before


def test_with_too_many_folders_no_runs_agree(monkeypatch):
    monkeypatch.setattr(fingerprints, "_MOST_FOLDERS", 1)
    put("deep/prompt.txt", "Be kind.")
    assert code() != code()


def identity(folder):
    return code(), suite_fingerprint(open_suite(folder).whole)


@pytest.mark.parametrize("place", ["suite", "scratch/suite", "../suite"])
def test_rules_and_recordings_count_wherever_the_folder_is(repository, place):
    put(f"{place}/a.recording.json", "40"), put(f"{place}/pool/b.json", "40")
    put(f"{place}/a.case.toml", 'also = ["pool/b.json"]')
    git("add", "."), git("commit", "--allow-empty", "-m", "Pin")
    seen = [identity(place)]
    assert identity(str(Path(place).resolve())) == seen[0]
    for name, text in (
        ("a.recording.json", "41"),
        ("pool/b.json", "41"),
        ("suite.toml", "[defaults]\nmax_calls = 1"),
        ("a.case.toml", 'says = ["40"]'),
    ):
        put(f"{place}/{name}", text)
        seen.append(identity(place))
    assert len(set(seen)) == len(seen)


def test_no_tracked_recording_is_read_and_others_only_once(repository, monkeypatch):
    for folder in ("suite", "../loose"):
        put(f"{folder}/a.recording.json", "40")
    git("add", "."), git("commit", "-m", "Pin"), git("clone", ".", "../copy")
    read, digest = [], file_digests._digest
    monkeypatch.setattr(file_digests, "_digest", lambda path: read.append(path.parent.name) or digest(path))
    monkeypatch.setattr(file_digests, "_MOST_BYTES", 1)
    monkeypatch.setattr(file_digests, "_SETTLED_SECONDS", 0)
    assert identity("../loose") == identity("../loose")
    here = identity("suite")
    monkeypatch.chdir("../copy")
    assert identity("suite") == here
    assert "suite" not in read and read.count("loose") == 1
