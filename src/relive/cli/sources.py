"""Reading the sessions that a command was given."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from relive.cli.output import complain, warn
from relive.cli.session_options import format_option
from relive.data.errors import FormatError, SessionLoadError
from relive.formats.missing import MissingPath
from relive.formats.reading import read_sources
from relive.formats.recording import Recording


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For commands that can also read the whole project. They hand the values to `Sources.given`."""
    for option in (
        click.option(
            "--since",
            type=click.DateTime(),
            metavar="DATE",
            help="With --server: only the sessions from this day or time on, in UTC.",
        ),
        click.option("--server", is_flag=True, help="Read all of the project's sessions on the server."),
        format_option,
        click.argument("sources", nargs=-1, metavar="SOURCE..."),
    ):
        command = option(command)
    return command


class Sources:
    """Files, folders and ids of sessions on the server. A bad one is reported, and the rest are read."""

    def __init__(
        self,
        sources: Sequence[str],
        format: str | None = None,
        *,
        server: bool = False,
        since: datetime | None = None,
    ) -> None:
        self._server = server
        self._since = since.replace(tzinfo=UTC).isoformat() if since else None
        self._sources = sources
        self._format = format
        self.problems = 0

    @classmethod
    def given(
        cls, sources: Sequence[str], format: str | None, server: bool, since: datetime | None
    ) -> "Sources":
        if not sources and not server:
            raise click.UsageError(
                "Missing argument 'SOURCE...'. To read the server's sessions, pass --server."
            )
        if since and not server:
            raise click.UsageError("--since goes with --server.")
        return cls(sources, format, server=server, since=since)

    def __str__(self) -> str:
        return ", ".join([*self._sources, *["the server"] * self._server])

    def __iter__(self) -> Iterator[Recording]:
        on_disk = {source: os.path.exists(source) for source in self._sources}  # noqa: PTH110
        if paths := [Path(source) for source, exists in on_disk.items() if exists]:
            yield from read_sources(paths, format=self._format, on_error=self.report, on_warning=warn)
        for session_id in (source for source, exists in on_disk.items() if not exists):
            from relive.remote.sessions import load_session

            try:
                yield load_session(session_id)
            except SessionLoadError as error:
                self.report(FormatError(_not_found(session_id, error)))
        if self._server:
            yield from self._project()

    def _project(self) -> Iterator[Recording]:
        from relive.remote.connection import Connection, ServerError
        from relive.remote.sessions import find_session, session_ids

        connection = Connection()
        for session_id in session_ids(connection, self._since):
            try:
                # A session that was deleted since it was listed is no loss.
                if session_id not in self._sources and (recording := find_session(connection, session_id)):
                    yield recording
            except ServerError:
                raise
            except SessionLoadError as error:
                self.report(error)

    def report(self, error: Exception) -> None:
        self.problems += 1
        complain(error)


def _not_found(source: str, error: SessionLoadError) -> str:
    from relive.remote.settings import NotConfiguredError

    missing = MissingPath(source, "file")
    if isinstance(error, NotConfiguredError):
        return missing.with_no_server("a session", error.cure)
    return f"{missing.text}; and as a session id: {error}"
