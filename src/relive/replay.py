"""Suites, cases and verdicts, under the import path that Gateway's SDK uses."""

from relive.data.errors import StubMissError
from relive.data.findings import ReplayCheck
from relive.data.report import ReplayReport
from relive.run.replay_case import ReplayCase
from relive.run.replay_suite import ReplaySuite, run_suite
from relive.run.source import suite

__all__ = ["ReplayCase", "ReplayCheck", "ReplayReport", "ReplaySuite", "StubMissError", "run_suite", "suite"]
