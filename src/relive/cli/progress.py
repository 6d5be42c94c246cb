"""A progress bar, where a person is watching."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args

import click

from relive.cli.output import COLOURS
from relive.data.findings import ReplayCheck, Status
from relive.values.display import count

_ERASE_LINE_ABOVE = "\x1b[A\x1b[2K"


@contextmanager
def progress(total: int, noun: str) -> Iterator[Callable[[ReplayCheck], None]]:
    """A log gets a line for each tenth, in place of the bar."""
    done = 0

    def log(_: ReplayCheck) -> None:
        nonlocal done
        done += 1
        if done * 10 // total > (done - 1) * 10 // total:
            click.echo(f"{done:,} of {count(total, noun)} made", err=True)

    with progress_bar(total) as advance:
        yield advance or log


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[ReplayCheck], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    tally: Counter[str] = Counter()

    def counts(_: object) -> str:
        shown = [click.style(f"{tally[name]} {name}", fg=COLOURS[name]) for name in get_args(Status)]
        return " ".join(shown) + (f", {count(tally['reruns'], 'rerun')}" if tally["reruns"] else "")

    bar = click.progressbar(range(total), show_pos=True, item_show_func=counts, width=20, file=sys.stderr)

    def advance(check: ReplayCheck) -> None:
        tally.update({check.status: 1, "reruns": check.reruns})
        bar.update(1)

    try:
        with bar:
            yield advance
    finally:
        click.echo(_ERASE_LINE_ABOVE, nl=False, err=True)
