"""Whether replies keep to the facts that the agent was given, and which facts it knows by itself."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from relive.authoring.learn.learner import LEAST_OF_A_KIND, LEAST_SESSIONS, Learner, has_room
from relive.authoring.learn.proposal import Proposal, Proposals, given
from relive.authoring.learn.session import Session
from relive.redaction.placeholders import PLACEHOLDER
from relive.rules.decisions.structure import words_in
from relive.stubs.tools.rules import ToolRules
from relive.values.display import count
from relive.values.text.claims import claims, names_something, with_street, without_source
from relive.values.text.facts import Fact, KnownFacts, find_facts

_UNITS = ("money", "percent", "duration")
# A case's own recorded replies count as a source, so a rare exception still passes.
_ONE_OWN_ID_IN = 50
_ONE_OWN_NUMBER_IN = 100
_MOST_KNOWN = 12
"""More numbers than this that keep coming back are the results of sums, and no stock phrases."""


class _Replies:
    """What the replies of some sessions stated with no source."""

    def __init__(self) -> None:
        self.sessions = 0
        self.stating = 0
        self.unsourced: list[list[Fact]] = []
        """For each session that has any."""

    def add(self, stated: bool, unsourced: list[Fact]) -> None:
        self.sessions += 1
        self.stating += stated
        self.unsourced += [unsourced] if unsourced else []

    def stock(self, unit: str | None = None) -> list[Fact]:
        """Of one unit, or of any."""
        return _stock([fact for fact in facts if unit in (None, fact.unit)] for facts in self.unsourced)

    def breaking(self, is_checked: Callable[[Fact], bool], stock: Collection[Fact]) -> int:
        """How many sessions would break a rule that checks these facts."""
        return sum(any(is_checked(fact) and fact not in stock for fact in facts) for facts in self.unsourced)

    def level(self, stock: Collection[Fact], which: str = "") -> Proposal | None:
        own_ids = self.breaking(names_something, stock)
        own_numbers = self.breaking(lambda fact: not names_something(fact), stock)
        if own_ids > self.stating // _ONE_OWN_ID_IN:
            return None
        if own_numbers <= self.stating // _ONE_OWN_NUMBER_IN:
            sessions = self.all_but(max(own_ids, own_numbers))
            return Proposal("numbers", f"in {sessions}{which}, each id and number in a reply had a source")
        ids = f"in {self.all_but(own_ids)}{which}, each id in a reply had a source"
        return Proposal("ids", f"{ids}; {own_numbers} had numbers of their own")

    def all_but(self, exceptions: int) -> str:
        return f"all{f' but {exceptions} of' if exceptions else ''} {count(self.sessions, 'session')}"


class Grounding(Learner):
    def __init__(self) -> None:
        self._all = _Replies()
        self._by_writes: dict[frozenset[str], _Replies] = {}
        self._in_prose: list[list[Fact]] = []
        """For each session, the facts that its writes' prose had with no source."""
        self._for_writes: dict[frozenset[str], Proposal | None] = {}

    def add(self, session: Session) -> None:
        known = KnownFacts(session.instructions)
        stated, unsourced = False, []
        for turn in session.recording.traces:
            known.add([turn.input, *(call.error for call in turn.tool_calls)])
            for call in turn.tool_calls:
                known.add_answer(call.output)
            facts = claims(words_in(turn.output))
            stated = stated or bool(facts)
            unsourced += without_source(facts, known)
        self._all.add(stated, unsourced)
        if in_prose := [*_unsourced_in_prose(session)]:
            self._in_prose.append(in_prose)
        if has_room(self._by_writes, session.written):
            self._by_writes.setdefault(session.written, _Replies()).add(stated, unsourced)

    def for_suite(self) -> Proposals:
        return given(grounded=self._grounded(), grounded_units=self._units(), known_facts=self._known_facts())

    def for_case(self, session: Session) -> Proposals:
        """Sessions of one kind may keep to the given numbers, where others do sums."""
        if (kind := session.written) not in self._for_writes:
            replies, found = self._by_writes.get(kind, _Replies()), None
            if replies.stating >= 2 * LEAST_OF_A_KIND and self._level() == "ids":
                found = replies.level([*filter(names_something, self._all.stock())], " with these writes")
            self._for_writes[kind] = found if found and found.value == "numbers" else None
        return given(grounded=self._for_writes[kind])

    def _grounded(self) -> Proposal | None:
        return self._all.level(self._all.stock()) if self._all.stating >= LEAST_SESSIONS else None

    def _units(self) -> Proposal | None:
        """An agent that works out prices may still take every deadline and rate from its sources."""
        if not (units := self._sourced_units()):
            return None
        sessions = self._all.all_but(self._breaking(units))
        return Proposal(units, f"in {sessions}, no reply had such a number without a source")

    def _known_facts(self) -> Proposal | None:
        level = self._level()
        checked = (
            fact for fact in self._all.stock() if level == "numbers" or (level and names_something(fact))
        )
        facts = [*checked, *self._stock_of(self._sourced_units()), *_stock(self._in_prose)]
        texts = sorted(set(map(with_street, dict.fromkeys(facts))))
        return Proposal(texts, "the agent stated each in several sessions, with no source") if texts else None

    def _level(self) -> str | None:
        return rule.value if (rule := self._grounded()) else None

    def _sourced_units(self) -> list[str]:
        if self._all.stating < LEAST_OF_A_KIND or self._level() != "ids":
            return []
        return [unit for unit in _UNITS if self._breaking([unit]) <= self._all.stating // _ONE_OWN_NUMBER_IN]

    def _breaking(self, units: list[str]) -> int:
        return self._all.breaking(lambda fact: fact.unit in units, self._stock_of(units))

    def _stock_of(self, units: list[str]) -> list[Fact]:
        """Sums of money come back by chance, so they are no stock phrases."""
        return [fact for unit in units if unit != "money" for fact in self._all.stock(unit)]


def _stock(of_sessions: Iterable[list[Fact]]) -> list[Fact]:
    """The few facts that come back in other sessions: they are from a prompt, or from habit."""
    sessions = Counter(fact for facts in of_sessions for fact in dict.fromkeys(facts))
    stock: list[Fact] = []
    for is_id in (True, False):
        again = [fact for fact, times in sessions.items() if times > 1 and names_something(fact) == is_id]
        stock += again if len(again) <= _MOST_KNOWN else []
    # Each recording numbers its own placeholders.
    return [fact for fact in stock if not PLACEHOLDER.fullmatch(fact.text)]


def _unsourced_in_prose(session: Session) -> Iterator[Fact]:
    """A write's own answer is no source, as it may repeat the prose."""
    known = KnownFacts(session.instructions)
    for call in session.calls_after_messages(known):
        if (settings := session.tools.get(call.name)) and settings.text:
            facts = find_facts([*ToolRules(call.name, settings, {}, {}).prose(call.fields).values()])
            yield from without_source((fact for fact in facts if fact.kind != "date"), known)
        known.add_answer(call.observation.output)
