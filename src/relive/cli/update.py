import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from relive.authoring.baseline_upkeep import measure_again, measure_command
from relive.authoring.mend.answers import without_secrets
from relive.authoring.mend.changes import Approval
from relive.authoring.mend.engine import Mender
from relive.authoring.mend.fetching import declare_tools
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.measuring import summary
from relive.authoring.mend.measuring.attempts import Measurement
from relive.authoring.mend.measuring.plan import MeasuredPlan, Planner, plan_of
from relive.authoring.mend.measuring.trial import Trial
from relive.cli.accept import ids_of
from relive.cli.agent_options import run_options, same_agent, sandbox_flag, selected
from relive.cli.asking import confirm
from relive.cli.ending import sigterm_as_interrupt
from relive.cli.help import GroupedHelp
from relive.cli.output import FAILED, say, say_next, warn
from relive.cli.progress import progress
from relive.cli.report_options import exit_code
from relive.data.report import ReplayReport
from relive.formats.fixture import SUFFIX
from relive.run.options import RunOptions, require_llm_for_judges
from relive.suites.folder import BASELINE_FILE, CASE_SUFFIX, read_text
from relive.suites.suite import Suite
from relive.values.display import count


@click.command("update", cls=GroupedHelp)
@click.argument("folder", metavar="SUITE", type=click.Path(path_type=Path))
@run_options
@click.option(
    "--tools",
    multiple=True,
    metavar="[TOOL=]MODULE:NAME",
    help="Real tools that are not decorated. Repeatable.",
)
@click.option("--accept", multiple=True, metavar="CASE", help="Mend this case although it fails, or would.")
@click.option(
    "--repeat",
    "times",
    type=click.IntRange(1),
    metavar="N",
    help="Run the unchanged agent N times a case, loosen what varies harmlessly, and write the baseline.",
)
@sandbox_flag
@click.option("--workers", type=click.IntRange(1), help="With --repeat: use this many processes.")
@click.option("--yes", "-y", is_flag=True, help="Write the changes without asking.")
def command(
    folder: Path,
    options: RunOptions,
    patterns: tuple[str, ...],
    tools: tuple[str, ...],
    accept: tuple[str, ...],
    times: int | None,
    workers: int | None,
    yes: bool,
) -> None:
    """Mend the drift in a suite folder: apply renames, and fetch missing reads from the real tools.

    Writes stay stubbed, only confirmed reads run, and no change is made that leaves a case worse.
    Exits with 1 if a case still fails, which with --repeat is one that failed and never passed.
    """
    if times is None and (workers or options.sandbox):
        raise click.UsageError("'--workers' and '--sandbox' go with '--repeat'.")
    store = SuiteFolder(folder, replaces_baseline=times is not None and not patterns)
    suite = selected(store.suite, patterns)
    approval = Approval(renews=False, case_ids=ids_of(suite, accept, "--accept"))
    if times is None:
        sys.exit(_mend(store, suite, options, approval, tools, yes))
    require_llm_for_judges(suite.cases, options.llm)
    measurement = Measurement(store, suite, options, approval, times, tools)
    plan, is_written = _loosen(_make_attempts(measurement, workers), options, yes)
    if is_written:
        measurement.journal.clear()
        say_next("relive run", folder, *same_agent(options))
    else:
        say("\nNothing was changed. The attempts are kept, so the same command will not make them again.")
    sys.exit(FAILED if summary.has_failed(plan) else 0)


