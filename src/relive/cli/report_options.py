"""The options that say what to do with a report, shared by `run` and `merge`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from relive.cli.output import DRIFTED, FAILED, INTERRUPTED, say
from relive.formats.files import write_atomically
from relive.model.comparison import Comparison, compare
from relive.model.errors import SuiteError
from relive.model.report import ReplayReport
from relive.reports import json_report
from relive.values.display import count

_REPEATS_TO_JUDGE_A_CASE = 3
_FILE = click.Path(dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option("--json", "json_file", type=_FILE, help="Write a JSON report."),
    click.option("--junit", type=_FILE, help="Write a JUnit XML report."),
    click.option("--markdown", type=_FILE, help="Write a Markdown report."),
    click.option("--html", type=_FILE, help="Write a one-file HTML report."),
    click.option("--baseline", type=_FILE, help="Compare with an earlier run's JSON report."),
    click.option("--fail-on-drift", is_flag=True, help="Exit with 3 if a case drifted."),
    click.option(
        "--fail-on-regression",
        is_flag=True,
        help="Exit with 1 only if the suite, or one case, is worse than in --baseline beyond noise.",
    ),
)


def report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def exit_code(report: ReplayReport, fail_on_drift: bool = False) -> int:
    if report.unfinished:
        return INTERRUPTED
    return FAILED if report.failed else DRIFTED if report.drifted and fail_on_drift else 0


class Publisher:
    def __init__(
        self,
        json_file: Path | None,
        junit: Path | None,
        markdown: Path | None,
        html: Path | None,
        baseline: Path | None,
        fail_on_drift: bool,
        fail_on_regression: bool,
    ) -> None:
        if fail_on_regression and baseline is None:
            raise SuiteError("--fail-on-regression needs --baseline, the JSON report of an earlier run")
        self._fail_on_regression = fail_on_regression
        self._json, self._junit, self._markdown, self._html = json_file, junit, markdown, html
        self._fail_on_drift = fail_on_drift
        # Read now: a bad path should not cost a run, and the run may overwrite the file.
        self._baseline = json_report.read(baseline) if baseline else None

    def publish(self, report: ReplayReport) -> int:
        """Print the report, write its files, and give the exit code."""
        comparison = None if self._baseline is None else compare(self._baseline.results, report.results)
        changes = comparison.explain() if comparison else None
        say(report.explain())
        if changes:
            say(f"\nAgainst the baseline:\n{changes}")
        if report.drifted and not self._fail_on_drift:
            cases = count(report.drifted, "case")
            say(f"      {cases} could not be fully tested. Use --fail-on-drift to make that fail the run.")
        if self._json:
            write_atomically(self._json, json_report.render(report, msgspec.to_builtins(comparison)).encode())
        if self._junit:
            from relive.reports import junit

            write_atomically(self._junit, junit.render(report, fail_on_drift=self._fail_on_drift).encode())
        if self._markdown:
            from relive.reports import markdown

            write_atomically(self._markdown, markdown.render(report, changes).encode())
        if self._html:
            from relive.reports import html

            write_atomically(self._html, html.render(report, changes).encode())
        if self._fail_on_regression and comparison and not report.unfinished:
            return self._gate(report, comparison)
        return exit_code(report, self._fail_on_drift)

    def _gate(self, report: ReplayReport, comparison: Comparison) -> int:
        if comparison.pass_rate is None and report.results:
            raise SuiteError("--fail-on-regression: the baseline has none of these cases; make a new one")
        if comparison.regressed:
            say("FAIL  worse than the baseline, beyond noise")
            return FAILED
        if report.failed:
            say(f"PASS  no regression beyond noise, despite {count(report.failed, 'failed case')}")
        if any(
            len(report.results[name].attempts) < _REPEATS_TO_JUDGE_A_CASE for name in comparison.newly_failing
        ):
            say(f"      To see one broken case, give both runs --repeat {_REPEATS_TO_JUDGE_A_CASE} or more.")
        if unjudged := [name for name in comparison.added if report.results[name].status == "FAIL"]:
            say(
                f"WARN  the baseline lacks {count(len(unjudged), 'failed case')}, which the gate cannot judge"
            )
        return DRIFTED if report.drifted and self._fail_on_drift else 0
