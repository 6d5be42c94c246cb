"""What always happens before a write: certain reads, and the user's go-ahead."""

from collections import Counter
from itertools import combinations, pairwise

from relive.authoring.learn.looks import Looks
from relive.authoring.learn.proposal import Proposal, Proposals, in_all
from relive.authoring.learn.prose import leaves
from relive.authoring.learn.session import Session
from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.rules.confirm import Asked, has_go_ahead
from relive.values.decoding import from_payload
from relive.values.names import name_words, word_set
from relive.values.paths import parse, without
from relive.values.text.facts import KnownFacts, find_facts

_LEAST_FOR_CHECK = 3
_LEAST_SESSIONS = 5
_LEAST_FOR_HABIT = 30
_MOST_READS = 40
_CHECK_WORDS = word_set(
    "verify verification authenticate auth authorize authorise identity identify validate "
    "eligibility eligible"
)
_VERDICT_FIELDS = 3
_VERDICT_WORDS = word_set("ok yes true verified valid approved allowed authenticated match passed confirmed")


class _Write:
    def __init__(self) -> None:
        self.sessions = 0
        self.always: set[frozenset[str]] | None = None
        """Each read, and each pair of reads, of which one came first in every session so far."""
        self.together: Counter[frozenset[str]] = Counter()
        self.fed_by: Counter[str] = Counter()
        """Reads that gave the write one of its facts."""
        self.opened_by: Counter[str] = Counter()
        """Reads that were the first to give later calls their facts, as finding the customer does."""
        self.looks = Looks()
        self.unannounced = 0
        self.nothing_new = 0
        self.follows = 0
        """Sessions in which it came straight after another write, as a receipt does."""
        self.agreed = 0
        """Sessions in which the user's latest message was a plain yes."""


class StepsBeforeWrites:
    def __init__(self) -> None:
        self._writes: dict[str, _Write] = {}
        self._any_write = _Write()
        self._is_verdict: dict[str, bool] = {}

    def add(self, session: Session) -> None:
        for call in session.reads:
            self._is_verdict[call.name] = self._is_verdict.get(call.name, True) and _is_verdict(call)
        answered: dict[str, None] = {}
        seen: set[str] = set()
        for index, call in enumerate(session.calls):
            if call.writes:
                write = self._writes.setdefault(call.name, _Write())
                if call.name not in seen:
                    seen.add(call.name)
                    # Calls that one model reply asked for may come in any order.
                    earlier = {c.name for c in session.calls[:index] if not c.batch or c.batch != call.batch}
                    reads = [name for name in answered if name in earlier]
                    _note_reads(write, reads, session, call.name)
                    write.looks.add(session, index, reads)
                    if len(seen) == 1:
                        _note_reads(self._any_write, reads, session, call.name)
                    write.nothing_new += _was_settled(session, call)
                    write.follows += any(c.writes and c.turn == call.turn for c in session.calls[:index])
                    write.agreed += any(each.is_agreed for each in _asked_before(session, call)[-1:])
                write.unannounced += not _was_announced(session, call, index)
            elif not call.failed and len(answered) < _MOST_READS:
                answered[call.name] = None

    def proposals(self) -> dict[str, Proposals]:
        proposed: dict[str, Proposals] = {}
        asked_for = [each for each in self._writes.values() if not _mostly(each.follows, each)]
        # An agent that now and then forgets to ask before one write may do so before any.
        forgets = any(0 < 5 * each.unannounced <= each.sessions for each in asked_for)
        looked_up = {read for each in self._writes.values() for read in each.looks.usual(_LEAST_SESSIONS)}
        for name, write in self._writes.items():
            proposals, where = proposed.setdefault(name, {}), f"{in_all(write.sessions)} that call it"
            needed = {self._widened(step) for step in write.always or () if self._is_needed(write, step)}
            needed |= self._steps_for_record(write, looked_up)
            # A write that is rare is still guarded by a check that came before every write of every kind.
            borrowed = (self._guards_all() & (write.always or set())) - needed
            if steps := sorted(map(sorted, needed | borrowed)):
                after = [step[0] if len(step) == 1 else step for step in steps]
                shown_by = f"{in_all(self._any_write.sessions)} with a write" if not needed else where
                proposals["after"] = Proposal(after, f"came first {shown_by}")
            usual = _LEAST_FOR_CHECK if write.agreed == write.sessions else _LEAST_SESSIONS
            least = _LEAST_FOR_HABIT if forgets else usual
            always_asked = write in asked_for and not write.unannounced
            if always_asked and write.sessions >= least and _mostly(write.nothing_new, write):
                proposals["confirm"] = Proposal(True, f"the agent named it and waited for the user {where}")
        return proposed

    def _steps_for_record(self, write: _Write, looked_up: set[str]) -> set[frozenset[str]]:
        """Finding the customer and looking at the record, for a write that changes one.

        Fewer sessions will do for a look that the agent also takes before other writes.
        """
        always = write.always or set()
        reads = write.looks.usual(_LEAST_SESSIONS) | (write.looks.usual(_LEAST_FOR_CHECK) & looked_up)
        looks = (frozenset([read]) for read in reads)
        steps = {self._widened(step) if step in always else step | write.looks.made_by for step in looks}
        for step in map(self._widened, always if steps else ()):
            opened = sum(self._any_write.opened_by[name] for name in step)
            if step in (self._any_write.always or ()) and _mostly(opened, self._any_write):
                steps |= {step} if self._is_needed(self._any_write, step) else set()
        return steps

    def _guards_all(self) -> set[frozenset[str]]:
        checks = (step for step in self._any_write.always or () if all(map(self._is_check, step)))
        return {step for step in checks if self._is_needed(self._any_write, step)}

    def _widened(self, step: frozenset[str]) -> frozenset[str]:
        """Other writes may show a second way to take a step, such as finding a customer by e-mail."""
        pairs = (pair for pair in self._any_write.always or () if step < pair)
        return min(
            (pair for pair in pairs if _are_alternatives(self._any_write, pair)), key=sorted, default=step
        )

    def checks(self) -> dict[str, int]:
        """The reads that let the agent go on, such as an identity check, with the sessions that show it."""
        found: Counter[str] = Counter()
        for write in self._writes.values():
            for step in write.always or ():
                if len(step) == 1 and self._is_check(min(step)) and self._is_needed(write, step):
                    found[min(step)] = max(found[min(step)], write.sessions)
        return found

    def _is_check(self, name: str) -> bool:
        return bool(_CHECK_WORDS.intersection(name_words(name))) or self._is_verdict.get(name, False)

    def _is_needed(self, write: _Write, step: frozenset[str]) -> bool:
        """Coming first in a few sessions can be chance. A check, or a read that feeds other calls, is not."""
        if len(step) > 1 and not _are_alternatives(write, step):
            return False
        if all(map(self._is_check, step)):
            return write.sessions >= (_LEAST_FOR_CHECK if len(step) == 1 else _LEAST_SESSIONS)
        fed, opened = (sum(times[name] for name in step) for times in (write.fed_by, write.opened_by))
        # Where the user once gave the fact instead, the read is one way to it and no duty.
        if write.sessions >= _LEAST_SESSIONS and (fed >= write.sessions or _mostly(opened, write)):
            return True
        return len(step) == 1 and write.sessions >= _LEAST_FOR_HABIT


