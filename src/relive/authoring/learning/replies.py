"""Whether replies keep to the facts that the agent was given."""

from collections import Counter

from relive.authoring.learning.proposal import Proposal
from relive.authoring.learning.session import Session
from relive.values.display import count
from relive.values.facts import KnownFacts, find_facts
from relive.verdict.checks.grounded import names_something, recorded_instructions, without_source

_LEAST_SESSIONS = 5
_LEAST_OF_A_KIND = 20
# A case's own recorded replies count as a source, so a rare exception still passes.
_ONE_OWN_ID_IN = 50
_ONE_OWN_NUMBER_IN = 100
_MOST_KINDS = 1000


class Grounding:
    def __init__(self) -> None:
        self._all: Counter[str] = Counter()
        self._by_writes: dict[frozenset[str], Counter[str]] = {}

    def add(self, session: Session) -> None:
        known = KnownFacts(recorded_instructions(session.recording))
        found: Counter[str] = Counter()
        answers: list[object] = []
        for turn in session.recording.traces:
            known.add([turn.input, *([call.output, call.error] for call in turn.tool_calls)])
            answers += [call.output for call in turn.tool_calls]
            facts = [fact for fact in find_facts(turn.output) if fact.kind != "date"]
            found.update("id" if names_something(fact) else "number" for fact in facts)
            for fact in without_source(facts, known, answers):
                found["invented id" if names_something(fact) else "invented number"] = 1
        found["stating"], found["sessions"] = bool(found["id"] or found["number"]), 1
        self._all.update(found)
        if session.written in self._by_writes or len(self._by_writes) < _MOST_KINDS:
            self._by_writes.setdefault(session.written, Counter()).update(found)

    def for_suite(self) -> Proposal | None:
        return _proposal(self._all, "") if self._all["stating"] >= _LEAST_SESSIONS else None

    def for_case(self, session: Session) -> Proposal | None:
        """Sessions of one kind may keep to the given numbers, where others do sums."""
        seen = self._by_writes.get(session.written, Counter())
        proposal = _proposal(seen, " with these writes") if seen["stating"] >= _LEAST_OF_A_KIND else None
        suite = self.for_suite()
        return (
            proposal if proposal and suite and (suite.value, proposal.value) == ("ids", "numbers") else None
        )


def _proposal(seen: Counter[str], which: str) -> Proposal | None:
    if seen["invented id"] > seen["stating"] // _ONE_OWN_ID_IN:
        return None
    numbers = seen["invented number"] <= seen["stating"] // _ONE_OWN_NUMBER_IN
    exceptions = max(seen["invented id"], seen["invented number"] if numbers else 0)
    sessions = (
        f"all{f' but {exceptions} of' if exceptions else ''} {count(seen['sessions'], 'session')}{which}"
    )
    if numbers:
        return Proposal("numbers", f"in {sessions}, each id and number in a reply had a source")
    evidence = (
        f"in {sessions}, each id in a reply had a source; {seen['invented number']} had numbers of their own"
    )
    return Proposal("ids", evidence)
