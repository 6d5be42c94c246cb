"""Which reads give every session the same answers."""

from collections import Counter

from msgspec import UNSET

from relive.authoring.learn.proposal import Proposal
from relive.authoring.learn.prose import leaves
from relive.authoring.learn.session import Session
from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.redaction.bindings import placeholder_kinds
from relive.values.decoding import from_payload
from relive.values.display import count
from relive.values.keys import value_key

_MOST_REMEMBERED = 20_000
_LEAST_AGREEMENTS = 3
_LEAST_IN_MIXED_STATES = 10


class SharedReads:
    """Compares the answers that sessions got before their first write, when each was as it started."""

    def __init__(self) -> None:
        self._answers: dict[int, int] = {}
        self._seen_again: set[int] = set()
        self._distinct: Counter[str] = Counter()
        self._confirmed: Counter[str] = Counter()
        self._agreements: Counter[str] = Counter()
        self._masked: set[str] = set()
        self._subjects: dict[str, set[int]] = {}
        self._changing_subjects: set[int] = set()
        self.disagreeing: set[str] = set()

    def add(self, session: Session) -> None:
        seen: set[int] = set()
        for call in session.calls:
            if call.writes:
                _keep(self._changing_subjects, call)
            elif session.tools.get(call.name, ToolSettings()).returns is not UNSET:
                continue
            elif placeholder_kinds([call.fields, call.observation.output]) - {"secret"}:
                # Each recording numbers its own placeholders, so another's mean nothing here.
                self._masked.add(call.name)
            elif call.writes_before == 0 and call.observation.captured and hash(call.key) not in seen:
                seen.add(hash(call.key))
                self._compare(call)

    def proposals(self) -> dict[str, Proposal]:
        return {
            name: Proposal(
                True, f"{count(times, 'call')} got the answer that another session got, and none differed"
            )
            for name, times in self._agreements.items()
            if times >= _LEAST_AGREEMENTS
            and name not in self.disagreeing | self._masked
            and (not self.disagreeing or self._is_catalogue(name))
        }

    def _compare(self, call: RecordedCall) -> None:
        key, name = hash(call.key), call.name
        answer = hash((value_key(from_payload(call.observation.output)), call.observation.error))
        _keep(self._subjects.setdefault(name, set()), call)
        if key not in self._answers:
            # Once full, the calls that it holds are a sample. Each tool keeps room for a few of its own.
            if len(self._answers) < _MOST_REMEMBERED or self._distinct[name] < 100:
                self._answers[key] = answer
                self._distinct[name] += 1
        elif self._answers[key] != answer:
            self.disagreeing.add(name)
            _keep(self._changing_subjects, call)
        else:
            self._agreements[name] += 1
            self._confirmed[name] += key not in self._seen_again
            self._seen_again.add(key)

    def _is_catalogue(self, name: str) -> bool:
        """Sessions start from different states, so only a read that is about none of it may be shared."""
        return (
            self._agreements[name] >= _LEAST_IN_MIXED_STATES
            and 2 * self._confirmed[name] >= self._distinct[name]
            and self._subjects[name].isdisjoint(self._changing_subjects)
        )


def _keep(subjects: set[int], call: RecordedCall) -> None:
    if len(subjects) < _MOST_REMEMBERED:
        subjects.update(hash(str(value)) for _, value in leaves(call.fields))
