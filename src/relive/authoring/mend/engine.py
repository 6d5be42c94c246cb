"""From replays to changes that are approved and proven. Nothing here changes the suite."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, structs

from relive.authoring.mend.causes import named_causes
from relive.authoring.mend.changes import Approval, Change, Checks, Edits, FetchedAnswers, Review
from relive.authoring.mend.fetching import fetched_answers, left_out
from relive.authoring.mend.proof import Proof
from relive.authoring.mend.renames import Renames, doubtful_renames
from relive.authoring.mend.review import Reviewer
from relive.authoring.mend.store import Store
from relive.data.errors import FormatError, SuiteError
from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import note_of
from relive.run.agents.function import Agent
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner
from relive.stubs.watched import WatchedStubs
from relive.suites.suite import Suite

# An agent that stops at its first miss shows one rename in each round.
_MOST_ROUNDS = 12
_MOST_RETRIES = 4


class Plan(Struct):
    edits: Edits
    reviews: dict[str, Review]
    before: Checks
    after: Checks
    """Of the cases that get no new recording."""
    left: list[str]
    """What was not fetched or not set, with the reason."""
    warnings: list[str]


class Mender:
    """Under `miss_policy="passthrough"`, a new recording takes the reads that the real tools answer."""

    def __init__(self, store: Store, agent: Agent, options: RunOptions, approval: Approval) -> None:
        self._store, self._agent, self._approval = store, agent, approval
        self._options = structs.replace(options, baseline=False)
        self._names: dict[str, str] = {}
        self._changes: list[Change] = []
        self._reviews: dict[str, Review] = {}
        self._unfetched: dict[str, list[str]] = {}
        self._renames = Renames(approval, store.defaults)

    def plan(
        self, selected: Suite | None = None, advance: Callable[[ReplayCheck], None] | None = None
    ) -> Plan:
        suite = selected or self._store.suite
        self._names = {case.id: name for case, name in zip(suite.cases, suite.names, strict=True)}
        self._review(self._names, advance)
        self._retry_known_lapses(suite)
        # In the suite's order, whichever finished first.
        self._reviews = {id: self._reviews[id] for id in self._names}
        before = {id: review.check for id, review in self._reviews.items()}
        failing = {id for id, check in before.items() if check.status == "FAIL"} - {*self._approval.case_ids}
        self._mend_drift([id for id in before if id not in failing])
        failures = [cause for each in self._reviews.values() if each.needs_naming for cause in each.causes]
        named, warnings = named_causes(sorted({*self._approval.causes} - self._renames.approved), failures)
        for id, review in self._reviews.items():
            if id in self._approval.case_ids or _is_meant(review, named, has_failed=id in failing):
                self._changes += review.changes
        proof = Proof(self._changes, self._reviews, self._approval, self._store, self._agent, self._options)
        after = proof.verdicts_after(before)
        left = [f"{self._names[id]}: {line}" for id, lines in self._unfetched.items() for line in lines]
        left += [*self._renames.left(), *proof.withdrawn]
        return Plan(Edits.of(proof.changes), self._reviews, before, after, left, warnings)

    def _retry_known_lapses(self, suite: Suite) -> None:
        """A flaky case that fell short as its baseline knows it to gets more tries, unless that is meant."""
        approval = self._approval
        gates = {case.id: case.gate for case in suite.cases if case.id not in approval.case_ids}
        known = {id: gate.before.causes for id, gate in gates.items() if gate and gate.before.passes}
        for _ in range(_MOST_RETRIES if approval.renews and not approval.causes else 0):
            causes = {id: note_of(self._reviews[id].check).causes for id in known}
            if lapsed := [id for id, own in causes.items() if own and known[id].keys() >= {*own}]:
                self._review(lapsed)

    def _mend_drift(self, ids: list[str]) -> None:
        """Rename and fetch for these cases until their replays show nothing new."""
        fetched: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            checks = {id: self._reviews[id].check for id in ids}
            called = {name for each in self._reviews.values() for name in each.called}
            if found := self._renames.find([self._reviews[id] for id in ids], called):
                self._changes += found
                self._review([id for id, each in self._reviews.items() if not each.check.passed])
                fetched.clear()
                continue
            drifting = [id for id in ids if checks[id].drift and id not in fetched]
            drifting = [
                id for id in drifting if checks[id].status == "DRIFT" or id in self._approval.case_ids
            ]
            fetched.update(drifting)
            if self._approval.renews or not (extended := self._fetch(drifting)):
                return
            self._review(extended)

    def _review(self, ids: Iterable[str], advance: Callable[[ReplayCheck], None] | None = None) -> None:
        settings = Edits.of(self._changes)
        for attempt, check in self._replay(ids, self._options):
            id = attempt.case.id
            called, doubtful = {*attempt.stubs.called_names()}, doubtful_renames(check, attempt.stubs)
            review = self._reviews[id] = Review(id, self._names[id], check, called, doubtful)
            # An agent in another process may have made model calls that it did not report.
            is_seen = self._agent.external is None or id in self._approval.case_ids
            try:
                if self._approval.renews:
                    Reviewer(attempt, self._store, settings).fill(review, may_lose_model_calls=is_seen)
            except (FormatError, SuiteError) as error:
                review.reason = str(error)
            if advance:
                advance(check)

    def _fetch(self, ids: list[str]) -> list[str]:
        """Returns the cases whose recordings gain an answer."""
        changes: list[Change] = []
        for attempt, _ in self._replay(ids, structs.replace(self._options, miss_policy="passthrough")):
            lines = self._unfetched[attempt.case.id] = left_out(attempt)
            try:
                changes += fetched_answers(attempt)
            except (FormatError, SuiteError) as error:
                lines.append(str(error))
        self._changes += changes
        return [each.case_id for each in changes if isinstance(each, FetchedAnswers)]

    def _replay(self, ids: Iterable[str], options: RunOptions) -> Iterator[tuple[Attempt, ReplayCheck]]:
        """Each case once, under the changes so far."""
        suite, attempts = self._store.cases_after(Edits.of(self._changes)), {}
        cases = [suite[id] for id in ids]

        def watch(attempt: Attempt) -> None:
            attempts[attempt.case.id], loaded = attempt, attempt.loaded
            if self._approval.renews:
                world = loaded.world(options.local or ())
                attempt.stubs = WatchedStubs(
                    world, options, loaded.start, loaded.keys.redact, loaded.tools_in_contract
                )

        with Runner(self._agent, options, ReplayCase, watch=watch) as runner:
            for result in runner.run(cases):
                yield attempts.pop(cases[result.index].id), result.check


def _is_meant(review: Review, named: set[str], *, has_failed: bool) -> bool:
    """Every cause must be named, so that no regression rides along with a meant change."""
    return all(cause.text in named for cause in review.causes) if review.needs_naming else not has_failed
