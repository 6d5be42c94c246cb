"""Sets from earlier releases, whose forms copied the set's tool settings and lists into cases."""

import shutil
import sqlite3
from contextlib import closing
from threading import Event

import pytest
import zstandard

import relive
from relive.run.replay_case import case_behind
from relive.server.store.codec import encode
from relive.server.store.retention import remove_expired
from tests.remote.shop import agent, verdicts
from tests.server.test_migrations import VERSION_1, copy_to_postgres
from tests.support.commands import relive as command
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Server

FORMS = VERSION_1.parent / "v2" / "forms"
# The cases that release 7754de9 failed there, by the word that the agent added to its reply.
RELEASED = {
    "fine": "mended",
    "sorry": "adds adopted api mended plain",
    "oops": "adds api mended replaces",
    "alas": "adds adopted mended plain",
}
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
def test_lists_that_the_form_copied_keep_their_verdicts_and_follow_the_set(tmp_path, database):
    server, folder = Server(tmp_path, database), shutil.copytree(FORMS / "snapshot", tmp_path / "desk")
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file:
        file.executescript((FORMS / "database.sql").read_text(encoding="utf-8"))
    if server.db:
        copy_to_postgres(server.data / "relive.db", server.db, "0004")

    def failing(word, source="desk"):
        found = verdicts(relive.suite(source, **server.connection), lambda prompt: f"{agent(prompt)} {word}")
        return " ".join(sorted(name for name, status in found.items() if status != "PASS"))

    with server, Visitor(server) as web:
        assert {word: failing(word) for word in RELEASED} == RELEASED
        assert (
            "# Ticket 12"
            in web.read("/case", id=relive.suite("desk", **server.connection)["adds"].task.id).text
        )
        settings = web.open_editor("/set/settings?name=desk")["toml"]
        web.edit("/set/settings?name=desk", settings.replace('["sorry", "alas"]', '["new"]'))
        assert command("push", folder, env=server.env).stdout.endswith(": 7 unchanged\n")
        assert command("snapshot", "desk", "--to", folder, env=server.env).stderr == ""
        # `adopted` had no entry that the set lacked, so any of them may be its own.
        now = {"new": "adds adopted mended plain", "alas": "adopted mended", "oops": RELEASED["oops"]}
        for source in ("desk", folder):
            assert {word: failing(word, source) for word in now} == now
        with closing(server.open_database()) as opened:
            assert remove_expired(opened, 0, Event()) == 0
        web.file("/v2/datasets", name="empty")
        offered = web.read("/sessions", uncovered="empty").text
        assert "once it is mended" in offered and "It is an accepted replay" in offered
