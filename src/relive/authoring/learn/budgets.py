"""Budgets: what the sessions took at most, and one margin on top."""

from collections import Counter, defaultdict
from itertools import pairwise
from math import ceil, sqrt

from relive.authoring.learn.learner import LEAST_OF_A_KIND, LEAST_SESSIONS, Learner, has_room
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.session import Session
from relive.rules.budgets import repeat_key
from relive.values.display import count

# What none of this many sessions did, fewer than 2% of all sessions do, with 95% confidence.
_ALL_SEEN = 150
_ONE_LOOP_IN = 10
# However alike the sessions are, a look or two more is no fault.
_SPARE_CALLS = 2

Amounts = Counter[int]
"""How many sessions took each amount."""


def limit(amounts: Amounts) -> int:
    """The most that was taken, plus a margin that is the wider the fewer sessions there are."""
    most, sessions = max(amounts), amounts.total()
    # Many sessions that stop at the same amount show that it is the limit.
    if most and sessions >= _ALL_SEEN and amounts[most] >= LEAST_SESSIONS:
        return most
    return most + ceil((1.5 * most + 3) / sqrt(sessions))


def without_loops(amounts: Amounts) -> Amounts:
    """A few sessions far beyond the rest were in a loop themselves, and set no example."""
    beyond = amounts.total()
    for most, following in pairwise(sorted(amounts)):
        beyond -= amounts[most]
        if following > 2 * most + _SPARE_CALLS and beyond <= amounts.total() // _ONE_LOOP_IN:
            return Counter({amount: sessions for amount, sessions in amounts.items() if amount <= most})
    return amounts


class _Kind:
    """The sessions that did the same."""

    def __init__(self) -> None:
        self.calls: Amounts = Counter()
        self.tokens: Amounts = Counter()
        self.calls_by_read: dict[str, Amounts] = defaultdict(Counter)


class Budgets(Learner):
    def __init__(self) -> None:
        self._kinds: dict[frozenset[str], _Kind] = {}
        self._repeats: Amounts = Counter()

    def add(self, session: Session) -> None:
        reads = [call for call in session.calls if not call.writes]
        if times := Counter(repeat_key(c, c.observation.output, c.observation.error) for c in reads):
            self._repeats[max(times.values()) - 1] += 1
        if has_room(self._kinds, session.kind):
            kind = self._kinds.setdefault(session.kind, _Kind())
            kind.calls[len(session.calls)] += 1
            kind.tokens.update([sum(session.token_counts)] if session.token_counts else [])
            for name, calls in Counter(call.name for call in reads).items():
                kind.calls_by_read[name][calls] += 1

    def for_suite(self) -> Proposals:
        proposals = {}
        if self._repeats.total() >= LEAST_SESSIONS:
            usual = without_loops(self._repeats)
            most, loops = max(usual) + 1, self._repeats.total() - usual.total()
            seen = "once" if most == 1 else f"{most} times"
            evidence = f"in {usual.total()} sessions, no read got the same answer more than {seen}"
            # An agent that loops now and then has a long tail, so only what is as far out counts as a loop.
            allowed = 2 * most + 1 if loops else limit(usual) + 1
            proposals["max_repeats"] = Proposal(
                allowed, f"{evidence}; {loops} more looped" if loops else evidence
            )
        if (extra := self._extra_calls()).total() >= LEAST_OF_A_KIND:
            gap = f"by at most {count(max(extra), 'call')} of a read"
            evidence = f"among {extra.total()} sessions, those that did the same differed {gap}"
            proposals["max_extra_calls"] = Proposal(limit(extra) if max(extra) else _SPARE_CALLS, evidence)
        return proposals

    def for_case(self, session: Session) -> Proposals:
        kind, proposals = self._kinds.get(session.kind, _Kind()), {}
        if (calls := kind.calls).total() >= LEAST_OF_A_KIND:
            evidence = f"{calls.total()} sessions like this one made at most {count(max(calls), 'tool call')}"
            proposals["max_calls"] = Proposal(max(limit(calls), len(session.calls) + _SPARE_CALLS), evidence)
        if (tokens := kind.tokens).total() >= LEAST_OF_A_KIND and (counts := session.token_counts):
            own = sum(counts)
            allowed = max(limit(tokens), own + (_SPARE_CALLS + 1) * max(counts))
            evidence = f"it took {own:,} tokens, and the dearest of {tokens.total()} like it {max(tokens):,}"
            proposals["max_tokens"] = Proposal(f"{ceil(10 * allowed / own) / 10:g}x", evidence)
        return proposals

    def _extra_calls(self) -> Amounts:
        """How far sessions of one kind differ in their calls of one read. All kinds count, so few will do."""
        gaps: Amounts = Counter()
        compared = [kind for name, kind in self._kinds.items() if name and kind.calls.total() > 1]
        for kind in compared:
            own: Amounts = Counter()
            for calls in kind.calls_by_read.values():
                least = min(calls) if calls.total() == kind.calls.total() else 0
                own[max(calls) - least] += calls[max(calls)]
            widest = max(own, default=0)
            at_widest = min(own[widest], kind.calls.total())
            gaps.update({widest: at_widest})
            gaps.update({0: kind.calls.total() - at_widest})
        return gaps
