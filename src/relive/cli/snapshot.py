"""`relive snapshot`."""

from pathlib import Path

import click

from relive.cli.output import say, warn
from relive.data.errors import SuiteError
from relive.formats.fixture import SUFFIX
from relive.suites.scenario_sets import load_scenario_set
from relive.suites.sync.fetching import ARCHIVE, snapshot_set
from relive.values.display import count


@click.command()
@click.argument("name")
@click.option("--to", "folder", required=True, type=click.Path(path_type=Path), help="The folder to write.")
def command(name: str, folder: Path) -> None:
    """Write the scenario set NAME as a suite folder that runs with no server.

    Changes on the server are merged into the folder's files. Your own changes and comments stay.
    """
    written = snapshot_set(*load_scenario_set(name), folder)
    if not (written.recordings or written.archived or written.notes):
        raise SuiteError(f"{name}: no case has a session, so nothing was written; add one with: relive push")
    for case in written.skipped:
        warn(f"{case} has no session, so it was skipped")
    for note in written.notes:
        warn(note)
    for case in written.archived:
        say(f"{case} was archived on the server, so its files moved to {folder / ARCHIVE}")
    for path in sorted({*folder.glob(f"*{SUFFIX}")} - {*written.recordings}):
        warn(f"{path} is not in the scenario set, and stays a case of the folder")
    say(f"Wrote {count(len(written.recordings), 'case')} of {name} to {folder}")
