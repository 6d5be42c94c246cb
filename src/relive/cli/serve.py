"""`relive serve`."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from relive.cli.output import say, warn
from relive.data.errors import MissingExtraError, ReliveError

if TYPE_CHECKING:
    from relive.server.store.database import Database
    from relive.server.store.projects import KeyPair

_SERVER_PACKAGES = ("alembic", "opentelemetry", "sqlalchemy", "starlette", "uvicorn", "zstandard")


def database_options(command: Callable[..., Any]) -> Callable[..., Any]:
    data = click.option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=Path(".relive"),
        envvar="RELIVE_DATA",
        show_default=True,
        show_envvar=True,
        help="The folder of the SQLite database.",
    )
    db = click.option(
        "--db",
        metavar="URL",
        envvar="RELIVE_DB",
        show_envvar=True,
        help="Use PostgreSQL instead: postgresql://user:password@host/name.",
    )
    return data(db(command))


def connect(data: Path, db: str | None, *, create: bool = True) -> "Database":
    if not all(map(find_spec, _SERVER_PACKAGES)):
        raise MissingExtraError("The server", "server")
    from relive.server.store.database import FILE_NAME, locate
    from relive.server.store.migrate import open_database

    if not (create or db or (data / FILE_NAME).exists()):
        raise ReliveError(f"{data}: there is no database here; give the --data or --db of relive serve")
    return open_database(locate(data, db))


def say_key_pair(pair: "KeyPair") -> None:
    say(f"  export RELIVE_PUBLIC_KEY={pair.public}\n  export RELIVE_SECRET_KEY={pair.secret}")


@click.command()
@database_options
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=4318, show_default=True, help="0 takes a free one."
)
@click.option(
    "--retention-days",
    type=click.FloatRange(0, 100_000, min_open=True),
    metavar="DAYS",
    help="Remove sessions not written to for this long, unless a case points to them.",
)
@click.option("--quiet", is_flag=True, help="Log no line for each request.")
def command(
    data: Path, db: str | None, host: str, port: int, retention_days: float | None, quiet: bool
) -> None:
    """Start the server: OTLP ingest, sessions, scenario sets and runs.

    The first start makes a project and prints its key pair once, or takes the pair from RELIVE_PUBLIC_KEY
    and RELIVE_SECRET_KEY.
    """
    database = connect(data, db)
    from relive.server.app import create_app
    from relive.server.serving import listen, serve, url_of
    from relive.server.web.sign_in import sign_in_link

    listener = listen(host, port)
    first, is_made = _first_key(database)
    say(f"Relive is serving {database.name} at {url_of(listener)}")
    if first and is_made:
        say("This is the first start. Keep this key pair, as the secret key is not shown again:")
        say(f"  export RELIVE_HOST={url_of(listener)}")
        say_key_pair(first)
    if first and ip_address(listener.getsockname()[0]).is_loopback:
        link = sign_in_link(database, url_of(listener), first.public)
        say(f"This link signs you in to the pages, once, in the next 15 minutes:\n  {link}")
    serve(create_app(database), listener, database, retention_days, not quiet)


def _first_key(database: "Database") -> "tuple[KeyPair | None, bool]":
    """The pair, if this is the first start, and whether it was made here and not given by the user."""
    from relive.server.store.projects import KeyPair, authenticate, create_first_key, new_key_pair

    given = KeyPair(*(os.environ.get(f"RELIVE_{part}_KEY", "").strip() for part in ("PUBLIC", "SECRET")))
    if any(given) and not all(given):
        raise ReliveError("only one of RELIVE_PUBLIC_KEY and RELIVE_SECRET_KEY is set; set both or neither")
    pair = given if all(given) else new_key_pair()
    is_first = database.write(lambda connection: create_first_key(connection, pair))
    if pair is not given:
        return pair if is_first else None, True
    with database.read() as connection:
        if authenticate(connection, given) is None:
            warn(
                "the pair in RELIVE_PUBLIC_KEY and RELIVE_SECRET_KEY is unknown; only a first start takes it"
            )
    return pair if is_first else None, False
