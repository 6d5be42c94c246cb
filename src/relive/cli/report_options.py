"""The options that say what to do with a report, shared by `run` and `merge`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec

from relive.cli.ending import sigterm_as_interrupt
from relive.cli.output import DRIFTED, FAILED, INTERRUPTED, complain, say, warn
from relive.data.comparison import Comparison
from relive.data.errors import ReliveError, SuiteError
from relive.data.report import ReplayReport
from relive.formats.files import write_atomically
from relive.reports import json_report
from relive.values.display import count

_FILE = click.Path(dir_okay=False, path_type=Path)
drift_option = click.option(
    "--fail-on-drift/--allow-drift", default=True, help="Whether a drifted case exits with 3, as by default."
)
_OPTIONS = (
    click.option("--json", "json_file", type=_FILE, help="Write a JSON report."),
    click.option("--junit", type=_FILE, help="Write a JUnit XML report."),
    click.option("--markdown", type=_FILE, help="Write a Markdown report."),
    click.option("--html", type=_FILE, help="Write a one-file HTML report."),
    click.option("--baseline", "earlier_file", type=_FILE, help="Compare with an earlier run's JSON report."),
    drift_option,
    click.option(
        "--fail-on-regression",
        is_flag=True,
        help="Hold the run to --baseline, in place of the suite's own: what is no worse exits with 0.",
    ),
)


def report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def exit_code(report: ReplayReport, fail_on_drift: bool) -> int:
    if report.unfinished:
        return INTERRUPTED
    if report.status == "FAIL":
        return FAILED
    return DRIFTED if any(check.is_red(fail_on_drift) for check in report.results.values()) else 0


@dataclass
class Publisher:
    json_file: Path | None
    junit: Path | None
    markdown: Path | None
    html: Path | None
    earlier_file: Path | None
    fail_on_drift: bool
    fail_on_regression: bool

    def __post_init__(self) -> None:
        if self.fail_on_regression and self.earlier_file is None:
            raise SuiteError("--fail-on-regression needs --baseline, the JSON report of an earlier run")
        # Read now: a bad path should not cost a run, and the run may overwrite the file.
        self.earlier = ReplayReport.load(self.earlier_file) if self.earlier_file else None

    @contextmanager
    def keeping_results(self) -> Iterator[None]:
        """If the run inside is stopped, by a signal or an error, publish the cases that had finished."""
        try:
            with sigterm_as_interrupt():
                yield
        except BaseException as stop:
            report = getattr(stop, "report", None)
            # An error before the first result is a run that could not start, and replaces no file.
            if isinstance(report, ReplayReport) and (report.results or isinstance(stop, KeyboardInterrupt)):
                try:
                    self._publish(report)
                except ReliveError as error:
                    complain(error)
            raise

    def publish_early(self, report: ReplayReport) -> None:
        """The files do not wait for a slow server, in case this process is killed meanwhile."""
        warn(f"waiting for the server to take the results ({report.headline()}); Ctrl-C stops filing")
        self._write(*self._compared(report))

    def publish(self, report: ReplayReport) -> int:
        """Print the report, write its files, and give the exit code."""
        known = self.earlier.results if self.earlier is not None else {}
        # A shard may have only the new cases.
        is_whole = not (report.unfinished or report.is_partial_shard)
        if self.fail_on_regression and is_whole and known.keys().isdisjoint(report.results):
            report.stopped_by = "--fail-on-regression: the baseline has none of these cases; make a new one"
            self._publish(report)
            raise SuiteError(report.stopped_by)
        return exit_code(self._publish(report), self.fail_on_drift)

    def _compared(self, report: ReplayReport) -> tuple[ReplayReport, Comparison | None]:
        if self.earlier is None:
            return report, None
        comparison = report.compare(self.earlier)
        is_held = self.fail_on_regression and comparison.gate is not None
        return report.held_to(self.earlier) if is_held else report, comparison

    def _publish(self, report: ReplayReport) -> ReplayReport:
        """Gives the report as it was published."""
        report, comparison = self._compared(report)
        # Files first: whoever reads the terminal may have gone.
        problems = self._write(report, comparison)
        say(report.explain())
        if comparison is not None:
            say(f"\nAgainst the baseline:\n{comparison.explain()}")
        if report.drifted:
            say(f"      {count(report.drifted, 'case')} could not be fully tested.")
        if problems:
            raise SuiteError("; ".join(problems))
        return report

    def _write(self, report: ReplayReport, comparison: Comparison | None) -> list[str]:
        """Gives what went wrong, so that one bad path costs no other file."""
        problems = []
        for path, text in self._renderings(report, comparison):
            try:
                write_atomically(path, text.encode())
            except ReliveError as error:
                problems.append(str(error))
        return problems

    def _renderings(self, report: ReplayReport, comparison: Comparison | None) -> Iterator[tuple[Path, str]]:
        changes = None if comparison is None else comparison.explain()
        if self.json_file:
            yield self.json_file, json_report.render(report, msgspec.to_builtins(comparison))
        if self.junit:
            from relive.reports import junit

            yield self.junit, junit.render(report, fail_on_drift=self.fail_on_drift)
        if self.markdown:
            from relive.reports import markdown

            yield self.markdown, markdown.render(report, changes)
        if self.html:
            from relive.reports import html

            yield self.html, html.render(report, changes)
