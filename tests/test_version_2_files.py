"""A suite, a report and a database that release 7754de9 wrote. The files under data/v2 never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

import relive
from relive.data.report import ReplayReport
from tests.data import ferry
from tests.server.test_migrations import copy_to_postgres, holds
from tests.support.commands import relive as command
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Server

STORED = Path(__file__).parent / "data" / "v2"
VERDICTS = {f"trip-{n}": "PASS" for n in range(6)} | {"trip-1": "FAIL", "trip-2": "FAIL", "trip-3": "DRIFT"}


def verdicts(report):
    return {name: check.status for name, check in report.results.items()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=DATABASES)
def server(request, tmp_path):
    server = Server(tmp_path, request.param)
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file:
        file.executescript((STORED / "database.sql").read_text(encoding="utf-8"))
    if server.db:
        copy_to_postgres(server.data / "relive.db", server.db, "0004")
    with server:
        yield server


def test_the_cases_keep_their_verdicts():
    suite = relive.suite(STORED / "suite")
    assert suite.run(ferry.careful).passed == 6
    assert verdicts(suite.run(ferry.mixed)) == VERDICTS


@pytest.mark.parametrize("more", [" That is $77 less than usual.", "loop"], ids=["grounded", "max_repeats"])
def test_the_learned_rules_still_check(more):
    def agent(prompt, history):
        for _ in range(3 * (more == "loop")):
            ferry.list_harbours()
        return ferry.careful(prompt, history) + more

    assert relive.suite(STORED / "suite")["trip-0"].run(agent).status == "FAIL"


def test_the_report_keeps_every_finding():
    report, stored = (
        ReplayReport.load(STORED / "report.json"),
        json.loads((STORED / "report.json").read_bytes()),
    )
    assert verdicts(report) == VERDICTS
    for name, result in stored["results"].items():
        found = msgspec.json.decode(msgspec.json.encode(report.results[name].findings))
        assert holds(found, result.get("findings", [])), name
    assert "fare: 13 -> 18" in report.explain()
    assert command("merge", STORED / "report.json").returncode == 1


def test_the_database_gives_its_replies_pages_and_verdicts(server):
    for path, expected in json.loads((STORED / "database-replies.json").read_bytes()).items():
        assert holds(server.api.get(path).json(), expected), path
    with Visitor(server) as web:
        run = web.read("/run", set="ferry", name="first")
        pages = " ".join(web.read(link).text for link in set(run.links("/result")))
        assert "/session?id=trip-1" in web.read(run.links("/result")[0]).links()
        assert "Labelled bad" in run.text and 'value="list_harbours"' in web.get("/sessions?q=nothing").text
    assert "fare" in pages and "It overcharged." in pages
    assert verdicts(relive.suite("ferry", **server.connection).run(ferry.mixed)) == VERDICTS


def test_the_folder_and_its_set_still_agree(server, tmp_path):
    folder = shutil.copytree(STORED / "suite", tmp_path / "folder")
    assert command("push", folder, "--name", "ferry", env=server.env).stdout.endswith(": 6 unchanged\n")
    assert command("snapshot", "ferry", "--to", folder, env=server.env).returncode == 0
    assert contents(folder) == contents(STORED / "suite")
