"""Spreading a run over workers that may die. A death costs a retry, and never a result."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from typing import Protocol

from msgspec import Struct, structs

from relive.model.errors import ReliveError
from relive.model.findings import Finding, ReplayCheck
from relive.model.recording import Recording
from relive.model.settings import CaseKeys, Task
from relive.suites.case import ReplayCase
from relive.suites.launch import Launch
from relive.suites.runner import Finished, Runner

_DEATHS_TO_FAIL = 3
# A worker enforces time-outs itself. This is for one so stuck that it cannot.
_STUCK_AFTER_SECONDS = 30


class WorkerDiedError(Exception):
    pass


class Parcel(Struct):
    """A case with all that it needs, since a worker may have neither the folder nor the server's keys."""

    name: str
    id: str
    keys: CaseKeys
    recording: Recording | None
    also: list[Recording]
    task: Task | None
    place: str
    folder: str | None

    @classmethod
    def of(cls, case: ReplayCase) -> "Parcel":
        loaded = case._loaded()
        recording = None if loaded.missing else loaded.recording
        case._release()
        return cls(
            case.name, case.id, case._keys, recording, loaded.also, case._task, case._place, case._folder
        )

    def case(self) -> ReplayCase:
        return ReplayCase(
            self.name,
            self.keys,
            lambda: self.recording,
            also=[_constant(each) for each in self.also],
            id=self.id,
            task=self.task,
            place=self.place,
            folder=self.folder,
        )


def _constant(recording: Recording) -> Callable[[], Recording]:
    return lambda: recording


class Host:
    """What runs inside a worker. Expected errors are returned, so that they cross any transport."""

    def start(self, launch: Launch, traces: bool) -> str | None:
        self._resources = ExitStack()
        try:
            self._runner = Runner(*self._resources.enter_context(launch.loaded()), traces=traces)
        except ReliveError as error:
            return str(error)
        return None

    def run(self, parcels: list[Parcel]) -> list[Finished] | str:
        try:
            return list(self._runner.run([parcel.case() for parcel in parcels]))
        except ReliveError as error:
            return str(error)


class Worker(Protocol):
    """A `Host` somewhere else. Its calls raise WorkerDiedError."""

    def start(self, launch: Launch, traces: bool) -> str | None: ...

    def run(self, parcels: list[Parcel], deadline: float | None) -> list[Finished] | str: ...

    def kill(self) -> None: ...


class Spread:
    def __init__(self, new_worker: Callable[[], Worker], count: int, launch: Launch, *, traces: bool) -> None:
        self._new_worker = new_worker
        self._count = count
        self._launch = launch
        self._traces = traces
        self._workers: list[Worker] = []
        self._stopped = False
        self._lock = threading.Lock()
        self._results: queue.SimpleQueue[Finished | Exception] = queue.SimpleQueue()

    def run(self, cases: Sequence[ReplayCase]) -> Generator[Finished, None, None]:
        size = self._launch.options.concurrency
        batches = deque((list(range(at, min(at + size, len(cases)))), 0) for at in range(0, len(cases), size))
        for _ in range(min(self._count, len(batches))):
            threading.Thread(target=self._drive, args=(cases, batches), daemon=True).start()
        for _ in cases:
            result = self._results.get()
            if isinstance(result, Exception):
                raise result
            yield result

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for worker in self._workers:
            worker.kill()

    def _drive(self, cases: Sequence[ReplayCase], batches: deque[tuple[list[int], int]]) -> None:
        options, worker = self._launch.options, None
        limit = options.timeout_seconds
        deadline = limit and limit * options.repeat + _STUCK_AFTER_SECONDS
        try:
            while batches:
                # First, so that no case waits for a worker that a full cluster never schedules.
                worker = worker or self._start_worker()
                with self._lock:
                    if self._stopped or not batches:
                        return
                    indexes, deaths = batches.popleft()
                try:
                    results = worker.run([Parcel.of(cases[index]) for index in indexes], deadline)
                except WorkerDiedError as death:
                    worker.kill()
                    worker = None
                    if len(indexes) == 1 and deaths + 1 == _DEATHS_TO_FAIL:
                        self._results.put(_killer(indexes[0], cases[indexes[0]], death))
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
                problem = worker.start(self._launch, self._traces)
            except WorkerDiedError:
                worker.kill()
                continue
            if problem:
                raise ReliveError(problem)
            return worker
        raise ReliveError(f"workers die while they import {self._launch.agent}; try it without --workers")


def _killer(index: int, case: ReplayCase, death: WorkerDiedError) -> Finished:
    message = f"the case killed its worker {_DEATHS_TO_FAIL} times ({death})"
    finding = Finding("violation", "killed_worker", message, cause="the case killed its worker")
    return Finished(index, ReplayCheck(case.name, "FAIL", [finding]))
