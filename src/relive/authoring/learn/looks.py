"""Whether the agent looks at a record before it changes it."""

from collections import Counter

from relive.authoring.learn.session import Session, record_ids
from relive.data.calls import RecordedCall
from relive.values.text.facts import texts_in


class Looks:
    """The sessions that call one write."""

    def __init__(self) -> None:
        self.made_by: set[str] = set()
        """Writes that made the record earlier in a session, so that it needed no look."""
        self._sessions = 0
        self._looked: Counter[str] = Counter()
        self._used: Counter[str] = Counter()

    def add(self, session: Session, index: int, reads: list[str]) -> None:
        """`index` is the first call of the write, and `reads` had answered by then."""
        write, earlier = session.calls[index], session.calls[:index]
        ids = record_ids(write)
        looks = {call.name for call in earlier if call.name in reads and ids & record_ids(call)}
        writes = (each for each in earlier if each.writes and not each.failed and each.name != write.name)
        makers = {each.name for each in writes if ids & _new_ids(each)}
        if makers and not looks:
            self.made_by |= makers
            return
        self._sessions += 1
        self._looked.update(looks)
        self._used.update(looks & (session.used_by_replies | session.sources_of_calls.get(write.name, set())))

    def usual(self, least: int) -> set[str]:
        """The reads that showed the record in all of at least so many sessions, and were used in most."""
        always = (read for read, times in self._looked.items() if times == self._sessions >= least)
        return {read for read in always if 2 * self._used[read] > self._sessions}


def _new_ids(write: RecordedCall) -> set[str]:
    return {*texts_in(write.observation.output)} - {*texts_in(write.fields)}
