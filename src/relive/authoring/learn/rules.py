"""The rules that a set of sessions obeys, once it is known which tools write."""

from collections import defaultdict

from relive.authoring.learn.budgets import Budgets
from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.grounding import Grounding
from relive.authoring.learn.labels import Labels
from relive.authoring.learn.learner import Learner
from relive.authoring.learn.own_dates import OwnDates
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.reads import RequiredReads
from relive.authoring.learn.session import Session
from relive.authoring.learn.shared import SharedReads
from relive.authoring.learn.steps import GoAheads, Steps
from relive.authoring.learn.unchanged import UnchangedReads


class RuleSurvey(Learner):
    def __init__(self) -> None:
        self.shared, steps = SharedReads(), Steps()
        # In the order of their lines in a file.
        self._learners = (
            self.shared,
            UnchangedReads(),
            steps,
            GoAheads(),
            Grounding(),
            RequiredReads(steps),
            Labels(),
            DecisionSurvey(),
            Budgets(),
            OwnDates(),
        )

    def add(self, session: Session) -> None:
        for learner in self._learners:
            learner.add(session)

    def for_suite(self) -> Proposals:
        return {key: each for learner in self._learners for key, each in learner.for_suite().items()}

    def for_tools(self) -> dict[str, Proposals]:
        proposed: dict[str, Proposals] = defaultdict(dict)
        for learner in self._learners:
            for name, proposals in learner.for_tools().items():
                proposed[name] |= proposals
        return proposed

    def for_case(self, session: Session) -> Proposals:
        own = {key: each for learner in self._learners for key, each in learner.for_case(session).items()}
        return {"effects": Proposal("same"), **own}
