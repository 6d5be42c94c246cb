import sys
from itertools import islice
from pathlib import Path

import click

from relive.authoring.diff import case_for
from relive.authoring.playback import play
from relive.cli.output import COULD_NOT_RUN, say
from relive.cli.report_options import exit_code
from relive.cli.sources import Sources
from relive.data.errors import FormatError
from relive.data.report import ReplayReport
from relive.formats.recording import Recording


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--fail-on-drift", is_flag=True, help="Exit with 3 if the verdict is DRIFT.")
def command(first: str, second: str, fail_on_drift: bool) -> None:
    """Judge session B as a replay of session A, and align their calls.

    A's case file applies if it has one; otherwise the contract is the one that pin would propose.
    """
    recorded, other = _one_session(first), _one_session(second)
    check = play(case_for(Path(first), recorded, other), other)
    say(f"- only in {first}\n+ only in {second}\n~ changed   > moved\n")
    say(f"{check.trace_diff.explain()}\n\n{check.explain()}")
    sys.exit(exit_code(ReplayReport({check.name: check}), fail_on_drift))


def _one_session(source: str) -> Recording:
    sources = Sources([source])
    sessions = list(islice(sources, 2))
    if sources.problems:
        sys.exit(COULD_NOT_RUN)
    if len(sessions) != 1:
        raise FormatError(f"{source}: diff needs exactly one session here; split the file with relive pin")
    return sessions[0]
