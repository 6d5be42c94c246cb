"""Opening a database, with its schema brought up to date."""

from pathlib import Path

from sqlalchemy import URL, Connection, inspect, text

from relive.data.errors import ReliveError
from relive.server.errors import Unavailable, log
from relive.server.store.database import WHOLE_DATABASE, Database, lock
from relive.server.store.reindex import reindex

VERSION_TABLE = "relive_version"
MIGRATIONS = Path(__file__).with_name("migrations")
# A migration's file name starts with its number.
REVISION = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
# The last revision that changed what summaries and search hold.
_INDEXED_SINCE = "0009"


def open_database(url: URL) -> Database:
    database = Database(url)
    try:
        with database.read() as connection:
            revision = _revision(connection)
        if revision is not None and revision > REVISION:
            raise ReliveError(f"{database.name}: a newer Relive wrote this database; upgrade Relive")
        if revision != REVISION:
            database.write(_upgrade)
    except Unavailable as error:
        raise ReliveError(f"{database.name}: {error}; check --data or --db") from None
    return database


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar()


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config

    lock(connection, WHOLE_DATABASE)
    before = _revision(connection)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, REVISION)
    if before is not None and before < _INDEXED_SINCE:
        log.warning("Upgrading the database, which reads every session once. A large one takes minutes.")
        reindex(connection)
