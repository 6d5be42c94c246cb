"""Running a suite as it would be, and withdrawing the changes that hide a failure or make a case worse."""

from bisect import bisect_left
from collections.abc import Collection

from relive.authoring.mend.changes import (
    Approval,
    Change,
    Checks,
    Edits,
    NewRecording,
    Review,
    RuleEdit,
    ToolSetting,
)
from relive.authoring.mend.review import first_problem
from relive.authoring.mend.store import Store
from relive.authoring.playback import play, without_outsiders
from relive.data.findings import ReplayCheck
from relive.formats.fixture import from_bytes
from relive.run.agents.function import Agent
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner
from relive.suites.case import Case

_RANK = {"PASS": 0, "DRIFT": 1, "FAIL": 2}


class Proof:
    """`changes` shrinks to those that hold, and `withdrawn` says why a setting did not."""

    def __init__(
        self,
        changes: list[Change],
        reviews: dict[str, Review],
        approval: Approval,
        store: Store,
        agent: Agent,
        options: RunOptions,
    ) -> None:
        self.changes = changes
        self.withdrawn: list[str] = []
        self._reviews, self._approval, self._store = reviews, approval, store
        self._agent, self._options = agent, options
        # New recordings only change what other cases borrow. For that, playing their replays once more
        # will do, which costs no model call and has no noise.
        self._runs_agent = not all(isinstance(each, NewRecording | RuleEdit) for each in changes)

    def verdicts_after(self, before: Checks) -> Checks:
        """For the cases of `before` that get no new recording."""
        self._try_recorded_model()
        flag = "--case" if self._approval.renews else "--accept"
        self._before = dict(before) if self._runs_agent else {}
        while True:
            count, after = len(self.changes), self._verdicts(self._affected(), self.changes)
            self._before |= self._verdicts(after.keys() - self._before.keys(), [])
            for id, check in after.items():
                if (harm := self._harm(id, check)) and (culprit := self._culprit(id)):
                    self._withdraw(culprit, f"would {harm}; pass {flag} CASE if that is right")
            if len(self.changes) == count:
                latest, renewed = before | after if self._runs_agent else before, self._renewed()
                return {id: latest[id] for id in before if id not in renewed}

    def _try_recorded_model(self) -> None:
        """Run the agent offline on each new recording, as CI will."""
        offline = RunOptions(
            local=self._options.local,
            model="recorded",
            baseline=False,
            allow_hosts=self._options.allow_hosts,
            concurrency=self._options.concurrency,
            timeout_seconds=self._options.timeout_seconds,
        )
        cases = self._store.cases_after(Edits.of(self.changes))
        ids = [
            each.case_id for each in self.changes if isinstance(each, NewRecording) and each.has_model_calls
        ]
        for id, check in self._run([without_outsiders(cases[id]) for id in ids], offline).items():
            if check.passed:
                continue
            review, problem = (
                self._reviews[id],
                f"under --model recorded it would be {check.status}: {first_problem(check)}",
            )
            # A prompt that holds the real time never passes offline, and must not bar a named change.
            if review.needs_naming and all(
                each.code == "model_request" for each in check.findings if each.status
            ):
                review.caveat = problem
            else:
                self._refuse(id, problem)

    def _renewed(self) -> set[str]:
        return {each.case_id for each in self.changes if isinstance(each, NewRecording)}

    def _affected(self) -> list[str]:
        """The cases that the changes may reach, selected or not. A renewed one answers all its own calls."""
        edits, renewed = Edits.of(self.changes), self._renewed()
        return [
            case.id
            for case in (self._store.suite.cases if self.changes else ())
            if case.id not in renewed
            and (edits.tools or case.shared or edits.recordings.keys() & {case.id, *self._store.pooled(case)})
        ]

    def _verdicts(self, ids: Collection[str], changes: list[Change]) -> Checks:
        cases = self._store.cases_after(Edits.of(changes))
        if self._runs_agent:
            return self._run([cases[id] for id in ids], self._options)
        replays = (each for id in ids if id in self._reviews for each in self._reviews[id].changes)
        return {
            each.case_id: play(
                without_outsiders(cases[each.case_id]), from_bytes(each.fixture), is_replay=True
            )
            for each in replays
            if isinstance(each, NewRecording)
        }

    def _run(self, cases: list[Case], options: RunOptions) -> Checks:
        with Runner(self._agent, options, ReplayCase) as runner:
            return {cases[each.index].id: each.check for each in runner.run(cases)}

    def _harm(self, id: str, check: ReplayCheck) -> str | None:
        was = self._before[id].status
        if id in self._approval.case_ids or check.status == was:
            return None
        if was == "FAIL":
            return f"hide the failure of {check.name}"
        is_worse = _RANK[check.status] > _RANK[was]
        return f"turn {check.name} to {check.status} ({first_problem(check)})" if is_worse else None

    def _culprit(self, id: str) -> Change | None:
        """The case's own change, or the first with which the harm shows. None if it was a model's noise."""

        def harms(count: int) -> bool:
            return bool(self._harm(id, self._verdicts([id], self.changes[:count])[id]))

        if own := next((each for each in self.changes if each.case_id == id), None):
            return own
        if not harms(len(self.changes)) or harms(0):
            return None
        return self.changes[bisect_left(range(1, len(self.changes)), True, key=harms)]

    def _withdraw(self, change: Change, why: str) -> None:
        if change.case_id is not None:
            self._refuse(change.case_id, f"its change {why}")
            return
        assert isinstance(change, ToolSetting)
        self.withdrawn.append(f"{' and '.join(change.settings)} of {change.tool} {why}")
        self.changes = [each for each in self.changes if each is not change]
        # These cases were replayed under that setting.
        for id in {each.case_id for each in self.changes if each.case_id}:
            if change.tool in self._reviews[id].called:
                self._refuse(id, f"its change needs a setting of {change.tool} that was withdrawn")

    def _refuse(self, id: str, reason: str) -> None:
        self._reviews[id].reason = reason
        self.changes = [each for each in self.changes if each.case_id != id]
