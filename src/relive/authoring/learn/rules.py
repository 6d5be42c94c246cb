"""The rules that a set of sessions obeys, once it is known which tools write."""

from collections import defaultdict
from functools import cached_property

from relive.authoring.learn.cost import Budgets
from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.labels import Labels
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.reads import RequiredReads, answer_in_doubt
from relive.authoring.learn.replies import Grounding
from relive.authoring.learn.session import Session
from relive.authoring.learn.shared import SharedReads
from relive.authoring.learn.steps import GoAheads, Steps


class RuleSurvey:
    def __init__(self) -> None:
        self.shared = SharedReads()
        self._steps = Steps()
        self._go_aheads = GoAheads()
        self._reads = RequiredReads()
        self._labels = Labels()
        self._grounding = Grounding()
        self._budgets = Budgets()
        self._decisions = DecisionSurvey()

    def add(self, session: Session) -> None:
        self._reads.add(session)
        self._labels.add(session)
        for learner in (self.shared, self._steps, self._go_aheads, self._grounding, self._budgets):
            learner.add(session)
        self._decisions.add(session.recording)

    def for_suite(self) -> Proposals:
        grounding = self._grounding
        facts = _given(
            grounded=grounding.for_suite(),
            grounded_units=grounding.units(),
            known_facts=grounding.known_facts(),
        )
        return self._decisions.for_suite() | facts | self._budgets.for_suite()

    def for_tools(self) -> dict[str, Proposals]:
        proposed: dict[str, Proposals] = defaultdict(dict)
        for learner in (self.shared, self._steps, self._go_aheads):
            for name, proposals in learner.for_tools().items():
                proposed[name] |= proposals
        return proposed

    def for_case(self, session: Session) -> Proposals:
        """Call it once every session has been added."""
        own = _given(effects=Proposal("same"), grounded=self._grounding.for_case(session))
        own |= answer_in_doubt(session) if session.written else self._reads.for_case(session, self._checks)
        own |= self._labels.for_case(session)
        return own | self._decisions.for_case(session.recording) | self._budgets.for_case(session)

    @cached_property
    def _checks(self) -> set[str]:
        return self._steps.checks()


def _given(**proposals: Proposal | None) -> Proposals:
    return {key: proposal for key, proposal in proposals.items() if proposal is not None}
