"""Gathering a run's results into a report, and filing them where the suite came from."""

import os
import time
from collections.abc import Callable, Iterable

from relive.cases.suite import Suite
from relive.model.errors import SuiteError
from relive.model.findings import ReplayCheck
from relive.model.report import ReplayReport, RunInterrupted
from relive.run.options import RunOptions
from relive.run.runner import CaseResult


def git_commit() -> str | None:
    import subprocess

    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def report_run(
    suite: Suite,
    results: Iterable[CaseResult],
    options: RunOptions,
    record: bool | None,
    run_name: str | None,
    on_result: Callable[[ReplayCheck], None] | None = None,
) -> ReplayReport:
    """The report in the suite's order, whatever order the results come in. Each is filed as it comes."""
    if not suite.cases:
        raise SuiteError("the suite has no cases, so a run would test nothing; pin a session first")
    report = ReplayReport(run_name=run_name, suite=suite.name, git_commit=git_commit(), model=options.model)
    report.user = options.user if isinstance(options.user, str) else "function"
    if (llm := options.llm) is not None:
        report.llm = llm if isinstance(llm, str) else getattr(llm, "__name__", type(llm).__name__)
    filer = None
    if suite.scenario_set and suite.files_runs(record):
        from relive.run.filing import ServerFiler

        moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        report.run_name = run_name or f"replay-{moment}-{os.urandom(3).hex()}"
        filer = ServerFiler(suite.scenario_set, report)
    elif record:
        report.recording_errors.append("only a suite from the server has a place for runs; relive push it")
    checks: dict[int, ReplayCheck] = {}
    started, interrupted = time.perf_counter(), False
    try:
        for result in results:
            result.check.name = suite.names[result.index]
            checks[result.index] = result.check
            if filer is not None:
                filer.file(suite.cases[result.index], result.check, result.trace)
            if on_result is not None:
                on_result(result.check)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        report.results = {suite.names[index]: checks[index] for index in sorted(checks)}
        report.unfinished = len(suite.cases) - len(checks)
        report.seconds = round(time.perf_counter() - started, 3)
        if filer is not None:
            report.recording_errors += filer.close()
    if interrupted:
        raise RunInterrupted(report)
    return report
