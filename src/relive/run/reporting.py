"""Gathering a run's results into a report, and sending them to the server that the suite came from."""

import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from relive.data.errors import ReliveError, SuiteError
from relive.data.findings import ReplayCheck
from relive.data.report import ReplayReport, RunInterrupted
from relive.redaction.redactor import Redactor
from relive.run.gate.jobs import CaseResult
from relive.run.options import RunOptions
from relive.run.provenance.fingerprints import git_commit, suite_fingerprint, watch_outputs
from relive.suites.baseline import baseline_setting, is_gated
from relive.suites.suite import Suite
from relive.values.exceptions import message_of

if TYPE_CHECKING:
    from relive.run.result_upload import ResultUploader

_PATIENCE_SECONDS = 2


class RunRequest(Struct, kw_only=True):
    """What was asked for, of which this process may run only a part."""

    record: bool | None = None
    """Whether the run is stored on the server. By default a scenario set's is."""
    run_name: str | None = None
    planned: Suite | None = None
    """The cases of all shards together."""
    filter: str | None = None
    shard: tuple[int, int] | None = None
    on_result: Callable[[ReplayCheck], None] | None = None
    on_slow_upload: Callable[[ReplayReport], None] | None = None
    """Gets the report early if the server keeps the run waiting."""


def report_run(
    suite: Suite, results: Iterable[CaseResult], options: RunOptions, request: RunRequest
) -> ReplayReport:
    """The report in the suite's order, whatever order the results come in. Each is sent as it comes.

    Whatever stops the run is raised with the cases that had finished, as its `report`.
    """
    if not suite.cases:
        raise SuiteError("the suite has no cases, so a run would test nothing; pin a session first")
    report = _empty_report(suite, options, request)
    note_outputs = None
    if request.shard or suite.uploads_runs(request.record):
        report.code, report.suite_fingerprint = options.code(), suite_fingerprint(suite.whole)
        note_outputs = watch_outputs()
    uploader = _uploader(suite, report, request)
    checks: dict[int, ReplayCheck] = {}
    started = time.perf_counter()
    stop: BaseException | None = None
    try:
        for result in results:
            result.check.name = suite.names[result.index]
            checks[result.index] = result.check
            if uploader is not None:
                uploader.add(suite.cases[result.index], result.check, result.trace)
            if request.on_result is not None:
                request.on_result(result.check)
    except BaseException as error:
        stop = error
        report.stopped_by = _describe(error)
    if note_outputs:
        note_outputs()
    report.results = {suite.names[index]: checks[index] for index in sorted(checks)}
    report.not_run = [name for index, name in enumerate(suite.names) if index not in checks]
    report.unfinished = len(report.not_run)
    if options.baseline and any(is_gated(case, options.model) for case in suite.cases):
        report.apply_gate()
    report.seconds = round(time.perf_counter() - started, 3)
    if uploader is not None:
        try:
            if not uploader.wait(_PATIENCE_SECONDS) and request.on_slow_upload:
                request.on_slow_upload(report)
            uploader.wait()
        except KeyboardInterrupt as error:
            stop = stop or error
            report.stopped_by = _describe(stop)
        report.recording_errors += uploader.close()
    if isinstance(stop, KeyboardInterrupt):
        raise RunInterrupted(report)
    if stop is not None:
        vars(stop)["report"] = report
        stop.add_note(f"The run stopped with {report.headline()}. This error's `report` has the results.")
        raise stop
    return report


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    text = str(error) if isinstance(error, ReliveError) else f"{type(error).__name__}: {message_of(error)}"
    return str(Redactor().value(text))


def _empty_report(suite: Suite, options: RunOptions, request: RunRequest) -> ReplayReport:
    report = ReplayReport(
        run_name=request.run_name, suite=suite.name, git_commit=git_commit(), model=options.model
    )
    report.options = options.named() | baseline_setting(suite.cases, options.model, options.baseline)
    report.filter, report.shard = request.filter, request.shard
    report.user = options.user if isinstance(options.user, str) else "function"
    if (llm := options.llm) is not None:
        report.llm = llm if isinstance(llm, str) else getattr(llm, "__name__", type(llm).__name__)
    return report


def _uploader(suite: Suite, report: ReplayReport, request: RunRequest) -> "ResultUploader | None":
    if suite.scenario_set and suite.uploads_runs(request.record):
        from relive.run.result_upload import ResultUploader

        moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        report.run_name = report.run_name or f"replay-{moment}-{os.urandom(3).hex()}"
        planned, own = ([case.id for case in each.cases] for each in (request.planned or suite, suite))
        return ResultUploader(suite.scenario_set, report, os.urandom(16).hex(), planned, own)
    if request.record or (request.record is None and report.run_name and _has_server()):
        problem = "only a suite from the server has a place for runs; relive push it"
        if suite.cases[0].folder is not None:
            problem += (
                f". {suite.name} is a folder here: to run a scenario set of that name, give the set's id"
            )
        report.recording_errors.append(problem)
    return None


def _has_server() -> bool:
    from relive.remote.settings import read_settings

    try:
        read_settings(None, None, None)
    except ReliveError:
        return False
    return True
