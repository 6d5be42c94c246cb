"""Running cases in this process, with concurrency and time-outs."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from relive.capture.leases import Lease
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.run.agents.exits import abandon_pool_threads, exits_guarded
from relive.run.agents.function import Agent
from relive.run.attempt import Attempt
from relive.run.conversation import AgentConversation
from relive.run.gate.jobs import CaseResult, Job, Jobs
from relive.run.options import RunOptions
from relive.suites.case import Case

if TYPE_CHECKING:
    from relive.run.agents.event_loop import AgentLoop
    from relive.run.grading.scorers import Scorer

# Also how soon Ctrl-C is seen on systems where a wait cannot be interrupted.
POLL_SECONDS = 0.2

_importing = threading.Lock()


@cache
def _warn_of_history() -> None:
    import logging

    message = "warning: the agent keeps its history in a global, so each attempt imports it anew"
    logging.getLogger("relive").warning(message)


def masked_trace(attempt: Attempt) -> Recording:
    return redact_recording(attempt.trace(), attempt.loaded.keys.redact, attempt.redactor().secrets)


class Runner:
    """Use it in a `with` block. `public_case` gives what the user's code gets as `case`."""

    def __init__(
        self,
        agent: Agent,
        options: RunOptions,
        public_case: Callable[[Case], object],
        *,
        traces: bool = False,
        loop: "AgentLoop | None" = None,
        watch: Callable[[Attempt], None] | None = None,
    ) -> None:
        self._watch = watch
        self._public_case = public_case
        self._agent = agent
        self.options = options
        self._scorers: list[Scorer] = []
        if options.scorers:
            from relive.run.grading.scorers import as_scorers

            self._scorers = as_scorers(options.scorers)
        self._traces = traces
        self._agent_loop = loop
        self._lock = threading.Lock()
        self._running: dict[AgentConversation, tuple[int, float]] = {}
        self._stopped = False
        self._imports_anew = False
        # Between two cases, too, no tool may run live.
        self._hold = Lease(lambda: None)

    def __enter__(self) -> Self:
        self._guard = exits_guarded()
        self._guard.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            self.stop()
        finally:
            self._guard.__exit__(*error)

    def run(self, cases: Sequence[Case]) -> Generator[CaseResult, None, None]:
        """Each case's result, as it finishes."""
        options = self.options
        self._hold.hold()
        jobs = Jobs(cases, options)
        if options.concurrency == 1 and options.timeout_seconds is None:
            yield from self._on_this_thread(jobs)
        else:
            yield from self._on_workers(jobs, len(cases))

    def stop(self) -> None:
        """Start no more cases, cut off those that are running, and close the loop."""
        with self._lock:
            self._stopped = True
            running, self._running = self._running, {}
        for conversation in running:
            conversation.cut_off()
        if self._agent_loop is not None:
            self._agent_loop.close()
        self._hold.end()

    def _loop(self) -> "AgentLoop":
        # asyncio is slow to import, and a plain agent never needs it.
        from relive.run.agents.event_loop import AgentLoop

        with self._lock:
            self._agent_loop = self._agent_loop or AgentLoop()
            return self._agent_loop

    def _prepare(self, job: Job) -> AgentConversation:
        attempt = Attempt(job.case, self.options)
        if self._watch is not None:
            self._watch(attempt)
        public, repeat = self._public_case(job.case), job.case.first_repeat + job.repeat
        return AgentConversation(
            attempt, self._next_agent(), self.options, public, self._loop, self._scorers, repeat
        )

    def _next_agent(self) -> Agent:
        if not (self._imports_anew and self._agent.import_anew):
            return self._agent
        with _importing:
            return Agent(self._agent.import_anew())

    def _must_start_over(self, conversation: AgentConversation) -> bool:
        """An agent that keeps its conversation in a global is imported anew for each attempt from now on."""
        if conversation.agent.import_anew is None:
            return False
        # An attempt that ran beside the one that noticed had the same memory.
        with self._lock:
            sharing = [conversation, *self._running]
        if any(each.attempt.stubs.has_note("carried_over") for each in sharing):
            self._imports_anew = True
            _warn_of_history()
        return self._imports_anew

    def _finish(self, index: int, conversation: AgentConversation) -> CaseResult:
        check = conversation.verdict()
        if keep := conversation.attempt.keep_result:
            keep(check)
        return CaseResult(index, check, masked_trace(conversation.attempt) if self._traces else None)

    def _on_this_thread(self, jobs: Jobs) -> Iterator[CaseResult]:
        while not self._stopped and (job := jobs.take()):
            conversation = self._prepare(job)
            copy_context().run(conversation.hold)
            if self._must_start_over(conversation):
                jobs.put_back(job)
            elif result := jobs.report(self._finish(job.index, conversation)):
                yield result

    def _on_workers(self, jobs: Jobs, total: int) -> Iterator[CaseResult]:
        results: queue.SimpleQueue[CaseResult | BaseException] = queue.SimpleQueue()

        earlier_threads = set(threading.enumerate())

        def add_worker() -> None:
            # A thread cannot be killed, so one that hangs is left behind and must not hold up the exit.
            threading.Thread(target=copy_context().run, args=(self._work, jobs, results), daemon=True).start()

        for _ in range(min(self.options.concurrency, total * self.options.repeat)):
            add_worker()
        while total and not self._stopped:
            overdue, wait = self._take_overdue()
            for index, conversation in overdue:
                conversation.expire()
                abandon_pool_threads(earlier_threads)
                if finished := jobs.report(self._finish(index, conversation)):
                    results.put(finished)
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

    def _take_overdue(self) -> tuple[list[tuple[int, AgentConversation]], float]:
        """The attempts past their time, and how long it is safe to wait for the next."""
        limit, now = self.options.timeout_seconds, time.monotonic()
        if limit is None:
            return [], POLL_SECONDS
        with self._lock:
            late = [
                conversation for conversation, (_, start) in self._running.items() if now - start >= limit
            ]
            overdue = [(self._running.pop(conversation)[0], conversation) for conversation in late]
            oldest = min((start for _, start in self._running.values()), default=now)
        return overdue, min(POLL_SECONDS, oldest + limit - now)

    def _work(self, jobs: Jobs, results: "queue.SimpleQueue[CaseResult | BaseException]") -> None:
        try:
            while True:
                with self._lock:
                    job = None if self._stopped else jobs.take()
                if job is None:
                    return
                conversation = self._prepare(job)
                with self._lock:
                    self._running[conversation] = job.index, time.monotonic()
                copy_context().run(conversation.hold)
                with self._lock:
                    if self._running.pop(conversation, None) is None:
                        return
                if self._must_start_over(conversation):
                    jobs.put_back(job)
                elif result := jobs.report(self._finish(job.index, conversation)):
                    results.put(result)
        except BaseException as error:
            results.put(error)
