"""Connections, transactions and locks: all that differs between SQLite and PostgreSQL."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    CompoundSelect,
    Connection,
    Engine,
    Row,
    Select,
    Table,
    bindparam,
    create_engine,
    event,
    exc,
    insert,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

from relive.data.errors import MissingExtraError, ReliveError
from relive.server.errors import Unavailable

FILE_NAME = "relive.db"
# Shorter than the 10 seconds that an OpenTelemetry exporter waits, so that it hears the 503 and retries.
WAIT_SECONDS = 8
CONNECTIONS = 8
# Projects are numbered from 1, so this scope of `lock` is free for the whole database.
WHOLE_DATABASE = 0

_WRITE_ATTEMPTS = 4
_DEADLOCK, _UNIQUE_VIOLATION, _FOREIGN_KEY_VIOLATION = "40P01", "23505", "23503"
# PostgreSQL's lock table holds 64 locks for each allowed connection, 6,400 by default.
_MOST_LOCKS = 256
_MOST_PARAMETERS = 5_000
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "application_name": "relive"}
# Set for each transaction, since a pooler lends its connection to other programs in between.
_POSTGRES_SETTINGS = (
    f"SELECT set_config('lock_timeout', '{WAIT_SECONDS}s', true), set_config('jit', 'off', true),"
    " CASE current_setting('synchronous_commit')"
    " WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)
# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
_SQLITE_SETTINGS = {
    "synchronous": "FULL",
    "foreign_keys": "ON",
    "secure_delete": "ON",
    "wal_autocheckpoint": 256,
    "journal_size_limit": 2**21,
}

_Result = TypeVar("_Result")


class Database:
    def __init__(self, url: URL) -> None:
        self._is_sqlite = url.drivername == "sqlite"
        # Printed, so it leaves out the password, which may also be in the query.
        self.name = url.database if self._is_sqlite else str(url.set(drivername="postgresql", query={}))
        self._engine = _sqlite_engine(url) if self._is_sqlite else _postgres_engine(url)
        # SQLite makes a second writer poll, which is slow and unfair, so ours queue here.
        self.writers = 1 if self._is_sqlite else CONNECTIONS // 2
        self._turns = threading.Semaphore(self.writers)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the data."""
        with _passing_faults(), self._engine.connect() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql(_POSTGRES_SETTINGS)
            yield connection

    def write(self, work: Callable[[Connection], _Result]) -> _Result:
        """Do `work` in one durable transaction. It runs again if it lost a race with another writer."""
        with _passing_faults(), self._turn_to_write():
            for _ in range(_WRITE_ATTEMPTS):
                try:
                    with self._engine.begin() as connection:
                        connection.exec_driver_sql(
                            "BEGIN IMMEDIATE" if self._is_sqlite else _POSTGRES_SETTINGS
                        )
                        return work(connection)
                except exc.DBAPIError as error:
                    state = getattr(error.orig, "sqlstate", None)
                    if state not in (_DEADLOCK, _UNIQUE_VIOLATION, _FOREIGN_KEY_VIOLATION):
                        raise
        raise Unavailable("other requests are changing the same data; try again")

    def erase_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        if self._is_sqlite:
            with _passing_faults(), self._turn_to_write(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._turns.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("the database is busy; try again")
        try:
            yield
        finally:
            self._turns.release()


class Access(ExitStack):
    """One request's use of the database. Its reads share a view, from the first until a write or the end."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    @cached_property
    def connection(self) -> Connection:
        return self.enter_context(self._database.read())

    def for_writing(self) -> Database:
        """This ends the reading: requests that each held two connections could drain the pool."""
        self.close()
        vars(self).pop("connection", None)
        return self._database


def locate(data: Path, url: str | None) -> URL:
    """Where `--data` and `--db` point."""
    if url is None:
        return URL.create("sqlite", database=str(data / FILE_NAME))
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=parsed.database)
    raise ReliveError("--db is not a database URL; write it like postgresql://user:password@host/name")


@contextmanager
def _passing_faults() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError:
        raise Unavailable("the database is busy; try again") from None
    except (exc.DataError, exc.IntegrityError):
        raise  # Sending the same data again would not help.
    except exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        # A faulty statement is a 503 too, since an exporter drops what gets a 500. Its traceback is logged.
        raise Unavailable(f"the database is not available ({cause})") from (
            error if _is_faulty_statement(error) else None
        )


def _is_faulty_statement(error: exc.DBAPIError) -> bool:
    # SQLite calls a syntax error or a missing table operational.
    code = getattr(error.orig, "sqlite_errorcode", None)
    return code == sqlite3.SQLITE_ERROR or not isinstance(error, exc.OperationalError)


def _sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ReliveError(
            f"the server needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}; "
            "use a Python from uv or conda-forge, or PostgreSQL with --db"
        )
    path = Path(url.database or "")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ReliveError(f"{path.parent}: {error.strerror}; choose another folder with --data") from None
    engine = create_engine(
        url,
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        pool_size=CONNECTIONS,
        pool_timeout=WAIT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # When two processes switch a new file at once, SQLite refuses one without waiting.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    for name, value in _SQLITE_SETTINGS.items():
        connection.execute(f"PRAGMA {name} = {value}")


def _postgres_engine(url: URL) -> Engine:
    try:
        engine = create_engine(
            url.set(query={**_POSTGRES_DEFAULTS, **url.query}),
            client_encoding="utf8",
            # Behind PgBouncer the next transaction may get a connection that lacks a prepared statement.
            connect_args={"prepare_threshold": None},
            pool_size=CONNECTIONS,
            pool_timeout=WAIT_SECONDS,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError:
        raise MissingExtraError("PostgreSQL", "postgres") from None
    return engine


def lock(connection: Connection, scope: int, names: Collection[str] | None = None) -> None:
    """Keep other writers off these names, or off the whole scope, until the transaction ends."""
    if connection.dialect.name == "sqlite":
        return  # It has one writer at a time.
    whole = _lock_number(scope, "")
    if names is None or len(names) > _MOST_LOCKS:
        connection.execute(text("SELECT pg_advisory_xact_lock(:whole)"), {"whole": whole})
        return
    connection.execute(text("SELECT pg_advisory_xact_lock_shared(:whole)"), {"whole": whole})
    connection.execute(
        text("SELECT count(pg_advisory_xact_lock(n)) FROM unnest(CAST(:numbers AS bigint[])) AS n"),
        {"numbers": sorted(_lock_number(scope, f"/{name}") for name in names)},
    )


def _lock_number(scope: int, name: str) -> int:
    digest = hashlib.blake2b(ascii((scope, name)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_rows(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """The rows have the same keys."""
    if rows and connection.dialect.name == "sqlite":
        # SQLAlchemy's work on each row takes longer than SQLite's, and the one writer would wait for both.
        statement, encoders = _sqlite_insert(table, tuple(rows[0]))
        columns = [
            map(encode, map(itemgetter(name), rows)) if encode else map(itemgetter(name), rows)
            for name, encode in encoders
        ]
        connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))
    elif rows:
        connection.execute(insert(table), rows)


@cache
def _sqlite_insert(table: Table, names: tuple[str, ...]) -> tuple[str, list[tuple[str, Any]]]:
    """The statement, and for each of its parameters the column's name and what encodes its values."""
    dialect = sqlite.dialect(dbapi=sqlite3)
    compiled = insert(table).compile(dialect=dialect, column_keys=list(names))
    in_order = compiled.positiontup or []
    return str(compiled), [(name, table.c[name].type.bind_processor(dialect)) for name in in_order]


def among(column: Column[Any]) -> ColumnElement[bool]:
    """The condition that `where_in` fills. A query that is built once runs in half the time."""
    return column.in_(bindparam("wanted", expanding=True))


def where_in(
    connection: Connection,
    query: Select[Any] | CompoundSelect[Any],
    values: Collection[Any],
    **parameters: Any,
) -> Iterator[Row[Any]]:
    """The rows of a query with `among`, for any number of values."""
    for part in in_parts(values):
        yield from connection.execute(query, {"wanted": part, **parameters}).all()


def in_parts(values: Collection[Any]) -> Iterator[Sequence[Any]]:
    """Parts that are short enough for `IN (...)`."""
    listed = list(values)
    return (listed[start : start + _MOST_PARAMETERS] for start in range(0, len(listed), _MOST_PARAMETERS))
