"""Cases in which the first version's form left copies of tool settings."""

import sqlite3
from contextlib import closing

import pytest
import zstandard

import relive
from relive.run.replay_case import case_behind
from relive.server.store.codec import encode
from tests.server.test_migrations import VERSION_1, copy_to_postgres
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Server

COPIES = {"refund": {"writes": True, "guessed": True, "ignore": ["nonce"]}}


@pytest.mark.parametrize("database", DATABASES)
def test_a_copy_holds_until_the_set_says_otherwise(tmp_path, database):
    server = Server(tmp_path, database)
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file, file:
        file.executescript((VERSION_1 / "database.sql").read_text(encoding="utf-8"))
        for item_id, name in (("case-0123456789ab", "from the form"), ("by-api", "on purpose")):
            metadata = zstandard.compress(encode({"name": name, "says": ["ok"], "tools": COPIES}))
            file.execute(
                "INSERT INTO items (project, dataset, id, status, metadata, created_at, updated_at) "
                "VALUES (1, 1, ?, 'ACTIVE', ?, 1, 1)",
                (item_id, metadata),
            )
    if server.db:
        copy_to_postgres(server.data / "relive.db", server.db)

    def refund(name):
        settings = case_behind(relive.suite("refunds", **server.connection)[name]).keys.tools["refund"]
        return settings.writes, settings.guessed, settings.ignore

    with server, Visitor(server) as web:
        assert refund("from the form") == (True, True, ["nonce"])
        assert web.edit("/set/settings?name=refunds", "[tools.refund]\nwrites = false").status_code == 303
        assert refund("from the form") == (False, False, ["nonce"])
        assert refund("on purpose") == (True, True, ["nonce"])
        assert "tools.refund.writes on purpose" in web.read("/set/settings", name="refunds").text
