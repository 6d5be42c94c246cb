"""Gathering a run's results into a report, and filing them where the suite came from."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from relive.model.findings import ReplayCheck
from relive.model.recording import Recording
from relive.model.report import ReplayReport, RunInterrupted
from relive.suites.case import ReplayCase
from relive.suites.runner import Finished


class Filer(Protocol):
    """Files one run on a server. It never raises: what could not be filed is returned by `close`."""

    def file(self, case: ReplayCase, check: ReplayCheck, trace: Recording | None) -> None: ...

    def close(self) -> list[str]: ...


OpenFiler = Callable[[ReplayReport], Filer]
"""Gets the report before it has results: its `run_name`, `git_commit` and `model` are set."""


def new_run_name() -> str:
    return f"replay-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


def git_commit() -> str | None:
    import subprocess

    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def gather(
    cases: Sequence[ReplayCase],
    names: Sequence[str],
    results: Iterable[Finished],
    report: ReplayReport,
    filer: Filer | None,
    on_result: Callable[[ReplayCheck], None] | None = None,
) -> ReplayReport:
    """Fill `report` in the suite's order, whatever order the results come in."""
    checks: dict[int, ReplayCheck] = {}
    started, interrupted = time.perf_counter(), False
    try:
        for result in results:
            result.check.name = names[result.index]
            checks[result.index] = result.check
            if filer is not None:
                filer.file(cases[result.index], result.check, result.trace)
            if on_result is not None:
                on_result(result.check)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        report.results = {names[index]: checks[index] for index in sorted(checks)}
        report.unfinished = len(cases) - len(checks)
        report.seconds = round(time.perf_counter() - started, 3)
        if filer is not None:
            report.recording_errors += filer.close()
    if interrupted:
        raise RunInterrupted(report)
    return report
