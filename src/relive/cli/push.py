"""`relive push`."""

from pathlib import Path

import click

from relive.authoring.pushing import push_suite
from relive.cli.output import COULD_NOT_RUN, complain, say, warn
from relive.cli.session_options import format_option, redact_option
from relive.cli.sources import Sources
from relive.data.errors import ReliveError, SuiteError
from relive.formats.fixture import SUFFIX
from relive.redaction.redactor import Redactor
from relive.remote.connection import Connection, ServerError
from relive.remote.uploads import store_session
from relive.suites.folder import BASELINE_FILE, CASE_SUFFIX, SUITE_FILE

# What the server says of one session that it cannot take; the others may still fit.
_UNFIT = (400, 413, 422)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--name", help="The scenario set's name.  [default: the folder's name]")
@format_option
@redact_option
@click.option("--force", is_flag=True, help="Where the folder and the server conflict, let the folder win.")
def command(
    sources: tuple[Path, ...], name: str | None, format: str | None, redact: tuple[str, ...], force: bool
) -> None:
    """Send files of any format as sessions, and a suite folder as a scenario set.

    Pushing again sends only what changed in the folder, and keeps what others changed on the server.
    No session on the server is ever replaced.
    """
    for source in sources:
        if not source.exists():
            raise ReliveError(f"{source}: no such file or folder; check the path")
    suites = [source for source in sources if _is_suite(source)]
    names = [folder.resolve().name if name is None else name for folder in suites]
    if name is not None and (len(suites) != 1 or not name.strip()):
        raise SuiteError("--name takes a name for one suite folder; give exactly one, or leave it out")
    if len(set(names)) < len(names):
        raise SuiteError("two of the folders have the same name; push each alone, with its own --name")
    if redact and suites:
        raise SuiteError(f"--redact is for files; for a suite, set redact in {suites[0] / SUITE_FILE}")
    Redactor(redact)
    connection = Connection()
    files = [source for source in sources if source not in suites]
    whole = _push_files(connection, files, format, redact) if files else True
    for folder, set_name in zip(suites, names, strict=True):
        _push_folder(connection, folder, set_name, force)
    if not whole:
        raise click.exceptions.Exit(COULD_NOT_RUN)


def _is_suite(source: Path) -> bool:
    return any(any(source.glob(pattern)) for pattern in (SUITE_FILE, f"*{CASE_SUFFIX}", f"*{SUFFIX}"))


def _push_files(
    connection: Connection, files: list[Path], format: str | None, redact: tuple[str, ...]
) -> bool:
    """Whether every session arrived."""
    recordings, sent, held = Sources([*map(str, files)], format), 0, 0
    for recording in recordings:
        try:
            stored = store_session(connection, recording, redact)
        except ServerError as error:
            if error.status not in _UNFIT:
                raise
            recordings.report(
                ReliveError(f"session {Redactor(redact).text(recording.session_id)!r}: {error}")
            )
            continue
        sent, held = sent + stored.sent, held + (not stored.sent)
        say(f"{'sent     ' if stored.sent else 'unchanged'}  {stored.session_id}")
        if stored.beside is not None:
            warn(f"the server has another session {stored.beside!r}, so this one is {stored.session_id!r}")
    say(f"Sessions on {connection.host}: {sent} sent, {held} unchanged")
    return not recordings.problems


def _push_folder(connection: Connection, folder: Path, name: str, force: bool) -> None:
    pushed = push_suite(connection, folder, name, force=force)
    for conflict in pushed.conflicts:
        complain(SuiteError(conflict))
    if pushed.conflicts:
        raise SuiteError("nothing was pushed; make the two sides agree, or let the folder win with --force")
    for warning in pushed.warnings:
        warn(warning)
    changes = {"added": pushed.added, "changed": pushed.changed, "removed": pushed.removed}
    for change, cases in changes.items():
        for case in cases:
            say(f"{change:<7}  {case}")
    counts = [f"{len(cases)} {change}" for change, cases in changes.items() if cases]
    counts += [f"{len(pushed.unchanged)} unchanged"] if pushed.unchanged else []
    settings = f"; {SUITE_FILE} sent" if pushed.settings_changed else ""
    settings += f"; {BASELINE_FILE} sent" if pushed.baseline_changed else ""
    say(f"Scenario set {name} on {connection.host}: {', '.join(counts) or 'no change'}{settings}")
