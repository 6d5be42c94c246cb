"""`relive keys`."""

from contextlib import closing
from pathlib import Path

import click
from click.core import ParameterSource

from relive.cli.output import say, warn
from relive.cli.serve import connect, database_options, say_key_pair
from relive.data import times


@click.group()
def command() -> None:
    """Create, list and revoke the server's keys.

    These commands open the database itself, so give them the --data or --db of relive serve. A running
    server sees a change at once.
    """


@command.command()
@database_options
@click.option(
    "--project", default="default", show_default=True, help="The project, which is made if it is new."
)
@click.option("--note", default="", help="What the key is for.")
def create(data: Path, db: str | None, project: str, note: str) -> None:
    """Make a key pair and print it once."""
    # A folder that was named may be a new server's. The default one is more likely the wrong folder.
    is_named = click.get_current_context().get_parameter_source("data") is not ParameterSource.DEFAULT
    is_new = not db and not any(data.glob("*.db"))
    with closing(connect(data, db, create=is_named)) as database:
        from relive.server.store.projects import create_key, new_key_pair

        pair = new_key_pair()
        database.write(lambda connection: create_key(connection, project, pair, note))
    if is_new:
        warn(f"{data} had no database, so this key is in a new one")
    say(f"A new key pair for the project {project!r} in {database.name}. The secret key is not shown again:")
    say_key_pair(pair)


@command.command("list")
@database_options
def list_(data: Path, db: str | None) -> None:
    """Print every public key, with its project."""
    with closing(connect(data, db, create=False)) as database, database.read() as connection:
        from relive.server.store.projects import list_keys

        keys = list_keys(connection)
    rows = [("PUBLIC KEY", "PROJECT", "CREATED", "STATE", "NOTE")]
    for key in keys:
        created = times.from_nanos(key.created_at)[:10]
        rows.append(
            (key.public_key, key.project, created, "revoked" if key.revoked_at else "active", key.note)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


@command.command()
@click.argument("public_key")
@database_options
def revoke(public_key: str, data: Path, db: str | None) -> None:
    """Refuse a key from now on. Its project's data stays."""
    with closing(connect(data, db, create=False)) as database:
        from relive.server.store.projects import revoke_key

        database.write(lambda connection: revoke_key(connection, public_key))
    say(f"Revoked {public_key}")
