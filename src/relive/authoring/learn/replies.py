"""Whether replies keep to the facts that the agent was given, and which facts it knows by itself."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain

from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.session import Session
from relive.messages.instructions import recorded_instructions
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.tools.rules import ToolRules
from relive.values.display import count
from relive.values.text.claims import claims, names_something, with_street, without_source
from relive.values.text.facts import Fact, KnownFacts, find_facts

_LEAST_SESSIONS = 5
_LEAST_OF_A_KIND = 20
_LEAST_FOR_UNITS = 10
_UNITS = ("money", "percent", "duration")
# A case's own recorded replies count as a source, so a rare exception still passes.
_ONE_OWN_ID_IN = 50
_ONE_OWN_NUMBER_IN = 100
_MOST_KINDS = 1000
_MOST_KNOWN = 12
"""More numbers than this that keep coming back are the results of sums, and no stock phrases."""


class _Seen:
    """The replies of some sessions."""

    def __init__(self) -> None:
        self.sessions = 0
        self.stating = 0
        self.unsourced: list[list[Fact]] = []
        """For each session that has any."""

    def add(self, stated: bool, unsourced: list[Fact]) -> None:
        self.sessions += 1
        self.stating += stated
        self.unsourced += [unsourced] if unsourced else []

    def stock_of(self, unit: str) -> list[Fact]:
        """Sums of money come back by chance, so they are no stock phrases."""
        of_unit = ({fact for fact in facts if fact.unit == unit != "money"} for facts in self.unsourced)
        return _stock(Counter(chain.from_iterable(of_unit)))

    def with_own(self, stocks: dict[str, list[Fact]]) -> int:
        """The sessions with an unsourced number of one of these units, other than that unit's stock."""
        return sum(
            any(fact.unit in stocks and fact not in stocks[fact.unit] for fact in facts)
            for facts in self.unsourced
        )

    def proposal(self, known: Collection[Fact], which: str = "") -> Proposal | None:
        own = [{names_something(fact) for fact in facts if fact not in known} for facts in self.unsourced]
        own_ids, own_numbers = (sum(is_id in each for each in own) for is_id in (True, False))
        if own_ids > self.stating // _ONE_OWN_ID_IN:
            return None
        numbers = own_numbers <= self.stating // _ONE_OWN_NUMBER_IN
        exceptions = max(own_ids, own_numbers if numbers else 0)
        sessions = (
            f"all{f' but {exceptions} of' if exceptions else ''} {count(self.sessions, 'session')}{which}"
        )
        if numbers:
            return Proposal("numbers", f"in {sessions}, each id and number in a reply had a source")
        return Proposal(
            "ids", f"in {sessions}, each id in a reply had a source; {own_numbers} had numbers of their own"
        )


class Grounding:
    def __init__(self) -> None:
        self._all = _Seen()
        self._by_writes: dict[frozenset[str], _Seen] = {}
        self._in_replies: Counter[Fact] = Counter()
        self._in_prose: Counter[Fact] = Counter()
        """In how many sessions a write's prose had each fact with no source."""
        self._by_kind: dict[frozenset[str], Proposal | None] = {}

    def add(self, session: Session) -> None:
        known = KnownFacts(recorded_instructions(session.recording))
        stated, unsourced = False, []
        for turn in session.recording.traces:
            known.add([turn.input, *(call.error for call in turn.tool_calls)])
            for call in turn.tool_calls:
                known.add_answer(call.output)
            facts = claims(turn.output)
            stated = stated or bool(facts)
            unsourced += without_source(facts, known)
        self._all.add(stated, unsourced)
        self._in_replies.update(dict.fromkeys(unsourced, 1))
        self._in_prose.update(dict.fromkeys(_unsourced_in_prose(session), 1))
        if session.written in self._by_writes or len(self._by_writes) < _MOST_KINDS:
            self._by_writes.setdefault(session.written, _Seen()).add(stated, unsourced)

    def for_suite(self) -> Proposal | None:
        enough = self._all.stating >= _LEAST_SESSIONS
        return self._all.proposal(_stock(self._in_replies)) if enough else None

    def units(self) -> Proposal | None:
        """An agent that works out prices may still take every deadline and rate from its sources."""
        if not (units := self._sourced_units()):
            return None
        exceptions = self._all.with_own({unit: self._all.stock_of(unit) for unit in units})
        sessions = f"all{f' but {exceptions} of' if exceptions else ''} {self._all.sessions} sessions"
        return Proposal(units, f"in {sessions}, no reply had such a number without a source")

    def _sourced_units(self) -> list[str]:
        if self._all.stating < _LEAST_FOR_UNITS or not (rule := self.for_suite()) or rule.value != "ids":
            return []
        allowed = self._all.stating // _ONE_OWN_NUMBER_IN
        return [unit for unit in _UNITS if self._all.with_own({unit: self._all.stock_of(unit)}) <= allowed]

    def known_facts(self) -> Proposal | None:
        level = rule.value if (rule := self.for_suite()) else None
        checked = (
            f for f in _stock(self._in_replies) if level == "numbers" or (level and names_something(f))
        )
        of_units = (fact for unit in self._sourced_units() for fact in self._all.stock_of(unit))
        facts = dict.fromkeys([*checked, *of_units, *_stock(self._in_prose)])
        texts = sorted(set(map(with_street, facts)))
        return Proposal(texts, "the agent stated each in several sessions, with no source") if texts else None

    def for_case(self, session: Session) -> Proposal | None:
        """Sessions of one kind may keep to the given numbers, where others do sums."""
        if (kind := session.written) not in self._by_kind:
            seen, found = self._by_writes.get(kind, _Seen()), None
            if seen.stating >= _LEAST_OF_A_KIND and (suite := self.for_suite()) and suite.value == "ids":
                found = seen.proposal(
                    [*filter(names_something, _stock(self._in_replies))], " with these writes"
                )
            self._by_kind[kind] = found if found and found.value == "numbers" else None
        return self._by_kind[kind]


def _stock(sessions: Counter[Fact]) -> list[Fact]:
    """The few facts that come back in other sessions: they are from a prompt, or from habit."""
    stock: list[Fact] = []
    for is_id in (True, False):
        again = [fact for fact, times in sessions.items() if times > 1 and names_something(fact) == is_id]
        stock += again if len(again) <= _MOST_KNOWN else []
    # Each recording numbers its own placeholders.
    return [fact for fact in stock if not PLACEHOLDER.fullmatch(fact.text)]


def _unsourced_in_prose(session: Session) -> Iterator[Fact]:
    """A write's own answer is no source, as it may repeat the prose."""
    known, turn = KnownFacts(recorded_instructions(session.recording)), -1
    for call in session.calls:
        known.add([each.input for each in session.recording.traces[turn + 1 : call.turn + 1]])
        turn = call.turn
        if (settings := session.tools.get(call.name)) and settings.text:
            facts = find_facts([*ToolRules(call.name, settings, {}, {}).prose(call.fields).values()])
            yield from without_source((fact for fact in facts if fact.kind != "date"), known)
        known.add_answer(call.observation.output)
