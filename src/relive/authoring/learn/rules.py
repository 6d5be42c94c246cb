"""The rules that a set of sessions obeys, once it is known which tools write."""

from collections import defaultdict
from collections.abc import Container
from functools import cached_property

from relive.authoring.learn.cost import Budgets
from relive.authoring.learn.decisions import DecisionSurvey
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.replies import Grounding
from relive.authoring.learn.session import Session
from relive.authoring.learn.shared import SharedReads
from relive.authoring.learn.steps import GoAheads, Steps
from relive.values.names import name_words, word_set
from relive.values.text.facts import find_facts

# A model may think or do sums without the tool, and be no worse for it.
_SCRATCH_WORDS = word_set("think thought reflect scratchpad calculate calculator compute")


class RuleSurvey:
    def __init__(self) -> None:
        self.shared = SharedReads()
        self._steps = Steps()
        self._go_aheads = GoAheads()
        self._grounding = Grounding()
        self._budgets = Budgets()
        self._decisions = DecisionSurvey()

    def add(self, session: Session) -> None:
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
        reads = None if session.written else required_reads(session, self._checks)
        own = _given(effects=Proposal("same"), expect_tools=reads, grounded=self._grounding.for_case(session))
        return own | self._decisions.for_case(session.recording) | self._budgets.for_case(session)

    @cached_property
    def _checks(self) -> set[str]:
        return self._steps.checks()


def required_reads(session: Session, checks: Container[str] = ()) -> Proposal | None:
    """For a session with no write, which an agent that did nothing would otherwise pass."""
    names = list(dict.fromkeys(call.name for call in session.calls if not call.writes))
    reads = [name for name in names if not _SCRATCH_WORDS.intersection(name_words(name))] or names
    if not reads:
        return None
    gates = [name for name in reads if name in checks]
    used = [name for name in reads if name not in gates and session.replies_use(name)]
    reasons = [f"{', '.join(gates)} looks like a check"] if gates else []
    if used:
        reasons.append(f"the replies use what {' and '.join(used)} answered")
    elif others := [name for name in reads if name not in gates]:
        used = [_likeliest_source(session, others)]
        reasons.append("no reply quotes one answer alone, so this is the read that they most likely rest on")
    return Proposal([name for name in reads if name in gates or name in used], "; ".join(reasons))


def _likeliest_source(session: Session, reads: list[str]) -> str:
    """The read whose answers have the most facts of the replies; of equals, the first."""
    facts = {fact for turn in session.recording.traces for fact in find_facts(turn.output)}
    return max(reads, key=lambda name: sum(fact in session.answer_facts[name] for fact in facts))


def _given(**proposals: Proposal | None) -> Proposals:
    return {key: proposal for key, proposal in proposals.items() if proposal is not None}
