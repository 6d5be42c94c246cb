"""Which writes the sessions show to leave a read's answers as they are."""

from collections import Counter, defaultdict

from msgspec import Struct

from relive.authoring.learn.learner import LEAST_IF_PLAIN, MOST_REMEMBERED, Learner
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.session import Session, has_answer
from relive.data.calls import RecordedCall


class _Sightings(Struct):
    """Of one call with its arguments."""

    tool: str
    answer: int
    always_after: frozenset[str]
    """The writes that came before it every time, so that nothing shows its answer without them."""
    times_after: Counter[str]


class UnchangedReads(Learner):
    def __init__(self) -> None:
        self._seen: dict[int, _Sightings] = {}
        self._changing: set[str] = set()
        self._statements: set[str] = set()
        """Each of these tools' calls does something else, so one says nothing of the next."""
        self._sessions = 0

    def add(self, session: Session) -> None:
        self._sessions += 1
        written: frozenset[str] = frozenset()
        last_write: RecordedCall | None = None
        answers: dict[int, int] = {}
        counted: set[tuple[int, str]] = set()
        self._statements |= {name for name, each in session.tools.items() if each.statement}
        for call in session.calls:
            if call.writes and not call.failed:
                written, last_write = written | {call.name}, call
            # Every write touches a call with no arguments, whatever the settings say.
            elif call.writes is False and call.fields and call.observation.captured:
                key = hash((call.key, self._sessions if call in session.masked_reads else 0))
                answer = session.answer_hashes[call]
                if key not in self._seen and len(self._seen) < MOST_REMEMBERED:
                    self._seen[key] = _Sightings(call.name, answer, written, Counter())
                seen = self._seen.get(key)
                if answers.setdefault(hash(call.key), answer) != answer or (seen and seen.answer != answer):
                    self._changing.add(call.name)
                elif seen and has_answer(call) and not (last_write and call.overlaps(last_write)):
                    seen.always_after &= written
                    seen.times_after.update(name for name in written if (key, name) not in counted)
                    counted.update((key, name) for name in written)

    def for_tools(self) -> dict[str, Proposals]:
        times: dict[str, Counter[str]] = defaultdict(Counter)
        for seen in self._seen.values():
            for write in seen.times_after.keys() - seen.always_after - self._statements:
                times[seen.tool][write] += seen.times_after[write]
        proposals = {}
        for tool, counts in times.items():
            writes = sorted(name for name, count in counts.items() if count >= LEAST_IF_PLAIN)
            if writes and tool not in self._changing | self._statements:
                listed = ", ".join(f"{counts[name]} after {name}" for name in writes)
                evidence = f"calls got the same answer as without the write ({listed}); none differed"
                proposals[tool] = {"unchanged_by": Proposal(writes, evidence)}
        return proposals
