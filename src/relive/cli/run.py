import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

import click
from msgspec import structs

from relive.cli.agent_options import function_flag, run_options, same_agent, sandbox_flag, say_which, selected
from relive.cli.help import GroupedHelp
from relive.cli.output import say_next
from relive.cli.progress import progress_bar
from relive.cli.report_options import Publisher, report_options
from relive.data.errors import SuiteError
from relive.data.gate.baseline import ADVISED_ATTEMPTS
from relive.data.report import ReplayReport
from relive.run.options import RunOptions, require_llm_for_judges
from relive.run.replay_case import ReplayCase
from relive.run.reporting import RunRequest, report_run
from relive.run.runner import Runner
from relive.stubs.tools.sources import MissPolicy
from relive.suites.baseline import gated_by_report
from relive.suites.suite import Suite, open_suite


@click.command("run", cls=GroupedHelp)
@click.argument("source", metavar="SUITE")
@run_options
@click.option(
    "--miss-policy",
    type=click.Choice(get_args(MissPolicy)),
    default="error",
    show_default=True,
    help="What a call with no recorded answer gets: an error, the nearest answer, or the real read.",
)
@function_flag("--fallback", help="Answers misses: fallback(name, arguments).")
@sandbox_flag
@function_flag(
    "--assert",
    "assertions",
    multiple=True,
    help="Your own check of each case: check(case, output, calls). Repeatable.",
)
@click.option(
    "--repeat", type=click.IntRange(1), default=1, help="Run each case this often, to see flakiness."
)
@click.option(
    "--no-baseline", is_flag=True, help="Give the plain verdicts, whatever the suite's baseline says."
)
@click.option("--workers", type=click.IntRange(1), help="Spread the cases over this many processes.")
@click.option(
    "--executor",
    type=click.Choice(["process", "ray"]),
    default="process",
    help="Run the workers as local processes (the default) or on Ray.",
)
@click.option("--shard", metavar="I/N", help="Run the I-th of N shares, from 1. Join them with relive merge.")
@click.option("--run-name", help="The run's name on the server.")
@click.option(
    "--record/--no-record",
    default=None,
    help="Whether a scenario set's run is stored on the server. By default it is.",
)
@report_options
def command(
    source: str,
    options: RunOptions,
    patterns: tuple[str, ...],
    no_baseline: bool,
    workers: int | None,
    executor: str,
    shard: str | None,
    run_name: str | None,
    record: bool | None,
    **outputs: Any,
) -> None:
    """Replay an agent against SUITE: a folder, or a scenario set on the server.

    Exits with 0 if every case passed, 1 if one failed, 2 if it could not run, and 3 if one drifted. With a
    baseline it exits with 0 if nothing got worse, and with 3 if it cannot tell.
    """
    publisher = Publisher(**outputs)
    share = _read_shard(shard) if shard else None
    say_which(source)
    whole = open_suite(source)
    if publisher.fail_on_regression and publisher.earlier is not None:
        # In place of the suite's baseline, so that the run makes the reruns which this one needs.
        cases = gated_by_report(whole.cases, whole.names, publisher.earlier, options.model)
        whole = structs.replace(whole, cases=cases)
    elif no_baseline:
        options = structs.replace(options, baseline=False)
    suite = selected(whole, patterns)
    require_llm_for_judges(suite.cases, options.llm)
    if share and suite.uploads_runs(record) and not run_name:
        raise SuiteError("--shard: give every shard the same --run-name, so that they file one run")
    own = suite.subset(range(share[0] - 1, len(suite.cases), share[1])) if share else suite
    if suite.cases and not own.cases:
        report = ReplayReport(run_name=run_name, suite=suite.name, model=options.model, shard=share)
    else:
        chosen_by = f"-k {' or '.join(patterns)}" if len(suite.cases) < len(whole.cases) else None
        request = RunRequest(
            record=record,
            run_name=run_name,
            planned=suite,
            filter=chosen_by,
            shard=share,
            on_slow_upload=publisher.publish_early,
        )
        with publisher.keeping_results():
            report = _run(own, options, executor, workers, request)
    code = publisher.publish(report)
    _say_next(report, code, source, options)
    sys.exit(code)


def _say_next(report: ReplayReport, code: int, source: str, options: RunOptions) -> None:
    words, is_live_folder = [source, *same_agent(options)], options.model == "live" and Path(source).is_dir()
    if report.unfinished:
        say_next("relive run", *words)
    elif report.is_partial_shard:
        say_next("relive merge", "REPORT...", when="once every shard has written its --json report")
    elif is_live_folder and report.gate is None and not report.failed:
        say_next("relive update", *words, "--repeat", ADVISED_ATTEMPTS)
    elif (
        code == 0 and is_live_folder and "CI" not in os.environ and not any(Path(".github").glob("*/relive*"))
    ):
        say_next("relive init", *words)
    else:
        say_next(
            "relive accept", *words, when="if the change is meant" if code else "after a change that you mean"
        )


def _read_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise SuiteError(f"--shard {text}: write it as I/N with I from 1 to N, like 2/4")
    return int(found[1]), int(found[2])


def _run(
    suite: Suite, options: RunOptions, executor: str, workers: int | None, request: RunRequest
) -> ReplayReport:
    traces = suite.uploads_runs(request.record)
    with ExitStack() as stack:
        if executor == "process" and workers is None:
            runner = Runner(*stack.enter_context(options.loaded()), ReplayCase, traces=traces)
            results = stack.enter_context(runner).run(suite.cases)
        else:
            from relive.run.workers.pool import WorkerPool
            from relive.run.workers.process import ProcessWorker
            from relive.run.workers.ray_actors import ray_cluster

            source = (
                stack.enter_context(ray_cluster(workers))
                if executor == "ray"
                else (ProcessWorker, workers or 1)
            )
            pool = WorkerPool(*source, options, traces=traces)
            stack.callback(pool.stop)
            results = pool.run(suite.cases)
        request.on_result = stack.enter_context(progress_bar(len(suite.cases)))
        return report_run(suite, results, options, request)
