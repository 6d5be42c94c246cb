"""Sending a run to the server: its plan, and for each case its replay trace, a run item and its scores."""

import json
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct, structs

from relive.data.findings import ReplayCheck
from relive.data.recording import REPLAY_ENVIRONMENT
from relive.data.report import ReplayReport
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor
from relive.remote.connection import ServerError, segment
from relive.remote.uploads import digest, post_spans, put_recording
from relive.run.provenance.fingerprints import says_what_runs
from relive.suites.case import Case
from relive.suites.scenario_sets import ScenarioSet

SCORE_NAME = "replay"

# A request that gets no reply is worth two strikes; a 503 may be about one case alone, so it is one.
_STRIKES = 2
# Gateway indexes a trace some time after it accepted it, and until then refuses the run item.
_INDEXING_PAUSES = (1, 2, 4)


class _Result(Struct, eq=False):
    case: Case
    check: ReplayCheck
    trace: Recording | None
    trace_id: str
    options: dict[str, str]
    item_sent: bool = False
    error: str = ""


class ResultUploader:
    """Sends on a thread of its own, so that a slow server holds up no case. End with `wait`, then `close`.

    `planned` are the ids of the whole run's cases, and `own` those of this shard. Processes that share one
    start of a run, as pytest's workers do, give the same `start_id`.
    """

    def __init__(
        self,
        scenario_set: ScenarioSet,
        report: ReplayReport,
        start_id: str,
        planned: list[str],
        own: list[str],
    ) -> None:
        self._connection = scenario_set.server
        self._set = scenario_set.held
        self._report = report
        self._start_id = start_id
        self._unsent_start: dict[str, Any] | None = self._start(planned, own)
        self._takes_starts = self._takes_recordings = True
        self._start_error = ""
        self._strikes = 0
        self._outage = ""
        self._unsent: dict[_Result, None] = {}
        self._postponed: list[_Result] = []
        self._unindexed: list[_Result] = []
        self._queue: queue.SimpleQueue[_Result | None] = queue.SimpleQueue()
        self._closed = False
        self._finished = threading.Event()
        # A daemon, so that a server that hangs cannot hold up the exit after Ctrl-C.
        threading.Thread(target=self._work, name="relive-upload", daemon=True).start()

    def add(
        self, case: Case, check: ReplayCheck, trace: Recording | None, options: dict[str, str] | None = None
    ) -> None:
        """`trace` is masked already. `options` are those that the result has besides the run's."""
        result = _Result(case, check, trace, os.urandom(16).hex(), options or {})
        self._unsent[result] = None
        self._queue.put(result)

    def wait(self, seconds: float = float("inf")) -> bool:
        """Take no more results, and tell whether the upload ended in time."""
        self._queue.put(None)
        deadline = time.monotonic() + seconds
        # In short waits, since on some systems Ctrl-C cannot interrupt one.
        while not self._finished.wait(0.2) and time.monotonic() < deadline:
            pass
        return self._finished.is_set()

    def close(self) -> list[str]:
        """Stop, and say what was not sent."""
        self._closed = True
        unsent = [
            f"{each.check.name}: {each.error or 'filing was interrupted'}" for each in self._unsent.copy()
        ]
        return [self._start_error, *unsent] if self._start_error else unsent

    def _start(self, planned: list[str], own: list[str]) -> dict[str, Any]:
        report, is_whole = self._report, len(planned) == len(self._set.tasks)
        shard = report.shard and {"number": report.shard[0], "total": report.shard[1], "datasetItemIds": own}
        return {
            "id": self._start_id,
            "runName": report.run_name,
            "runDescription": f"Replay of {self._set.name}",
            "datasetId": self._set.id,
            "datasetItemIds": planned,
            "shard": shard,
            "filter": None if is_whole else report.filter or "some cases",
            "gitCommit": report.git_commit,
            "code": digest(report.code, report.suite_fingerprint),
            "options": report.settings(),
        }

    def _work(self) -> None:
        try:
            try:
                self._send_start()
            except ServerError as error:
                self._strike(error)
            while (result := self._queue.get()) is not None:
                self._try(result)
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
        finally:
            self._finished.set()

    def _try(self, result: _Result) -> None:
        if self._closed:
            return
        if self._strikes >= _STRIKES:
            result.error = self._outage
            self._postponed.append(result)
            return
        try:
            self._send_start()
            self._send(result)
            self._strikes = 0
            del self._unsent[result]
        except ServerError as error:
            result.error = str(error)
            if error.outage:
                self._strike(error)
                self._postponed.append(result)
            elif error.status == 404 and not self._takes_recordings:
                self._unindexed.append(result)
        except Exception as error:
            result.error = f"{type(error).__name__}: {error}"

    def _strike(self, error: ServerError) -> None:
        self._strikes += _STRIKES if error.status is None else 1
        self._outage = str(error)

    def _send_start(self) -> None:
        """No result goes before the plan. Other servers have no place for one."""
        if self._unsent_start is not None:
            try:
                self._take_name(self._connection.send("POST", "/run-starts", self._unsent_start))
            except ServerError as error:
                if error.outage:
                    raise
                self._takes_starts = False
                self._start_error = "" if error.absent else f"the run's plan: {error}"
            self._unsent_start = None

    def _take_name(self, reply: bytes) -> None:
        asked = name = self._report.run_name
        with suppress(ValueError, LookupError, TypeError):
            name = json.loads(reply)["name"]
        if name != asked:
            self._start_error = f"under the name {asked!r}, whose run tested more; this one is now {name!r}"
            self._report.run_name = name

    def _send(self, result: _Result) -> None:
        case, check, report = result.case, result.check, self._report
        trace_error = self._send_trace(result)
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
                "model": result.options.get("model", report.model),
                "check": msgspec.to_builtins(check),
            },
        }
        if self._takes_starts:
            item |= {"startId": self._start_id, "code": self._code_of(result), "options": result.options}
            item["sourceSessionId"] = case.task.source_session_id if case.task else None
        if not (result.item_sent or (result.error and self._has_item(result))):
            self._connection.send("POST", "/dataset-run-items", item, arrived=partial(self._has_item, result))
        result.item_sent = True
        for score in _scores(result):
            about = {"traceId": result.trace_id, "environment": REPLAY_ENVIRONMENT}
            self._connection.send("POST", "/scores", score | about)
        if trace_error is not None:
            raise trace_error

    def _code_of(self, result: _Result) -> str | None:
        """None unless equal ones surely mean the same test, of which contract and session are a part."""
        report = self._report
        names = (*report.settings().values(), *result.options.values())
        if not (report.code and report.git_commit and all(map(says_what_runs, names))):
            return None
        return digest(report.code, repr(result.options), repr(result.case.keys), repr(result.case.task))

    def _send_trace(self, result: _Result) -> ServerError | None:
        """A refusal is returned, because the verdict is worth keeping without its trace."""
        if result.trace is None:
            return None
        about = {"scenarioSet": self._set.name, "runName": self._report.run_name, "case": result.check.name}
        about = Redactor(result.case.keys.redact).value(about)
        # A session of its own, so that no later replay takes the place of one that a person has labelled.
        masked = structs.replace(result.trace, session_id=f"replay-{result.trace_id}", metadata=about)
        try:
            if self._takes_recordings:
                self._takes_recordings = put_recording(self._connection, masked, traceId=result.trace_id)
            if not self._takes_recordings:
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


def _scores(result: _Result) -> Iterator[dict[str, Any]]:
    """The verdict, and what each scorer and judge said. Those stay with their replay, as its label does."""
    check = result.check
    given: list[dict[str, Any]] = [
        {"name": SCORE_NAME, "dataType": "CATEGORICAL", "value": check.status},
        *({"name": name, "dataType": "NUMERIC", "value": value} for name, value in check.scores.items()),
        *(
            {"name": each.score_name, "dataType": "BOOLEAN", "value": int(each.holds), "comment": each.reason}
            for each in check.judgements
            if each.holds is not None
        ),
    ]
    for number, score in enumerate(given):
        yield score | {"id": f"replay-{digest(result.trace_id, number)}"}
