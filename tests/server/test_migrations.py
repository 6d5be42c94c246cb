import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from relive.data.errors import ReliveError
from relive.server.store import migrate, schema
from relive.server.store.database import locate
from tests.support.otlp_requests import ids, ok, send, span
from tests.support.server import DATABASES, Server

VERSION_1 = Path(__file__).parents[1] / "data" / "v1"


def test_the_migrations_make_the_tables_that_the_code_uses(server):
    with closing(server.open_database()) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrate.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    config = Config()
    config.set_main_option("script_location", str(migrate.MIGRATIONS))
    assert ScriptDirectory.from_config(config).get_heads() == [migrate.REVISION]


def test_a_database_of_a_newer_version_is_refused(tmp_path):
    migrate.open_database(locate(tmp_path, None)).close()
    with closing(sqlite3.connect(tmp_path / "relive.db")) as file, file:
        file.execute(f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ReliveError, match="upgrade Relive"):
        migrate.open_database(locate(tmp_path, None))


def holds(reply, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        return all(key in reply and holds(reply[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(reply) == len(expected) and all(map(holds, reply, expected))
    return reply == expected


def copy_to_postgres(file, url, revision="0001"):
    """The same rows, in the tables that this revision has there."""
    source, target = sa.create_engine(f"sqlite:///{file}"), sa.create_engine(locate(None, url))
    with source.connect() as reading, target.begin() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", str(migrate.MIGRATIONS))
        command.upgrade(config, revision)
        tables = sa.MetaData()
        tables.reflect(writing, only=lambda name, _: name != migrate.VERSION_TABLE)
        for table in tables.sorted_tables:
            for row in reading.execute(sa.select(table)).mappings():
                writing.execute(sa.insert(table), dict(row))
            if "pk" in table.c:
                writing.execute(sa.text(f"SELECT setval('{table.name}_pk_seq', 1000)"))
    source.dispose()
    target.dispose()


@pytest.mark.parametrize("database", DATABASES)
def test_a_version_1_database_gives_the_replies_that_it_gave_and_takes_more(tmp_path, database):
    """Never make these two files again: they stand for the databases that users have."""
    server = Server(tmp_path, database)
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file:
        file.executescript((VERSION_1 / "database.sql").read_text(encoding="utf-8"))
        # Version 1 did not count every failed call, so these must be worked out again.
        file.executescript("UPDATE traces SET errors = 0; UPDATE sessions SET errors = 0")
    if server.db:
        copy_to_postgres(server.data / "relive.db", server.db)
    with server:
        assert ids(server.api, "/sessions", errors=True) == ["uploaded"]
        assert ids(server.api, "/sessions", search="busy 2.50") == ["uploaded"]
        assert ids(server.api, "/sessions", search="get_order") == ["traced"]
        for path, expected in json.loads((VERSION_1 / "database-replies.json").read_bytes()).items():
            assert holds(ok(server.api.get(path)), expected), path
        (run,) = ok(server.api.get("/datasets/refunds/runs"))["data"]
        results = ok(server.api.get(f"/datasets/refunds/runs/{run['name']}"))["datasetRunItems"]
        assert [(each["metadata"]["status"], each["outdated"]) for each in results] == [
            (run["status"], False)
        ]
        send(server.api, span(1, 9, 1, at=9, name="late"), span(7, 1, at=10**12, session="new"))
        observations = ok(server.api.get("/sessions/traced"))["traces"][0]["observations"]
        assert [each["name"] for each in observations] == ["turn", "chat", "get_order", "late"]
        assert ids(server.api, "/sessions")[0] == "new"
