"""The pytest plugin: DRIFT as an outcome of its own, and one run filed for the whole session.

It loads in every pytest run, however old, so it uses nothing that pytest 6 or pluggy 0.13 lacks.
"""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("relive")
    group.addoption("--relive-fail-on-drift", action="store_true", help="Fail the tests whose case drifted.")
    group.addoption("--relive-run-name", metavar="NAME", help="The run's name on the server.")
    group.addoption("--relive-no-record", action="store_true", help="Do not file the run on the server.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Session(config), "relive-session")


class _Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        generated = f"pytest-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
        inherited = getattr(config, "workerinput", {}).get("relive_run_name")
        self._run_name: str = inherited or config.getoption("relive_run_name") or generated
        self._filers: dict[Any, Any] = {}
        self._errors: list[str] = []
        self._drift: list[str] = []
        self._filed = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["relive_run_name"] = self._run_name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._errors += getattr(node, "workeroutput", {}).get("relive_errors", [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            self._add_verdict(item, outcome.get_result())

    def _add_verdict(self, item: pytest.Item, report: pytest.TestReport) -> None:
        tests = getattr(getattr(item, "function", None), "relive_tests", None)
        if tests is None or report.when != "call":
            return
        test = tests[item.callspec.params["case"]]  # type: ignore[attr-defined]
        if (check := test.check) is None:
            return
        filing = test.scenario_set is not None and not self._config.getoption("relive_no_record")
        if filing:
            self._filer(test.scenario_set).file(test.case, check, test.attempt.trace())
        test.reset()
        item.user_properties.append(("relive_status", check.status))
        # Plain attributes, which xdist carries to the controller.
        vars(report).update(relive_filed=filing, relive_drift=check.status == "DRIFT" and check.explain())
        if check.status == "DRIFT" and not self._config.getoption("relive_fail_on_drift"):
            report.outcome, report.longrepr = "passed", None

    def _filer(self, scenario_set: Any) -> Any:
        if scenario_set not in self._filers:
            from relive.model.report import ReplayReport
            from relive.run.filing import ServerFiler
            from relive.run.reporting import git_commit

            report = ReplayReport(run_name=self._run_name, git_commit=git_commit())
            self._filers[scenario_set] = ServerFiler(scenario_set, report)
        return self._filers[scenario_set]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._filed |= getattr(report, "relive_filed", False)
        if explanation := getattr(report, "relive_drift", None):
            self._drift.append(explanation)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if getattr(report, "relive_drift", None) and report.passed:
            return "drifted", "d", ("DRIFT", {"yellow": True})
        return None

    def pytest_sessionfinish(self) -> None:
        self._errors += [error for filer in self._filers.values() for error in filer.close()]
        getattr(self._config, "workeroutput", {})["relive_errors"] = self._errors

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._drift:
            terminalreporter.section("DRIFT: these cases could not be fully tested", yellow=True, bold=True)
            terminalreporter.line("\n\n".join(self._drift))
            terminalreporter.line("\nMend them with relive update, or fail them with --relive-fail-on-drift.")
        if self._filed:
            terminalreporter.line(f"relive: run {self._run_name}")
        for error in self._errors:
            terminalreporter.line(f"relive: not filed on the server: {error}", yellow=True)
