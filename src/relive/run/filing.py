"""Filing a run on the server: for each case its replay trace, a run item and a score."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec
from msgspec import Struct, structs

from relive.cases.case import Case
from relive.cases.scenario_sets import ScenarioSet
from relive.formats.recording import Recording
from relive.model.findings import ReplayCheck
from relive.model.recording import REPLAY_ENVIRONMENT
from relive.model.report import ReplayReport
from relive.redaction.redactor import redact_recording
from relive.remote.connection import ServerError, segment
from relive.remote.uploads import digest, post_spans, put_recording

SCORE_NAME = "replay"

# A request that gets no reply is worth two strikes; a 503 may be about one case alone, so it is one.
_STRIKES = 2
# Gateway indexes a trace some time after it accepted it, and until then refuses the run item.
_INDEXING_PAUSES = (1, 2, 4)


class _Result(Struct):
    case: Case
    check: ReplayCheck
    trace: Recording | None
    trace_id: str
    item_filed: bool = False
    error: str = ""


class ServerFiler:
    """Files on a thread of its own, so that a slow server holds up no case."""

    def __init__(self, scenario_set: ScenarioSet, report: ReplayReport) -> None:
        self._connection = scenario_set.server
        self._set = scenario_set.held
        self._report = report
        self._thread = ThreadPoolExecutor(1, "relive-filing")
        self._takes_recordings = True
        self._strikes = 0
        self._outage = ""
        self._postponed: list[_Result] = []
        self._unindexed: list[_Result] = []
        self._refused: list[_Result] = []

    def file(self, case: Case, check: ReplayCheck, trace: Recording | None) -> None:
        self._thread.submit(self._try, _Result(case, check, trace, os.urandom(16).hex()))

    def close(self) -> list[str]:
        try:
            self._thread.shutdown()
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)
        # The server may be back. Those that met the outage come last, in case they caused it.
        postponed, self._postponed, self._strikes = self._postponed, [], 0
        for result in reversed(postponed):
            self._try(result)
        for pause in _INDEXING_PAUSES:
            if self._unindexed:
                time.sleep(pause)
                unindexed, self._unindexed = self._unindexed, []
                for result in unindexed:
                    self._try(result)
        unfiled = (*self._refused, *self._unindexed, *reversed(self._postponed))
        return [f"{result.check.name}: {result.error}" for result in unfiled]

    def _try(self, result: _Result) -> None:
        if self._strikes >= _STRIKES:
            result.error = self._outage
            self._postponed.append(result)
            return
        try:
            self._send(result)
            self._strikes = 0
        except ServerError as error:
            result.error = str(error)
            if error.outage:
                self._strikes += _STRIKES if error.status is None else 1
                self._outage = result.error
                self._postponed.append(result)
            elif error.status == 404 and not self._takes_recordings:
                self._unindexed.append(result)
            else:
                self._refused.append(result)
        except Exception as error:
            result.error = f"{type(error).__name__}: {error}"
            self._refused.append(result)

    def _send(self, result: _Result) -> None:
        case, check, report = result.case, result.check, self._report
        # One id for a case in a run, whichever process files it and however often.
        name = f"replay-{digest(self._set.id, report.run_name, case.id)}"
        trace_error = self._send_trace(result, name)
        item = {
            "runName": report.run_name,
            "runDescription": f"Replay of {self._set.name}",
            "datasetItemId": case.id,
            "traceId": result.trace_id,
            "metadata": {
                "status": check.status,
                "failures": check.failures,
                "drift": check.drift,
                "gitCommit": report.git_commit,
                "model": report.model,
                "check": msgspec.to_builtins(check),
            },
        }
        if not (result.item_filed or (result.error and self._has_item(result))):
            self._connection.send("POST", "/dataset-run-items", item, arrived=partial(self._has_item, result))
        result.item_filed = True
        score = {
            "id": name,
            "name": SCORE_NAME,
            "dataType": "CATEGORICAL",
            "value": check.status,
            "traceId": result.trace_id,
            "environment": REPLAY_ENVIRONMENT,
        }
        self._connection.send("POST", "/scores", score)
        if trace_error is not None:
            raise trace_error

    def _send_trace(self, result: _Result, session_id: str) -> ServerError | None:
        """A refusal is returned, because the verdict is worth filing without its trace."""
        if result.trace is None:
            return None
        about = {"scenarioSet": self._set.name, "runName": self._report.run_name, "case": result.check.name}
        trace = structs.replace(result.trace, session_id=session_id, metadata=about)
        masked = redact_recording(trace, result.case.keys.redact)
        try:
            if self._takes_recordings:
                self._takes_recordings = put_recording(self._connection, masked, traceId=result.trace_id)
            if not self._takes_recordings:
                # Spans are added and never replaced, so each replay needs a session of its own.
                masked.session_id = f"replay-{result.trace_id}"
                result.trace_id = post_spans(self._connection, masked) or result.trace_id
        except ServerError as error:
            if error.outage:
                raise
            return ServerError(f"its replay trace was refused: {error}", 400)
        result.trace = None
        return None

    def _has_item(self, result: _Result) -> bool:
        """Not every server merges an item that is sent twice, so one whose reply was lost is looked up."""
        path = f"/datasets/{segment(self._set.name)}/runs/{segment(str(self._report.run_name))}"
        items = (self._connection.find(path) or {}).get("datasetRunItems", [])
        return any(item.get("traceId") == result.trace_id for item in items)
