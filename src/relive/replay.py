"""Suites, cases and verdicts, under the import path that Gateway's SDK uses."""

from relive.model.errors import StubMissError
from relive.model.findings import ReplayCheck
from relive.model.report import ReplayReport
from relive.suites.case import ReplayCase
from relive.suites.source import suite
from relive.suites.suite import ReplaySuite, run_suite

__all__ = ["ReplayCase", "ReplayCheck", "ReplayReport", "ReplaySuite", "StubMissError", "run_suite", "suite"]