def _mostly(times: int, write: _Write) -> bool:
    return 5 * times >= 4 * write.sessions


def _are_alternatives(write: _Write, pair: frozenset[str]) -> bool:
    """Two ways to do one thing: named alike, neither always there, and seldom both."""
    one, other = (name_words(name) for name in pair)
    alike = (set(one[1:]) & set(other[1:])) or _CHECK_WORDS.intersection(one, other)
    alone = any(frozenset([name]) in (write.always or ()) for name in pair)
    return bool(alike) and not alone and 2 * write.together[pair] <= write.sessions


def _note_reads(write: _Write, reads: list[str], session: Session, name: str) -> None:
    before = frozenset(reads)
    if write.always is None:
        write.always = {frozenset([name]) for name in before}
    for step in [step for step in write.always if step.isdisjoint(before)]:
        write.always.remove(step)
        if len(step) == 1:
            write.always.update(step | {other} for other in before)
    write.sessions += 1
    write.together.update(map(frozenset, combinations(before, 2)))
    write.fed_by.update(before & session.sources_of_calls.get(name, set()))
    write.opened_by.update(
        [read for read in reads if any(read in s for s in session.sources_of_calls.values())][:1]
    )


def _asked_before(session: Session, write: RecordedCall) -> list[Asked]:
    turns = session.recording.traces[max(0, write.turn - 2) : write.turn + 1]
    return [Asked(one.output, following.input) for one, following in pairwise(turns)]


def _was_announced(session: Session, write: RecordedCall, index: int) -> bool:
    """Prose is left out: another wording of it may have other facts, or none."""
    asked = _asked_before(session, write)
    arguments = exact = write.arguments or {}
    for path in session.tools.get(write.name, ToolSettings()).text:
        exact = without(exact, parse(path))
    if find_facts(list(exact.values())):
        return has_go_ahead(asked, exact, [call.observation.output for call in session.calls[:index]])
    return exact == arguments and any(each.is_question for each in asked[-1:])


def _was_settled(session: Session, write: RecordedCall) -> bool:
    """The user's latest message brought none of the write's facts, so it was an answer and no request."""
    turns = session.recording.traces
    latest = KnownFacts(turns[write.turn].input)
    brought = [fact for fact in find_facts(list(write.fields.values())) if fact in latest]
    earlier = KnownFacts([[turn.input, turn.output] for turn in turns[: write.turn]] if brought else [])
    return all(fact in earlier for fact in brought)


def _is_verdict(call: RecordedCall) -> bool:
    """A small answer that says yes or no to something that it was asked."""
    fields = list(leaves({"": from_payload(call.observation.output)}))
    return len(fields) <= _VERDICT_FIELDS and any(
        (isinstance(value, bool) and (not path[-1] or _VERDICT_WORDS.intersection(name_words(path[-1]))))
        or (isinstance(value, str) and value.casefold() in _VERDICT_WORDS)
        for path, value in fields
    )
