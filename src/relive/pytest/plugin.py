"""The pytest plugin: DRIFT as an outcome of its own, and one gate and one filed run for the whole session.

It loads in every pytest run, however old, so it uses nothing that pytest 6 or pluggy 0.13 lacks.
"""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from relive.pytest.cases import CaseTest
    from relive.pytest.gate import SessionGate
    from relive.pytest.result_upload import SessionUpload


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("relive")
    drift: dict[str, Any] = {"dest": "relive_fail_on_drift", "default": True}
    group.addoption("--relive-allow-drift", action="store_false", help="Let a drifted case go.", **drift)
    group.addoption("--relive-fail-on-drift", action="store_true", help="Fail it, as by default.", **drift)
    group.addoption("--relive-run-name", metavar="NAME", help="The run's name on the server.")
    group.addoption("--relive-no-record", action="store_true", help="Do not file the run on the server.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_RelivePlugin(config), "relive-session")


def _case_test(item: Any) -> CaseTest | None:
    tests = getattr(getattr(item, "function", None), "relive_tests", None)
    return None if tests is None else tests[item.callspec.params["case"]]


class _RelivePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        generated = f"pytest-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
        inherited = getattr(config, "workerinput", {})
        self._run_name: str = (
            inherited.get("relive_run_name") or config.getoption("relive_run_name") or generated
        )
        self._start_id: str = inherited.get("relive_start_id") or os.urandom(16).hex()
        self._upload: SessionUpload | None = None
        self._plans: dict[str, dict[str, Any]] = {}
        self._done: set[tuple[str, str]] = set()
        self._errors: list[str] = []
        self._drift: list[str] = []
        self._places: dict[str, dict[str, Any]] = {}
        self._gate: SessionGate | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput.update(relive_run_name=self._run_name, relive_start_id=self._start_id)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """The server hears what is planned before any test runs."""
        found = {item.nodeid: test for item in session.items if (test := _case_test(item))}
        if gated := {
            id: (test.name, len(test.suite.cases)) for id, test in found.items() if test.case.baseline
        }:
            from relive.pytest.gate import places

            self._places = places(gated)
        tests = [test for test in found.values() if test.scenario_set]
        options = self._config.option
        if tests and not (
            options.relive_no_record or options.collectonly or getattr(options, "setuponly", False)
        ):
            from relive.pytest.result_upload import SessionUpload

            chosen_by = f"-k {options.keyword}" if options.keyword else "pytest's choice of tests"
            self._upload = SessionUpload(tests, self._run_name, self._start_id, chosen_by)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._errors += getattr(node, "workeroutput", {}).get("relive_errors", [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            self._add_verdict(item, outcome.get_result())

    def _add_verdict(self, item: pytest.Item, report: pytest.TestReport) -> None:
        test = _case_test(item)
        if place := self._places.get(item.nodeid):
            vars(report)["relive_place"] = place
        if test is None or report.when != "call" or (check := test.check) is None:
            return
        filed = self._upload.add(test, item.nodeid) if self._upload and test.scenario_set else None
        test.reset()
        item.user_properties.append(("relive_status", check.status))
        # Plain attributes, which xdist carries to the controller.
        vars(report).update(relive_uploaded=filed, relive_drift=check.status == "DRIFT" and check.explain())
        if place:
            from relive.pytest.gate import brief

            vars(report)["relive_check"] = brief(check)
        if check.status == "DRIFT" and not check.is_red(self._config.getoption("relive_fail_on_drift")):
            report.outcome, report.longrepr = "passed", None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if filed := getattr(report, "relive_uploaded", None):
            self._plans[filed["set"]] = filed
            self._done.add((filed["set"], filed["case"]))
        if explanation := getattr(report, "relive_drift", None):
            self._drift.append(explanation)
        if (place := getattr(report, "relive_place", None)) and not hasattr(self._config, "workerinput"):
            from relive.pytest.gate import SessionGate

            self._gate = self._gate or SessionGate()
            self._gate.add(place, getattr(report, "relive_check", None), report.skipped)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if getattr(report, "relive_drift", None) and report.passed:
            return "drifted", "d", ("DRIFT", {"yellow": True})
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        for report in self._gate.finish() if self._gate else ():
            session.testscollected += 1
            self._config.hook.pytest_runtest_logreport(report=report)

    def pytest_sessionfinish(self) -> None:
        if self._upload is not None:
            self._errors += self._upload.close()
        getattr(self._config, "workeroutput", {})["relive_errors"] = self._errors

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._drift and self._config.getoption("relive_fail_on_drift"):
            # Each is shown among the failures.
            terminalreporter.line("relive: mend DRIFT with relive update, or pass --relive-allow-drift")
        elif self._drift:
            terminalreporter.section("DRIFT: these cases could not be fully tested", yellow=True, bold=True)
            terminalreporter.line("\n\n".join(self._drift))
            terminalreporter.line("\nMend them with relive update.")
        if self._gate:
            self._gate.show(terminalreporter)
        if self._plans:
            terminalreporter.line(f"relive: run {self._run_name}")
        elif self._config.getoption("relive_run_name") and not self._config.getoption("relive_no_record"):
            terminalreporter.line(
                "relive: no result was filed; a suite in a folder has no runs on the server"
            )
        for name, plan in self._plans.items():
            if lacking := plan["planned"] - sum(each == name for each, _ in self._done):
                lack = f"no result for {lacking} of the {plan['planned']} planned cases"
                terminalreporter.line(f"relive: the run of {name} is INCOMPLETE: {lack}", yellow=True)
            if plan["filter"]:
                terminalreporter.line(f"relive: the run of {name} is filtered by {plan['filter']}")
        for error in dict.fromkeys(self._errors):
            terminalreporter.line(f"relive: not filed on the server: {error}", yellow=True)
