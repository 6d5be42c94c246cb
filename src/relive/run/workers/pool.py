"""Spreading a run over workers that may die. A death costs a retry, and never a result."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Protocol

from msgspec import structs

from relive.data.errors import ReliveError
from relive.data.findings import Finding, ReplayCheck
from relive.data.gate.cases import MOST_ATTEMPTS
from relive.run.agents.exits import leave_exits_to_parent
from relive.run.attempt import Attempt
from relive.run.gate.jobs import CaseResult, verdict_of
from relive.run.options import RunOptions, name_of
from relive.run.replay_case import ReplayCase
from relive.run.runner import POLL_SECONDS, Runner
from relive.suites.case import Case

_DEATHS_TO_FAIL = 3
# A worker enforces time-outs itself. This is for one so stuck that it cannot.
_STUCK_AFTER_SECONDS = 30

Watch = Callable[[Attempt], None] | None


class WorkerDiedError(Exception):
    pass


class Host:
    """What runs inside a worker. Expected errors are returned, so that they cross any transport."""

    def start(self, options: RunOptions, traces: bool, watch: Watch) -> bool | str:
        """Says whether the agent needs the suite's tools, which only the parent can read."""
        leave_exits_to_parent()
        self._resources = ExitStack()
        try:
            agent, loaded = self._resources.enter_context(options.loaded())
            self._runner = Runner(agent, loaded, ReplayCase, traces=traces, watch=watch)
        except ReliveError as error:
            return str(error)
        return agent.external is not None and agent.external.needs_known_tools

    def run(self, cases: list[Case]) -> list[CaseResult] | str:
        try:
            return list(self._runner.run(cases))
        except ReliveError as error:
            return str(error)


class Worker(Protocol):
    """A `Host` somewhere else. Its calls raise WorkerDiedError."""

    def ask(self, method: str, *arguments: Any, deadline: float | None = None) -> Any:
        """What that method of its host returns."""

    def kill(self) -> None: ...


class WorkerPool:
    def __init__(
        self,
        new_worker: Callable[[], Worker],
        count: int,
        options: RunOptions,
        *,
        traces: bool,
        watch: Watch = None,
    ) -> None:
        self._new_worker = new_worker
        self._count = count
        self._options = options
        self._traces = traces
        self._watch = watch
        self._workers: list[Worker] = []
        self._stopped = self._needs_known_tools = False
        self._lock = threading.Lock()
        self._results: queue.SimpleQueue[CaseResult | Exception] = queue.SimpleQueue()

    def run(self, cases: Sequence[Case]) -> Generator[CaseResult, None, None]:
        size = self._options.concurrency
        batches = deque((list(range(at, min(at + size, len(cases)))), 0) for at in range(0, len(cases), size))
        for _ in range(min(self._count, len(batches))):
            threading.Thread(target=self._drive, args=(cases, batches), daemon=True).start()
        for _ in cases:
            result = None
            while result is None:
                with suppress(queue.Empty):
                    result = self._results.get(timeout=POLL_SECONDS)
            if isinstance(result, Exception):
                raise result
            yield result

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for worker in self._workers:
            worker.kill()

    def _drive(self, cases: Sequence[Case], batches: deque[tuple[list[int], int]]) -> None:
        options, worker = self._options, None
        limit = options.timeout_seconds
        reruns = MOST_ATTEMPTS if options.baseline and any(case.gate for case in cases) else 0
        deadline = limit and limit * max(options.repeat, reruns) + _STUCK_AFTER_SECONDS
        try:
            while batches:
                # First, so that no case waits for a worker that a full cluster never schedules.
                worker = worker or self._start_worker()
                with self._lock:
                    if self._stopped or not batches:
                        return
                    indexes, deaths = batches.popleft()
                try:
                    results = worker.ask(
                        "run", [self._portable(cases[at]) for at in indexes], deadline=deadline
                    )
                except WorkerDiedError as death:
                    worker.kill()
                    worker = None
                    if len(indexes) == 1 and deaths + 1 == _DEATHS_TO_FAIL:
                        self._results.put(_killed_worker(indexes[0], cases[indexes[0]], options, death))
                    else:
                        # Alone, so that a case is only ever blamed for its own worker's death.
                        batches.extend(([index], deaths + (len(indexes) == 1)) for index in indexes)
                    continue
                if isinstance(results, str):
                    raise ReliveError(results)
                for result in results:
                    self._results.put(structs.replace(result, index=indexes[result.index]))
        except Exception as error:
            self._results.put(error)
        finally:
            if worker is not None and not self._stopped:
                worker.kill()

    def _start_worker(self) -> Worker:
        for _ in range(_DEATHS_TO_FAIL):
            with self._lock:
                if self._stopped:
                    break
                self._workers.append(worker := self._new_worker())
            try:
                answer = worker.ask("start", self._options, self._traces, self._watch)
            except WorkerDiedError:
                worker.kill()
                continue
            if isinstance(answer, str):
                raise ReliveError(answer)
            self._needs_known_tools = answer
            return worker
        agent = name_of(self._options.agent)
        raise ReliveError(f"workers die while they import {agent}; try it without --workers")

    def _portable(self, case: Case) -> Case:
        """With its recordings in it, since a worker may have neither the folder nor the server's keys."""
        if self._needs_known_tools:
            case.gather_tools()
        portable = case.with_recordings(case.loaded().recordings)
        case.release()
        return portable


def _killed_worker(index: int, case: Case, options: RunOptions, death: WorkerDiedError) -> CaseResult:
    message = f"the case killed its worker {_DEATHS_TO_FAIL} times ({death})"
    finding = Finding("violation", "killed_worker", message, cause="the case killed its worker")
    return CaseResult(index, verdict_of(case, [ReplayCheck(case.name, "FAIL", [finding])], options))
