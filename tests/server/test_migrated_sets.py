"""Sets from version 1, whose form copied tool settings into cases, and whose push left no record."""

import sqlite3
from contextlib import closing

import pytest
import zstandard

import relive
from relive.run.replay_case import case_behind
from relive.server.store.codec import encode
from tests.remote.shop import session
from tests.server.test_migrations import VERSION_1, copy_to_postgres
from tests.support.commands import relive as command
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Server

COPIES = {"refund": {"writes": True, "ignore": ["nonce"]}}


def version_1_server(folder, database, items):
    server = Server(folder, database)
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file, file:
        file.executescript((VERSION_1 / "database.sql").read_text(encoding="utf-8"))
        file.execute("UPDATE datasets SET metadata = ?", (stored({"tools": {"refund": {"writes": True}}}),))
        for item_id, metadata in items.items():
            file.execute(
                "INSERT INTO items (project, dataset, id, status, metadata, created_at, updated_at) "
                "VALUES (1, 1, ?, 'ACTIVE', ?, 1, 1)",
                (item_id, stored(metadata)),
            )
    if server.db:
        copy_to_postgres(server.data / "relive.db", server.db)
    return server


def stored(value):
    return zstandard.compress(encode(value))


@pytest.mark.parametrize("database", DATABASES)
def test_a_copy_of_the_sets_setting_follows_the_set(tmp_path, database):
    names = {"case-0123456789ab": "from the form", "by-api": "on purpose"}
    items = {key: {"name": name, "says": ["ok"], "tools": COPIES} for key, name in names.items()}

    def refund(name):
        settings = case_behind(relive.suite("refunds", **server.connection)[name]).keys.tools["refund"]
        return settings.writes, settings.ignore

    with version_1_server(tmp_path, database, items) as server, Visitor(server) as web:
        assert refund("from the form") == (True, ["nonce"])
        assert web.edit("/set/settings?name=refunds", "[tools.refund]\nwrites = false").status_code == 303
        assert refund("from the form") == (False, ["nonce"])
        assert refund("on purpose") == (True, ["nonce"])
        assert "tools.refund.writes on purpose" in web.read("/set/settings", name="refunds").text


@pytest.mark.parametrize("database", DATABASES)
def test_a_pushed_set_takes_pushes_and_keeps_later_edits(tmp_path, database):
    items = {name: {"name": name, "caseFile": name, "sourceSessionId": name, "says": ["40"]} for name in "ab"}
    for name, says in (("a", "40"), ("b", "refund")):
        session(name).to_fixture(tmp_path / "refunds" / f"{name}.recording.json")
        (tmp_path / "refunds" / f"{name}.case.toml").write_text(f'says = ["{says}"]')
    (tmp_path / "refunds" / "suite.toml").write_text("[tools.refund]\nwrites = false")
    with version_1_server(tmp_path, database, items) as server, Visitor(server) as web:
        assert web.edit("/case?id=a", 'says = ["A1"]').status_code == 303
        done = command("push", tmp_path / "refunds", env=server.env)
        assert "1 changed, 1 unchanged; suite.toml sent" in done.stdout, done.stderr
        a, b = (case_behind(relive.suite("refunds", **server.connection)[name]).keys for name in "ab")
        assert (a.says, b.says, b.tools["refund"].writes) == (["A1"], ["refund"], False)