def _mend(
    store: SuiteFolder,
    suite: Suite,
    options: RunOptions,
    approval: Approval,
    tools: tuple[str, ...],
    yes: bool,
) -> int:
    with options.loaded() as loaded:
        declare_tools(tools)
        plan = Mender(store, *loaded, approval).plan(suite)
    files, folder = store.files(plan.edits), store.folder
    refused = [f"{each.name}: {each.reason}" for each in plan.reviews.values() if each.reason]
    _tell(*_describe(files, [*plan.left, *refused]))
    if files:
        _tell(f"\nnow:        {ReplayReport(plan.before).headline()}")
        _tell(f"afterwards: {ReplayReport(plan.after).headline()}")
    for path in store.unused_fixtures():
        say(f"unused fixture, which no case names: {path}")
    for case in suite.cases:
        if not (folder / (case.id + CASE_SUFFIX)).exists():
            say(f"no case file uses {folder / (case.id + SUFFIX)}, so it runs with the suite's defaults")
    checks = plan.before
    if not files:
        say("Nothing to change.")
    elif yes or confirm(f"Write {count(len(files), 'file')}?"):
        store.write(plan.edits)
        checks = plan.after
        say(f"Updated {count(len(files), 'file')}.")
        if names := store.unmeasured():
            say(measure_again(folder, names))
    else:
        say("Nothing was changed.")
    report = ReplayReport(checks)
    _tell(f"\n{report.explain()}")
    say_next("relive run", folder, *same_agent(options))
    return exit_code(report, fail_on_drift=False)


def _make_attempts(measurement: Measurement, workers: int | None) -> Trial:
    total, kept, cases = measurement.total, measurement.made, len(measurement.names)
    times = count(total // cases, "time")
    say(f"Measuring {count(cases, 'case')}, {times} each: {count(total - kept, 'attempt')} to make.")
    if kept:
        place = measurement.journal.folder
        say(f"An earlier run made the other {kept:,}. If a service has changed since, delete {place}.")
    try:
        with sigterm_as_interrupt(), progress(total - kept, "attempt") as advance:
            return measurement.make(workers, advance)
    except KeyboardInterrupt:
        warn("stopped; the finished attempts are kept, so run the same command to go on")
        raise


def _loosen(trial: Trial, options: RunOptions, yes: bool) -> tuple[MeasuredPlan, bool]:
    """Gives the plan that holds for the suite afterwards, and whether it was written."""
    store, planner, can_ask = trial.store, Planner(trial), sys.stdin.isatty() and not yes
    plan, optional = planner.plan(), []
    for line in list(planner.maybe_optional(plan)):
        tool = line.place[1]
        if not can_ask:
            _tell(f"If a good run may make {tool} or leave it out, set optional = true under [tools.{tool}]")
            _tell(f"    {line.evidence}")
        elif confirm(f"May a good run make {tool} or leave it out ({line.evidence})?"):
            optional.append(line)
    plan = planner.plan(optional) if optional else plan
    files = store.files(plan.edits)
    _tell(*_describe(files, plan.left))
    is_written = True
    if files:
        as_it_is = plan_of(trial)
        say(f"\nnow:        {summary.passes(as_it_is)}\nafterwards: {summary.passes(plan)}")
        if not (yes or confirm(f"Write {count(len(files), 'file')} and the baseline?")):
            plan, files, is_written = as_it_is, {}, can_ask and confirm("Write the baseline alone?")
    elif (lost := summary.no_longer_passing(plan, trial)) and not yes:
        is_written = confirm(f"{count(lost, 'case')} passed in the old baseline, and now never. Replace it?")
    if is_written:
        _write(store, plan, len(files), options.model)
    _tell(*summary.describe(plan, trial))
    if is_written and (names := summary.short_of_attempts(plan, trial)):
        say(f"Another measurement would be tighter: {measure_command(store.folder, names)}")
    return plan, is_written


def _write(store: SuiteFolder, plan: MeasuredPlan, files: int, model: str) -> None:
    path, updated = (
        store.folder / BASELINE_FILE,
        f"Updated {count(files, 'file')}" if files else "Nothing to loosen",
    )
    if model == "recorded" and store.baseline and store.baseline.model != model:
        store.write(plan.edits)
        say(f"{updated}. {path} was measured with the live model, and stays.")
    else:
        store.write(plan.edits, plan.baseline(model), plan.checks)
        say(f"{updated}. Wrote {path}.")


def _describe(files: dict[Path, bytes], left: list[str]) -> Iterator[str]:
    for path, data in files.items():
        old, new = read_text(path) if path.exists() else "", data.decode()
        yield "\n".join(
            difflib.unified_diff(old.splitlines(), new.splitlines(), str(path), str(path), lineterm="")
        )
    yield from (f"left as it is: {line}" for line in left)


def _tell(*texts: str) -> None:
    for text in texts:
        say(without_secrets(text))
