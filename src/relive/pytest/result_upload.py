"""Sending a pytest session to the server, as one run for each scenario set that its tests replay."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from relive.data.report import ReplayReport
from relive.pytest.cases import CaseTest
from relive.run.options import RunOptions
from relive.run.provenance.fingerprints import fingerprint, git_commit, suite_fingerprint, watch_outputs
from relive.run.result_upload import ResultUploader
from relive.run.runner import masked_trace
from relive.suites.baseline import baseline_setting


class SessionUpload:
    """`tests` are all that were collected, of scenario sets. `chosen_by` labels a run of only some cases."""

    def __init__(self, tests: Sequence[CaseTest], run_name: str, start_id: str, chosen_by: str) -> None:
        commit, code = git_commit(), fingerprint(["pytest"])
        self._note_outputs = watch_outputs()
        sets = {test.scenario_set.held.id: test.scenario_set for test in tests if test.scenario_set}
        self._uploaders: dict[str, ResultUploader] = {}
        self._plans: dict[str, dict[str, Any]] = {}
        for set_id, scenario_set in sets.items():
            own = [test for test in tests if test.scenario_set and test.scenario_set.held.id == set_id]
            planned = list(dict.fromkeys(test.case.id for test in own))
            chosen = chosen_by if len(planned) < len(scenario_set.held.tasks) else None
            report = ReplayReport(run_name=run_name, git_commit=commit, model="", filter=chosen, code=code)
            # Each test function reads the set for itself.
            suites = {id(test.suite): test.suite for test in own}.values()
            report.suite_fingerprint = " ".join(sorted({suite_fingerprint(each.whole) for each in suites}))
            report.options = {"agent": "pytest"}
            self._uploaders[set_id] = ResultUploader(scenario_set, report, start_id, planned, planned)
            self._plans[set_id] = {"set": scenario_set.held.name, "planned": len(planned), "filter": chosen}

    def add(self, test: CaseTest, node_id: str) -> dict[str, Any]:
        """Gives what the summary needs as plain data, which xdist carries to the controller."""
        assert test.scenario_set is not None and test.check is not None and test.attempt is not None
        set_id, attempt = test.scenario_set.held.id, test.attempt
        options = {"test": node_id.partition("[")[0], "model": attempt.stubs.model}
        if isinstance(attempt.options, RunOptions):
            options |= attempt.options.named()
            options |= baseline_setting([test.case], attempt.options.model, attempt.options.baseline)
        self._uploaders[set_id].add(test.case, test.check, masked_trace(attempt), options)
        return self._plans[set_id] | {"case": test.case.id}

    def close(self) -> list[str]:
        """Ctrl-C ends the wait, and pytest still prints its results."""
        self._note_outputs()
        with suppress(KeyboardInterrupt):
            for uploader in self._uploaders.values():
                uploader.wait()
        return [error for uploader in self._uploaders.values() for error in uploader.close()]
