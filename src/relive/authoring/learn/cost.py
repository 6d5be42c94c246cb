"""How much repeating, how many calls and how many tokens are normal."""

import math
from collections import Counter
from itertools import pairwise

from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.session import Session
from relive.data.recording import total_usage
from relive.rules.repeats import repeat_key
from relive.values.display import count

_LEAST_SESSIONS = 5
_WELL_SEEN = 30
# What none of this many sessions did, fewer than 2% of all sessions do, with 95% confidence.
_ALL_SEEN = 150
_ONE_LOOP_IN = 10
_LEAST_OF_A_KIND = 15
_LEAST_FOR_CALLS = 8
_LEAST_COMPARED = 10
_WIDEST_GAP = 10
_SPARE_CALLS = 2
_SPARE_CALL_PER = 3
_MOST_KINDS = 1000
_SPARE_MODEL_CALLS = 3
_MARGIN = 1.2
_LEAST_MULTIPLE = 1.5


class Repeats:
    def __init__(self) -> None:
        self._sessions_by_most: Counter[int] = Counter()

    def add(self, session: Session) -> None:
        reads = (call for call in session.calls if not call.writes)
        times = Counter(repeat_key(call, call.observation.output, call.observation.error) for call in reads)
        if times:
            self._sessions_by_most[max(times.values())] += 1

    def proposal(self) -> Proposal | None:
        sessions = self._sessions_by_most.total()
        if sessions < _LEAST_SESSIONS:
            return None
        most = self._most_without_loops()
        loops = sum(number for times, number in self._sessions_by_most.items() if times > most)
        # One more look is no loop. Only many sessions that stop at the same number show that it is the limit.
        is_limit = most > 1 and sessions >= _WELL_SEEN and self._sessions_by_most[most] >= _LEAST_SESSIONS
        seen = "once" if most == 1 else f"{most} times"
        evidence = f"in {count(sessions - loops, 'session')}, no read got the same answer more than {seen}"
        if loops:
            # An agent that loops now and then has a long tail, so only what is as far out counts as a loop.
            return Proposal(2 * most + 1, f"{evidence}; {loops} more looped")
        return Proposal(most if is_limit else most + 1, evidence)

    def _most_without_loops(self) -> int:
        """A few sessions far beyond the rest were in a loop themselves. Their own cases are let off."""
        beyond = sessions = self._sessions_by_most.total()
        for most, following in pairwise(sorted(self._sessions_by_most)):
            beyond -= self._sessions_by_most[most]
            if following > 2 * most + 1 and beyond <= sessions // _ONE_LOOP_IN:
                return most
        return max(self._sessions_by_most)


class Calls:
    """A loop that words each call anew is no repeat, but takes more calls than any session like it."""

    def __init__(self) -> None:
        self._seen: dict[frozenset[str], Counter[int]] = {}

    def add(self, session: Session) -> None:
        if (task := _task(session)) in self._seen or len(self._seen) < _MOST_KINDS:
            self._seen.setdefault(task, Counter())[len(session.calls)] += 1

    def for_case(self, session: Session) -> Proposal | None:
        seen = self._seen.get(_task(session), Counter())
        if seen.total() < _LEAST_FOR_CALLS:
            return None
        least, most = min(seen), max(seen)
        # The wider they spread and the fewer they are, the likelier it is that the longest is yet to come.
        unseen = (seen.total() < _WELL_SEEN) + (seen.total() < _LEAST_OF_A_KIND)
        spare = max(1, math.ceil((most - least) / 2), most // _SPARE_CALL_PER) + unseen
        made = count(most, "tool call") if least == most else f"{least} to {most} tool calls"
        limit = max(most + spare, len(session.calls) + _SPARE_CALLS)
        return Proposal(limit, f"{seen.total()} sessions like this one made {made}")


class ExtraCalls:
    """How far sessions that do the same differ in their calls of one read.

    All kinds of session count towards one answer, so a small suite has enough of them.
    """

    def __init__(self) -> None:
        self._sessions: Counter[frozenset[str]] = Counter()
        self._sessions_by_calls: dict[tuple[frozenset[str], str], Counter[int]] = {}

    def add(self, session: Session) -> None:
        if (task := _task(session)) in self._sessions or len(self._sessions) < _MOST_KINDS:
            self._sessions[task] += 1
            for name, calls in Counter(call.name for call in session.calls if not call.writes).items():
                self._sessions_by_calls.setdefault((task, name), Counter())[calls] += 1

    def proposal(self) -> Proposal | None:
        compared = sum(number for task, number in self._sessions.items() if task and number > 1)
        sessions_by_gap: Counter[int] = Counter()
        for (task, _), seen in self._sessions_by_calls.items():
            least = min(seen) if seen.total() == self._sessions[task] else 0
            sessions_by_gap[max(seen) - least] += seen[max(seen)]
        widest = max(sessions_by_gap, default=0)
        if compared < _LEAST_COMPARED or widest > _WIDEST_GAP:
            return None
        is_limit = widest and compared >= _ALL_SEEN and sessions_by_gap[widest] >= _LEAST_SESSIONS
        with_margin = max(_SPARE_CALLS, widest + max(1, widest // 2)) + (compared < _WELL_SEEN)
        differed = f"by at most {count(widest, 'call')} of a read" if widest else "in no read"
        evidence = f"among {compared} sessions, those that did the same differed {differed}"
        return Proposal(widest if is_limit else with_margin, evidence)


def _task(session: Session) -> frozenset[str]:
    return session.written or frozenset(call.name for call in session.calls[:1])


class Tokens:
    """A budget needs many sessions that did the same, to show how far their costs spread."""

    def __init__(self) -> None:
        self._sessions: Counter[frozenset[str]] = Counter()
        self._most: Counter[frozenset[str]] = Counter()

    def add(self, session: Session) -> None:
        kind = _kind(session)
        if (counts := _counts(session)) and (kind in self._sessions or len(self._sessions) < _MOST_KINDS):
            self._sessions[kind] += 1
            self._most[kind] = max(self._most[kind], sum(counts))

    def for_case(self, session: Session) -> Proposal | None:
        kind, counts = _kind(session), _counts(session)
        if not counts or self._sessions[kind] < _LEAST_OF_A_KIND:
            return None
        own, most = sum(counts), self._most[kind]
        limit = max(own + _SPARE_MODEL_CALLS * max(counts), most * _MARGIN, own * _LEAST_MULTIPLE)
        evidence = (
            f"this session took {own:,} tokens, and the dearest of {self._sessions[kind]} like it {most:,}"
        )
        return Proposal(f"{math.ceil(10 * limit / own) / 10:g}x", evidence)


def _kind(session: Session) -> frozenset[str]:
    return session.written or frozenset(session.used_by_replies)


def _counts(session: Session) -> list[int]:
    """The tokens of each model call, or nothing if one was not counted."""
    counts = [
        total_usage([each]).get("total", 0) for each in session.recording.generations() if not each.error
    ]
    return counts if all(counts) else []
