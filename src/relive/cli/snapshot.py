"""`relive snapshot`."""

from pathlib import Path

import click

from relive.cases.snapshot import write_snapshot
from relive.cases.suite import open_scenario_set
from relive.cli.output import say, warn
from relive.formats.fixture import SUFFIX
from relive.model.errors import SuiteError
from relive.values.display import count


@click.command()
@click.argument("name")
@click.option("--to", "folder", required=True, type=click.Path(path_type=Path), help="The folder to write.")
def command(name: str, folder: Path) -> None:
    """Write the scenario set NAME as a suite folder that runs with no server.

    Recordings are refreshed. A TOML file that exists is never replaced.
    """
    written = write_snapshot(open_scenario_set(name).cases, folder)
    if not written.recordings:
        raise SuiteError(f"{name}: no case has a session, so nothing was written; add one with: relive push")
    for case in written.skipped:
        warn(f"{case} has no session, so it was skipped")
    for difference in written.differences():
        warn(difference)
    for path in sorted({*folder.glob(f"*{SUFFIX}")} - {*written.recordings}):
        warn(f"{path} is not in the scenario set, and stays a case of the folder")
    say(f"Wrote {count(len(written.recordings), 'case')} of {name} to {folder}")
