"""Runs have one fingerprint exactly when their code and options are the same."""

import subprocess
from pathlib import Path

import pytest

from relive.connect.external.command import CommandAgent
from relive.data.report import ReplayReport
from relive.reports import html, json_report, junit, markdown
from relive.run.import_paths import ImportPath
from relive.run.options import RunOptions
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


def test_outside_git_the_source_files_count():
    put("agent.js", "1")

    def both():
        return code(), RunOptions(agent=CommandAgent("sh agent.js")).code()

    before = both()
    put("calls.txt", "written by the agent")
    assert both() == before
    put("lib/prompts.py", "PROMPT = 'Be firm.'")
    assert set(both()).isdisjoint(before)
    assert RunOptions(agent=CommandAgent("sh agent.js --strict")).code() != both()[1]
