"""`after` and `confirm`: what always happens before a write."""

from collections import Counter, defaultdict
from functools import cache, cached_property
from itertools import combinations, islice

from relive.authoring.learn.learner import LEAST_IF_PLAIN, LEAST_SESSIONS, Learner
from relive.authoring.learn.proposal import Proposal, Proposals, in_all
from relive.authoring.learn.session import Session, record_ids
from relive.data.calls import RecordedCall
from relive.rules.go_ahead import Chat
from relive.values.decoding import from_json_text
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, leaves
from relive.values.text.facts import texts_in
from relive.values.text.questions import is_yes

# A step that shows no purpose takes many more sessions than one that does.
_LEAST_FOR_HABIT = 30
_MOST_READS = 40
_CHECK_WORDS = word_set(
    "verify verification authenticate auth authorize authorise identity identify validate "
    "eligibility eligible check"
)
_VERDICT_FIELDS = 3
_VERDICT_WORDS = word_set("ok yes true verified valid approved allowed authenticated match passed confirmed")

Step = frozenset[str]
"""One tool, or two of which either will do."""


class _LeadUp:
    """The calls that had answered when one session first made a write."""

    def __init__(self, session: Session, write: RecordedCall, earlier: list[RecordedCall]) -> None:
        done = [
            call for call in earlier if not (call.failed or call.overlaps(write) or call.name == write.name)
        ]
        ids = record_ids(write)
        self._session, self._write = session, write.name
        self._reads = list(dict.fromkeys(call.name for call in done if not call.writes))[:_MOST_READS]
        self._looks = {call.name for call in done if not call.writes and ids & record_ids(call)}
        self.makers = {
            call.name for call in done if call.writes and not self._looks and ids & _new_values(call)
        }
        self.names = {*self._reads, *self.makers}
        self.serves = cache(self._serves)

    def _serves(self, name: str) -> bool:
        """It made or showed the write's record, first found the customer, or gave the write a value."""
        return (
            name in self.makers
            or name == self._opener
            or (name in self._looks and self._session.replies_use(name))
            or self._session.passes_on(name, self._write)
        )

    @cached_property
    def _opener(self) -> str | None:
        return next(filter(self._session.passes_on, self._reads), None)


class _Before:
    """What came before the first call of a write, in the sessions that have one."""

    def __init__(self) -> None:
        self.sessions = 0
        self.always: dict[Step, int] = {}
        """Each step that came first every time, and in how many sessions it was of use to the write."""
        self.together: Counter[Step] = Counter()
        self.makers: set[str] = set()
        """Writes that had made its record, so that it needed no look."""

    def add(self, lead_up: _LeadUp) -> None:
        names = lead_up.names
        if not self.sessions:
            self.always = {Step([name]): 0 for name in names}
        for step in [step for step in self.always if step.isdisjoint(names)]:
            served = self.always.pop(step)
            self.always |= {step | {other}: served for other in names if len(step) == 1}
        self.sessions += 1
        self.together.update(map(Step, combinations(names, 2)))
        self.makers |= lead_up.makers

    def count_uses(self, lead_up: _LeadUp) -> None:
        for step in filter(self._is_named_alike, self.always):
            self.always[step] += any(map(lead_up.serves, step & lead_up.names))

    def steps(self) -> set[Step]:
        return {step for step in self.always if not step <= self.makers and self._is_one_step(step)}

    def serves(self, step: Step) -> bool:
        return _mostly(self.always[step], self.sessions)

    def _is_one_step(self, step: Step) -> bool:
        """Two tools are two ways to do one thing if they are named alike, and seldom both called."""
        is_needless = len(step) > 1 and any(Step([name]) in self.always for name in step)
        return self._is_named_alike(step) and not is_needless and 2 * self.together[step] <= self.sessions

    def _is_named_alike(self, step: Step) -> bool:
        if len(step) == 1:
            return True
        one, other = map(name_words, step)
        has_common_word = set(one[1:]) & set(other[1:]) or _CHECK_WORDS.intersection(one, other)
        return bool(has_common_word or step & self.makers)


