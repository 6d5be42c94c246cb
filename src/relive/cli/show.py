import sys

import click

from relive.cli.output import COULD_NOT_RUN, say
from relive.cli.session_options import format_option
from relive.cli.sources import Sources
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import redact_recording
from relive.reports import session_text


@click.command("show")
@click.argument("source", metavar="FILE")
@format_option
@click.option("--full", is_flag=True, help="Do not cut long values.")
def command(source: str, format: str | None, full: bool) -> None:
    """Print the sessions in a file of any format, or a session on the server. Credentials are masked."""
    recordings = Sources([source], format)
    for number, recording in enumerate(recordings):
        masked = redact_recording(recording, secrets=environment_secrets())
        say("\n" * bool(number) + session_text.render(masked, full=full))
    sys.exit(COULD_NOT_RUN if recordings.problems else 0)
