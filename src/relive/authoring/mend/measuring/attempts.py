"""Making the attempts that the journal lacks, in batches that each learn from those before."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs

from relive.authoring.mend.changes import Approval, Edits, Review
from relive.authoring.mend.fetching import declare_tools
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.measuring.journal import Journal, KeptAttempt
from relive.authoring.mend.measuring.trial import Trial
from relive.authoring.mend.measuring.values import value_settings
from relive.authoring.mend.measuring.watching import AttemptWatcher
from relive.authoring.mend.renames import Renames
from relive.data.findings import ReplayCheck
from relive.run.gate.jobs import CaseResult
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner
from relive.suites.case import Case
from relive.suites.suite import Suite

# It takes two attempts to tell what varies from what has changed.
_FEWEST_TO_LEARN_FROM = 2


class Measurement:
    """In the first half of a case's attempts, a call that may be harmless gets an assumed answer, so that the
    agent goes on. The second half is run as `run` would, under the settings that the first suggests.
    """

    def __init__(
        self,
        store: SuiteFolder,
        suite: Suite,
        options: RunOptions,
        approval: Approval,
        times: int,
        tools: Sequence[str],
    ) -> None:
        self._store, self._approval, self._times, self._tools = store, approval, times, tools
        self._options = structs.replace(options, baseline=False, miss_policy="passthrough")
        self.names = {case.id: name for case, name in zip(suite.cases, suite.names, strict=True)}
        self.journal = Journal(store, suite.cases, self._options, tools)
        self.total = len(self.names) * times
        read = ((id, n, self.journal.read(id, n)) for id in self.names for n in range(times))
        self._kept = {(id, n): kept for id, n, kept in read if kept and kept.is_reusable}
        self._renames = Renames(approval, store.defaults)

    @property
    def made(self) -> int:
        return len(self._kept)

    def make(self, workers: int | None, advance: Callable[[ReplayCheck], None]) -> Trial:
        """Gives all the attempts, with the renames that they show."""
        self.journal.open()
        learning = min(self._times, max(_FEWEST_TO_LEARN_FROM, (self._times + 1) // 2))
        done, is_renaming = 0, True
        while done < self._times:
            # An agent that stops at its first miss shows one rename in each attempt.
            numbers = range(done, done + 1 if is_renaming else learning if done < learning else self._times)
            if due := [(id, n) for n in numbers for id in self.names if (id, n) not in self._kept]:
                watcher, trial = AttemptWatcher(self.journal, self._tools, done < learning), self._trial(done)
                settings = [*trial.renames, *([] if done < learning else value_settings(trial))]
                suite = self._store.cases_after(Edits.of(settings))
                cases = [structs.replace(suite[id], first_repeat=number) for id, number in due]
                with self._results(cases, watcher, workers) as results:
                    for result in results:
                        self._take(due[result.index], result.check)
                        advance(result.check)
            is_renaming, done = self._find_renames(numbers), numbers.stop
        return self._trial(done)

    @contextmanager
    def _results(
        self, cases: list[Case], watcher: AttemptWatcher, workers: int | None
    ) -> Iterator[Iterator[CaseResult]]:
        if workers is None:
            with self._options.loaded() as loaded:
                declare_tools(self._tools)
                with Runner(*loaded, ReplayCase, watch=watcher) as runner:
                    yield runner.run(cases)
            return
        from relive.run.workers.pool import WorkerPool
        from relive.run.workers.process import ProcessWorker

        pool = WorkerPool(ProcessWorker, workers, self._options, traces=False, watch=watcher)
        try:
            yield pool.run(cases)
        finally:
            pool.stop()

    def _take(self, attempt: tuple[str, int], check: ReplayCheck) -> None:
        if any(each.code == "killed_worker" for each in check.findings):
            self.journal.write(*attempt, KeptAttempt(check))
        self._kept[attempt] = self.journal.read(*attempt) or KeptAttempt(check)

    def _trial(self, times: int) -> Trial:
        attempts = {id: [self._kept[id, number] for number in range(times)] for id in self.names}
        called = {name for each in attempts.values() for kept in each for name in kept.called}
        # A later attempt may show that the agent still has the old tool.
        renames = [each for each in self._renames.found if each.settings.get("renamed_from") not in called]
        return Trial(self._store, self.names, attempts, renames, [*self._renames.left()], self._approval)

    def _find_renames(self, numbers: range) -> bool:
        reviews = [
            Review(id, name, kept.check, {*kept.called}, kept.doubtful)
            for id, name in self.names.items()
            for kept in (self._kept[id, number] for number in numbers)
            if kept.check.status != "FAIL" or id in self._approval.case_ids
        ]
        called = {
            name for (_, number), kept in self._kept.items() if number < numbers.stop for name in kept.called
        }
        return bool(self._renames.find(reviews, called))
