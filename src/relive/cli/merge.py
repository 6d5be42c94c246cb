import sys
from pathlib import Path
from typing import Any

import click

from relive.cli.help import GroupedHelp
from relive.cli.report_options import Publisher, report_options
from relive.data.errors import FormatError
from relive.data.report import ReplayReport
from relive.reports import shards


@click.command("merge", cls=GroupedHelp)
@click.argument("reports", nargs=-1, required=True, type=click.Path(path_type=Path))
@report_options
def command(reports: tuple[Path, ...], **outputs: Any) -> None:
    """Join the JSON REPORTS of a run's shards, and exit as the whole run would have."""
    publisher = Publisher(**outputs)
    loaded = [ReplayReport.load(path) for path in reports]
    code = publisher.publish(shards.merge(loaded))
    if problem := shards.mismatch(loaded):
        raise FormatError(problem)
    sys.exit(code)
