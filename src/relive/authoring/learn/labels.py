"""`output_exact = "label"`: an agent whose replies are mostly a few labels, as a classifier's is."""

from collections import Counter

from relive.authoring.learn.learner import MOST_REMEMBERED, Learner, has_room
from relive.authoring.learn.proposal import Proposal, Proposals, in_all
from relive.authoring.learn.reads import may_only_read
from relive.authoring.learn.session import Session
from relive.values.text.phrases import as_label

_MOST_SHOWN = 6


class Labels(Learner):
    def __init__(self) -> None:
        self._labels: Counter[str | None] = Counter()
        """None counts the replies that are no label."""
        self._sessions = 0
        self._by_request: dict[int, list[str | None] | None] = {}
        """None where the same messages got other labels, so that neither is the right one."""

    def add(self, session: Session) -> None:
        labels = _labels_of(session)
        if _surely_writes(session) and None not in labels:
            return  # "Done." and "Refunded." are two wordings of one thing.
        self._sessions += 1
        self._labels.update(labels if len(self._labels) < MOST_REMEMBERED else [None])
        if has_room(self._by_request, session.request):
            is_same = self._by_request.get(session.request, labels) == labels
            self._by_request[session.request] = labels if is_same else None

    def for_case(self, session: Session) -> Proposals:
        labels = Counter({label: times for label, times in self._labels.items() if label})
        coming_back = sum(times for times in labels.values() if times > 1)
        # One reply for everything, such as "Done.", tells nothing apart.
        if _surely_writes(session) or len(labels) < 2 or 2 * coming_back < self._labels.total():
            return {}
        if not any(_labels_of(session)[-1:]) or self._by_request.get(session.request, []) is None:
            return {}
        usual = ", ".join(f"{label} ({times})" for label, times in labels.most_common(_MOST_SHOWN))
        which = f"each reply but {prose}" if (prose := self._labels[None]) else "each reply"
        evidence = f"{in_all(self._sessions)}, {which} was one of {len(labels)} labels: {usual}"
        return {"output_exact": Proposal("label", evidence + ", ..." * (len(labels) > _MOST_SHOWN))}


def _surely_writes(session: Session) -> bool:
    return not all(may_only_read(name, session.tools.get(name)) for name in session.written)


def _labels_of(session: Session) -> list[str | None]:
    return [as_label(turn.output) for turn in session.recording.traces if turn.output is not None]
