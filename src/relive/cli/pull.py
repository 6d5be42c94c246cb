import re
import sys
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import click

from relive.cli.output import COULD_NOT_RUN, complain, say_next, warn
from relive.cli.session_options import redact_option
from relive.cli.tally import MaskingTally
from relive.data import times
from relive.data.errors import FormatError, ReliveError
from relive.formats.file_names import FileNames
from relive.formats.writing import write_file, writer_named
from relive.remote.connection import ServerError
from relive.remote.langfuse import Found, Langfuse

_AGE = re.compile(r"(\d{1,5})([mhd])")
_SECONDS = {"m": 60, "h": 3600, "d": 86400}


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """A time, or an age such as `7d`, in UTC to the millisecond."""
    if text is None:
        return None
    age = _AGE.fullmatch(text.strip())
    try:
        nanos = time.time_ns() - int(age[1]) * _SECONDS[age[2]] * 10**9 if age else times.to_nanos(text)
        return times.from_nanos(nanos)[:23] + "Z"
    except FormatError as error:
        raise click.BadParameter(f"{error}, or as an age like 12h or 7d") from None


@click.command("pull")
@click.option("--session", "session_ids", multiple=True, metavar="ID", help="A session. May be repeated.")
@click.option(
    "--since", callback=_moment, metavar="TIME", help="A time in ISO 8601, or an age: 30m, 12h, 7d."
)
@click.option("--until", callback=_moment, metavar="TIME", help="The end of the time range.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A trace's tag. If repeated, all of them.")
@click.option(
    "--environment",
    "environments",
    multiple=True,
    metavar="NAME",
    help="Only the traces of this environment. May be repeated.",
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N sessions.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder for the sessions, one file each.",
)
@click.option("--host", metavar="URL", help="Langfuse's address, in place of LANGFUSE_BASE_URL.")
@redact_option
def command(
    session_ids: tuple[str, ...],
    since: str | None,
    until: str | None,
    tags: tuple[str, ...],
    environments: tuple[str, ...],
    limit: int | None,
    output: Path,
    host: str | None,
    redact: tuple[str, ...],
) -> None:
    """Fetch sessions from Langfuse into files that `relive pin` reads, with credentials masked.

    A session is fetched whole, even if only a part of it is in the time range or has the tag.
    The keys are read from LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.
    """
    is_search = bool(since or until or tags or limit)
    if is_search if session_ids else not (is_search or environments):
        raise click.UsageError(
            "give either --session, or any of --since, --until, --tag, --limit and --environment"
        )
    if not all(map(str.strip, (*session_ids, *tags, *environments))):
        raise click.UsageError("--session, --tag and --environment cannot be empty")
    if since and until and since >= until:
        raise click.UsageError("--since must be earlier than --until")
    source = Langfuse(host, environments, on_pause=_announce)
    named = map(Found, dict.fromkeys(session_ids))
    wanted = named if session_ids else islice(source.search(since, until, tags), limit)
    if not _write_each(source, wanted, output, MaskingTally(redact)):
        sys.exit(COULD_NOT_RUN)
    say_next("relive pin", output, "--to", "tests/replay")


def _announce(failure: ServerError, seconds: float) -> None:
    warn(f"{failure}. Trying again in {seconds:.0f} s.")


def _write_each(source: Langfuse, wanted: Iterable[Found], folder: Path, tally: MaskingTally) -> bool:
    """False if a session was left out. A file is written only once its whole session has arrived."""
    writer, stems = writer_named("relive"), FileNames()
    written = failed = 0
    try:
        for found in wanted:
            try:
                recording = source.fetch(found)
            except FormatError as error:
                failed += 1
                complain(FormatError(f"{found.id}: {error}"))
                continue
            recording = tally.redacted(recording)
            stem = stems.take_for(recording.session_id, recording, folder)
            write_file([recording], writer, folder / (stem + writer.suffix))
            written += 1
    finally:
        if written:
            tally.report(written, folder)
    if not written and not failed:
        raise ReliveError(
            "no session in Langfuse matches; widen the time range, or check the tags and environments"
        )
    return not failed
