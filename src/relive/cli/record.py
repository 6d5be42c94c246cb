"""`relive record`."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

from relive.cli.output import warn
from relive.cli.session_options import redact_option
from relive.connect.proxy.environment import no_proxy
from relive.connect.proxy.providers import BEDROCK, VERTEX, Providers
from relive.connect.recorder.fixtures import Fixtures
from relive.connect.recorder.program import run_program
from relive.connect.recorder.server import RecordingServer
from relive.data.findings import printable
from relive.values.display import count

# While a fixture is being masked, a request waits this long for the interpreter at each of its steps.
_SWITCH_SECONDS = 0.00005
_LEFT_ALONE = {
    BEDROCK: "For Bedrock, install botocore beside Relive and set AWS_PROFILE.",
    VERTEX: "For Vertex AI, set GOOGLE_CLOUD_PROJECT.",
}


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder for the fixtures. Those that it has are kept.",
)
@redact_option
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...")
def command(folder: Path, redact: tuple[str, ...], program: tuple[str, ...]) -> None:
    """Run any program, and write a fixture for each conversation that it has with a model.

    The program gets base URLs, such as OPENAI_BASE_URL, that lead through Relive to its provider. Its tools
    run for real. Its input, output and exit code are its own.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)
    providers, fixtures = Providers(os.environ), Fixtures(folder, redact, warn)
    server = RecordingServer(providers, fixtures, warn)
    base_urls = providers.base_urls(server.url)
    ended = run_program(
        program, {**os.environ, **base_urls, **no_proxy(server.url, os.environ)}, server.save_now
    )
    server.stop()
    fixtures.finish(has_ended=ended.code == 0 and not ended.was_signalled)
    # The terminal may be gone.
    with suppress(OSError):
        for line in _summary(fixtures, folder) if fixtures.written else _why_nothing(fixtures, base_urls):
            click.echo(printable(line), err=True)
    sys.exit(ended.code)


def _summary(fixtures: Fixtures, folder: Path) -> list[str]:
    left_out = f" Left out {count(fixtures.unfinished, 'turn')} that did not finish." * bool(
        fixtures.unfinished
    )
    return [
        f"Recorded {count(fixtures.written, 'conversation')} in {folder}.{left_out}",
        f"Next: relive pin {shlex.quote(str(folder))} --to tests/replay",
    ]


def _why_nothing(fixtures: Fixtures, base_urls: dict[str, str]) -> list[str]:
    if fixtures.calls:
        why = fixtures.last_error or "the program stopped before the model had given its last reply"
        return [f"Nothing was recorded, since no turn finished: {why}"]
    if fixtures.unread:
        return [f"Nothing was recorded: Relive reads no API at {fixtures.unread.most_common(1)[0][0]}."]
    return [
        "Nothing was recorded: no request came through Relive.",
        "The program may have called no model, or have its base URL in its code or in a settings file.",
        "Let its client read OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL. "
        "A container does not inherit them.",
        *(advice for name, advice in _LEFT_ALONE.items() if name not in base_urls),
    ]
