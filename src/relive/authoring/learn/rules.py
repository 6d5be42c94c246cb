"""The rules that a set of sessions obeys, once it is known which tools write."""

from relive.authoring.learn.cost import Calls, ExtraCalls, Repeats, Tokens
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.replies import Grounding
from relive.authoring.learn.session import Session
from relive.authoring.learn.shared import SharedReads
from relive.authoring.learn.steps import StepsBeforeWrites
from relive.values.names import name_words, word_set
from relive.values.text.facts import find_facts

# A model may think or do sums without the tool, and be no worse for it.
_SCRATCH_WORDS = word_set("think thought reflect scratchpad calculate calculator compute")


class RuleSurvey:
    def __init__(self) -> None:
        self.shared = SharedReads()
        self._steps = StepsBeforeWrites()
        self._grounding = Grounding()
        self._repeats = Repeats()
        self._calls = Calls()
        self._extra_calls = ExtraCalls()
        self._tokens = Tokens()

    def add(self, session: Session) -> None:
        budgets = (self._repeats, self._calls, self._extra_calls, self._tokens)
        for learner in (self.shared, self._steps, self._grounding, *budgets):
            learner.add(session)

    def for_suite(self) -> Proposals:
        return _given(
            grounded=self._grounding.for_suite(),
            grounded_units=self._grounding.units(),
            known_facts=self._grounding.known_facts(),
            max_repeats=self._repeats.proposal(),
            max_extra_calls=self._extra_calls.proposal(),
        )

    def for_tools(self) -> dict[str, Proposals]:
        shared = {name: {"shared": proposal} for name, proposal in self.shared.proposals().items()}
        return shared | self._steps.proposals()

    def for_case(self, session: Session) -> Proposals:
        return _given(
            effects=Proposal("same"),
            expect_tools=None if session.written else required_reads(session, self._steps.checks()),
            grounded=self._grounding.for_case(session),
            max_calls=self._calls.for_case(session),
            max_tokens=self._tokens.for_case(session),
        )


def required_reads(session: Session, checks: dict[str, int] | None = None) -> Proposal | None:
    """For a session with no write, which an agent that did nothing would otherwise pass."""
    names = list(dict.fromkeys(call.name for call in session.calls if not call.writes))
    reads = [name for name in names if not _SCRATCH_WORDS.intersection(name_words(name))] or names
    if not reads:
        return None
    gates = [name for name in reads if name in (checks or {})]
    used = [name for name in reads if name in session.used_by_replies and name not in gates]
    reasons = [f"{', '.join(gates)} guards the writes of other sessions"] if gates else []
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