class Steps(Learner):
    def __init__(self) -> None:
        self._writes: dict[str, _Before] = defaultdict(_Before)
        self._any_write = _Before()
        self._is_verdict: dict[str, bool] = {}

    def add(self, session: Session) -> None:
        for call in session.reads:
            self._is_verdict[call.name] = self._is_verdict.get(call.name, True) and _is_verdict(call)
        for rank, (write, earlier) in enumerate(session.first_writes):
            lead_up = _LeadUp(session, write, earlier)
            self._writes[write.name].add(lead_up)
            self._writes[write.name].count_uses(lead_up)
            if not rank:
                self._any_write.add(lead_up)

    def for_tools(self) -> dict[str, Proposals]:
        proposed = {}
        for name, write in self._writes.items():
            if needed := [step for step in write.steps() if self._is_needed(write, step)]:
                steps = sorted(map(sorted, {self._widened(step) for step in needed}))
                is_own = write.sessions >= LEAST_IF_PLAIN
                where = (
                    f"{in_all(write.sessions)} that call it"
                    if is_own
                    else f"{in_all(self._any_write.sessions)} with a write"
                )
                after = [step[0] if len(step) == 1 else step for step in steps]
                proposed[name] = {"after": Proposal(after, f"came first {where}")}
        return proposed

    def checks(self) -> set[str]:
        """The reads that let the agent go on, such as an identity check."""
        return {name for name in self._is_verdict if self._is_check(Step([name]))}

    def is_habit(self, write: str, names: list[str]) -> bool:
        """Whether a step that always came before a write is no check, and was never of use to it."""
        uses = self._writes[write].always.get(Step(names))
        return uses == 0 and not any(self._is_check(Step([name])) for name in names)

    def _is_needed(self, write: _Before, step: Step) -> bool:
        """Whether enough sessions show the step. Those of other writes count, for one that is rare."""
        if self._is_check(step):
            guards_all = step in self._any_write.always
            sessions = max(write.sessions, self._any_write.sessions * guards_all)
            return sessions >= (LEAST_IF_PLAIN if len(step) == 1 else LEAST_SESSIONS)
        if write.serves(step) and write.sessions >= LEAST_IF_PLAIN:
            alike = (each for each in self._writes.values() if step in each.always and each.serves(step))
            return sum(each.sessions for each in alike) >= LEAST_SESSIONS
        return len(step) == 1 and write.sessions >= _LEAST_FOR_HABIT

    def _widened(self, step: Step) -> Step:
        """Other writes may show a second way to take a step, such as finding a customer by e-mail."""
        return min((pair for pair in self._any_write.steps() if step < pair), key=sorted, default=step)

    def _is_check(self, step: Step) -> bool:
        return all(_CHECK_WORDS.intersection(name_words(name)) or self._is_verdict.get(name) for name in step)


class _Asking:
    """In how many sessions a write was made, and how."""

    def __init__(self) -> None:
        self.sessions = self.unasked = self.plain_yes = self.follows = 0


class GoAheads(Learner):
    def __init__(self) -> None:
        self._writes: dict[str, _Asking] = defaultdict(_Asking)

    def add(self, session: Session) -> None:
        chat = Chat.of_recording(session.recording.traces, session.calls)
        unasked = {call.name for call in session.calls if call.writes and not chat.was_asked_for(call)}
        for write, earlier in session.first_writes:
            asking = self._writes[write.name]
            asking.sessions += 1
            asking.unasked += write.name in unasked
            asking.plain_yes += is_yes(chat.message(write.turn))
            asking.follows += any(call.writes and call.turn == write.turn for call in earlier)

    def for_tools(self) -> dict[str, Proposals]:
        # A write that comes straight after another, as a receipt does, is not asked about.
        writes = {
            name: each for name, each in self._writes.items() if not _mostly(each.follows, each.sessions)
        }
        # An agent that now and then forgets to ask before one write may do so before any.
        forgets = any(
            each.unasked and _mostly(each.sessions - each.unasked, each.sessions) for each in writes.values()
        )
        proposed = {}
        for name, write in writes.items():
            usual = LEAST_IF_PLAIN if write.plain_yes == write.sessions else LEAST_SESSIONS
            if not write.unasked and write.sessions >= (_LEAST_FOR_HABIT if forgets else usual):
                evidence = f"the agent named it and waited for the user {in_all(write.sessions)} that call it"
                proposed[name] = {"confirm": Proposal(True, evidence)}
        return proposed


def _mostly(times: int, sessions: int) -> bool:
    return 5 * times >= 4 * sessions


def _new_values(write: RecordedCall) -> set[str]:
    return {*texts_in(write.observation.output)} - {*texts_in(write.fields)}


def _is_verdict(call: RecordedCall) -> bool:
    """A small answer that says yes or no to something that it was asked."""
    fields = list(islice(leaves(from_json_text(call.observation.output)), _VERDICT_FIELDS + 1))
    return len(fields) <= _VERDICT_FIELDS and any(
        (
            isinstance(value, bool)
            and (not path or _VERDICT_WORDS.intersection(name_words("_".join(field_of(path)))))
        )
        or (isinstance(value, str) and value.casefold() in _VERDICT_WORDS)
        for path, value in fields
    )
