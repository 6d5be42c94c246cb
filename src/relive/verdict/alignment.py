"""Lining the replay's calls up with the recorded ones."""

from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Sequence

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.data.findings import Step
from relive.verdict.nearest import changes, nearest
from relive.verdict.wording import Wording, turn_number

_WIDTH = 400
_MOST_PAIRED = 200


class AlignedCall(Struct):
    tool: str
    step: Step


def align(evidence: Evidence, renames: dict[str, RecordedCall], wording: Wording) -> list[AlignedCall]:
    """The rows in replay order."""
    recorded, log = evidence.recorded, evidence.log
    partners = _pair_equals(recorded, log)
    in_order = _in_order(partners, recorded)
    changed = _pair_similar(recorded, log, partners, renames)
    paired = {*partners.values(), *changed.values()}
    missing = deque(position for position in range(len(recorded)) if position not in paired)
    rows = []

    def add_missing(before: int) -> None:
        while missing and missing[0] < before:
            old = recorded[missing.popleft()]
            rows.append(AlignedCall(old.name, Step("missing", wording.call(old, _WIDTH), turn=old.turn + 1)))

    for index, call in enumerate(log):
        position = partners.get(index, changed.get(index))
        old = None if position is None else recorded[position]
        text = wording.call(call, _WIDTH)
        step = Step(
            "extra", None, text, turn_number(call, old), call.origin, at_model=call.at_model, mark=call.mark
        )
        if old is not None and position is not None:
            step.recorded = text if old.arguments == call.arguments and index in partners else None
            step.recorded = step.recorded or wording.call(old, _WIDTH)
            if index in changed:
                step.kind, step.changes = "changed", wording.changes(changes(old, call))
            elif call.context_differences and (call.writes or call.miss):
                step.kind, step.changes = "changed", wording.changes(call.context_differences)
            else:
                step.kind = "same" if index in in_order else "moved"
            if step.kind != "moved":
                add_missing(position)
        rows.append(AlignedCall(call.name, step))
    add_missing(len(recorded))
    return rows


def _pair_equals(recorded: Sequence[RecordedCall], log: Sequence[Call]) -> dict[int, int]:
    """Positions in the log to positions in the recording. A hit keeps the call that answered it."""
    position_of = {call: position for position, call in enumerate(recorded)}
    partners = {}
    for index, call in enumerate(log):
        if (source := call.as_recorded or call.source) and source in position_of:
            partners[index] = position_of.pop(source)
    waiting: dict[Hashable, deque[int]] = {}
    for old, position in position_of.items():
        waiting.setdefault(old.key, deque()).append(position)
        waiting.setdefault(old.name, deque()).append(position)
    taken = set()
    for index, call in enumerate(log):
        queue = (
            waiting.get(call.name if call.arguments is None else call.key) if index not in partners else None
        )
        while queue and index not in partners:
            if (position := queue.popleft()) not in taken:
                partners[index] = position
                taken.add(position)
    return dict(sorted(partners.items()))


def _in_order(partners: dict[int, int], recorded: Sequence[RecordedCall]) -> set[int]:
    """The paired calls that kept their order. Calls that overlapped in the recording may swap."""
    latest = -1
    for position in partners.values():
        if position < latest and not recorded[position].overlaps(recorded[latest]):
            return _longest_rising(partners)
        latest = max(latest, position)
    return set(partners)


def _longest_rising(partners: dict[int, int]) -> set[int]:
    tails: list[int] = []
    before: dict[int, int | None] = {}
    for index, position in partners.items():
        length = bisect_left(tails, position, key=partners.__getitem__)
        before[index] = tails[length - 1] if length else None
        tails[length : length + 1] = [index]
    kept = set()
    last: int | None = tails[-1]
    while last is not None:
        kept.add(last)
        last = before[last]
    return kept


def _pair_similar(
    recorded: Sequence[RecordedCall],
    log: Sequence[Call],
    partners: dict[int, int],
    renames: dict[str, RecordedCall],
) -> dict[int, int]:
    taken = set(partners.values())
    free = {call: position for position, call in enumerate(recorded) if position not in taken}
    changed = {}
    for index in [index for index in range(len(log)) if index not in partners][:_MOST_PAIRED]:
        call = log[index]
        name = renames[call.name].name if call.name in renames else call.name
        if old := nearest(call, [each for each in free if each.name == name]):
            changed[index] = free.pop(old)
    return changed
