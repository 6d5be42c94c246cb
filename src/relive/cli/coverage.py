import sys
from datetime import datetime

import click

from relive.authoring.picking.coverage import Coverage, Covered, coverage, covered_by
from relive.cli.output import COULD_NOT_RUN, say, say_next
from relive.cli.sources import Sources, source_options
from relive.data.errors import SuiteError
from relive.suites.suite import open_suite
from relive.values.display import count

_KINDS = {
    "tool": "tools",
    "write": "writes",
    "error": "tools that fail",
    "pair": "pairs of consecutive calls",
}
_USUAL_LINES = 20
_MOST_WORDS = 10


@click.command("coverage")
@click.argument("suite")
@source_options
@click.option(
    "--all", "show_all", is_flag=True, help=f"List every gap, and not only the first {_USUAL_LINES}."
)
def command(
    suite: str,
    sources: tuple[str, ...],
    format: str | None,
    server: bool,
    since: datetime | None,
    show_all: bool,
) -> None:
    """List what these sessions do that no case of SUITE does, most frequent first.

    SUITE is a folder or a scenario set. A SOURCE is a file, a folder or a session's id on the server.
    """
    recordings = Sources.given(sources, format, server, since)
    opened = open_suite(suite)
    covered = covered_by(opened.cases)
    found = coverage(recordings, covered)
    if found.frequencies.sessions:
        say(describe(found, covered, None if show_all else _USUAL_LINES))
        if found.gaps and opened.scenario_set is None:
            words = [*sources, *["--server"] * server, "--pick", "10", "--to", suite]
            words += [*(["--format", format] if format else []), *(["--since", str(since)] if since else [])]
            say_next("relive pin", *words)
    elif not recordings.problems:
        raise SuiteError(f"{recordings}: no session has an answered message; look at it with relive show")
    sys.exit(COULD_NOT_RUN if recordings.problems else 0)


def describe(found: Coverage, covered: Covered, most: int | None) -> str:
    sessions = found.frequencies.sessions
    lines = [f"The suite covers all the calls of {found.sessions_covered} of {count(sessions, 'session')}."]
    for kind, label in _KINDS.items():
        if seen := [each for each in found.frequencies.of if each.kind == kind]:
            lines.append(f"  {len(covered.behaviours.intersection(seen))} of {len(seen)} {label}")
    calls = [gap for gap in found.gaps if gap.behaviour.kind != "request"]
    if calls:
        lines += ["", "Sessions  What they do that no case does"]
        lines += [
            f"{gap.sessions:>8}  {gap.behaviour}" + (f"  (first in {gap.example})" if gap.example else "")
            for gap in calls[:most]
        ]
        if most is not None and len(calls) > most:
            lines.append(f"{'':>8}  and {len(calls) - most} more, which --all lists")
    if words := [gap for gap in found.gaps if gap.behaviour.kind == "request"]:
        listed = (f"{gap.behaviour.names[0]} ({gap.sessions})" for gap in words[: most and _MOST_WORDS])
        lines += ["", f"Words that open these sessions, and no case: {', '.join(listed)}"]
    return "\n".join(lines)
