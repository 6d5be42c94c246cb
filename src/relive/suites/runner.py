"""Running cases in this process, with concurrency and time-outs."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING

from msgspec import Struct

from relive.capture.scope import Lease
from relive.model.findings import ReplayCheck
from relive.model.recording import Recording
from relive.suites.agents import Agent
from relive.suites.attempt import Attempt
from relive.suites.case import ReplayCase
from relive.suites.options import RunOptions
from relive.suites.repeats import combine

if TYPE_CHECKING:
    from relive.suites.loop import AgentLoop

# Also how soon Ctrl-C is seen on systems where a wait cannot be interrupted.
_POLL_SECONDS = 0.2
# A small suite keeps its sessions, which may have come over the network.
_MOST_KEPT = 200


class Finished(Struct):
    """A case's verdict. `index` is its position in the run; `trace` is there if it was asked for."""

    index: int
    check: ReplayCheck
    trace: Recording | None = None


class Runner:
    def __init__(
        self,
        agent: Agent,
        options: RunOptions,
        *,
        traces: bool = False,
        loop: "AgentLoop | None" = None,
        watch: Callable[[Attempt], None] | None = None,
    ) -> None:
        self._watch = watch
        self._agent = agent
        self.options = options
        self._traces = traces
        self._agent_loop = loop
        self._lock = threading.Lock()
        self._running: dict[Attempt, tuple[int, float]] = {}
        self._stopped = False
        # Between two cases, too, no tool may run live.
        self._hold = Lease(lambda: None)

    def run(self, cases: Sequence[ReplayCase]) -> Generator[Finished, None, None]:
        """Each case's result, as it finishes."""
        options = self.options
        self._hold.hold()
        jobs = ((index, case) for index, case in enumerate(cases) for _ in range(options.repeat))
        if options.concurrency == 1 and options.timeout_seconds is None:
            attempts = self._on_this_thread(jobs)
        else:
            attempts = self._on_workers(jobs, len(cases) * options.repeat)
        gathered: dict[int, list[Finished]] = {}
        for result in attempts:
            gathered.setdefault(result.index, []).append(result)
            if len(gathered[result.index]) == options.repeat:
                results, case = gathered.pop(result.index), cases[result.index]
                check = combine([each.check for each in results], case._keys.pass_threshold)
                trace = next(each.trace for each in results if each.check.status == check.status)
                if case._folder is not None or len(cases) > _MOST_KEPT:
                    case._release()
                yield Finished(result.index, check, trace)

    def stop(self) -> None:
        """Start no more cases, cut off those that are running, and close the loop."""
        with self._lock:
            self._stopped = True
            running, self._running = self._running, {}
        for attempt in running:
            attempt.stubs.close()
        if self._agent_loop is not None:
            self._agent_loop.close()
        self._hold.end()

    def _loop(self) -> "AgentLoop":
        # asyncio is slow to import, and a plain agent never needs it.
        from relive.suites.loop import AgentLoop

        with self._lock:
            self._agent_loop = self._agent_loop or AgentLoop()
            return self._agent_loop

    def _prepare(self, case: ReplayCase) -> Attempt:
        attempt = Attempt(case, self._agent, self.options)
        if self._watch is not None:
            self._watch(attempt)
        return attempt

    def _finish(self, index: int, attempt: Attempt) -> Finished:
        return Finished(index, attempt.verdict(), attempt.trace() if self._traces else None)

    def _on_this_thread(self, jobs: Iterator[tuple[int, ReplayCase]]) -> Iterator[Finished]:
        for index, case in jobs:
            if self._stopped:
                return
            attempt = self._prepare(case)
            copy_context().run(attempt.run, self._loop)
            yield self._finish(index, attempt)

    def _on_workers(self, jobs: Iterator[tuple[int, ReplayCase]], total: int) -> Iterator[Finished]:
        results: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()

        def add_worker() -> None:
            # A thread cannot be killed, so one that hangs is left behind and must not hold up the exit.
            threading.Thread(target=copy_context().run, args=(self._work, jobs, results), daemon=True).start()

        for _ in range(min(self.options.concurrency, total)):
            add_worker()
        while total and not self._stopped:
            overdue, wait = self._take_overdue()
            for index, attempt in overdue:
                attempt.expire()
                results.put(self._finish(index, attempt))
                if self._agent_loop is not None:
                    self._agent_loop.replace_if_blocked()
                add_worker()
            try:
                result = results.get(timeout=wait)
            except queue.Empty:
                continue
            if isinstance(result, BaseException):
                raise result
            total -= 1
            yield result

    def _take_overdue(self) -> tuple[list[tuple[int, Attempt]], float]:
        """The attempts past their time, and how long it is safe to wait for the next."""
        limit, now = self.options.timeout_seconds, time.monotonic()
        if limit is None:
            return [], _POLL_SECONDS
        with self._lock:
            late = [attempt for attempt, (_, start) in self._running.items() if now - start >= limit]
            overdue = [(self._running.pop(attempt)[0], attempt) for attempt in late]
            oldest = min((start for _, start in self._running.values()), default=now)
        return overdue, min(_POLL_SECONDS, oldest + limit - now)

    def _work(
        self, jobs: Iterator[tuple[int, ReplayCase]], results: "queue.SimpleQueue[Finished | BaseException]"
    ) -> None:
        try:
            while True:
                with self._lock:
                    job = None if self._stopped else next(jobs, None)
                if job is None:
                    return
                attempt = self._prepare(job[1])
                with self._lock:
                    self._running[attempt] = job[0], time.monotonic()
                copy_context().run(attempt.run, self._loop)
                with self._lock:
                    if self._running.pop(attempt, None) is None:
                        return
                results.put(self._finish(job[0], attempt))
        except BaseException as error:
            results.put(error)
