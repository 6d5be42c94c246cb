"""A progress bar, where a person is watching."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from relive.model.findings import ReplayCheck


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[ReplayCheck], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    tally: Counter[str] = Counter()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)

        def advance(check: ReplayCheck) -> None:
            tally[check.status] += 1
            text = f"[green]{tally['PASS']} PASS [red]{tally['FAIL']} FAIL [yellow]{tally['DRIFT']} DRIFT"
            bar.update(task, advance=1, description=text)

        yield advance
