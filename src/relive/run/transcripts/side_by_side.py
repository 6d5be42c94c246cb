"""The recorded and the replayed conversation as a result keeps them: redacted, and of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from relive.data.evidence import Exchange
from relive.data.findings import Conversations, ReplayCheck, ShownTurn
from relive.redaction.redactor import Redactor
from relive.run.transcripts.turns import RecordedTurn, asks_question, words_of
from relive.values.text.rewording.changes import compare_facts

_MOST_TURNS = 40
_TURNS_BEFORE_PARTING = 5
# Characters for the two conversations together. Most cases pass, and few of those are read.
_ROOM_IF_PASSED, _ROOM_OTHERWISE = 8_000, 48_000
_LONGEST_TEXT = 4_000

_Row = tuple[ShownTurn | None, ShownTurn | None]


def conversations(
    recorded: Sequence[RecordedTurn],
    exchanges: Sequence[Exchange],
    start: int,
    redactor: Callable[[], Redactor],
    check: ReplayCheck,
) -> Conversations | None:
    before = [(words_of(turn.message), words_of(turn.reply)) for turn in recorded]
    after = [(words_of(each.prompt), words_of(each.reply)) for each in exchanges]
    if check.passed and before == after:
        return None
    # Before they are compared, since the recording holds placeholders where the replay has secrets.
    old, new = (
        [ShownTurn(number, message, reply or None) for number, (message, reply) in enumerate(side, start + 1)]
        for side in redactor().value([before, after])
    )
    for turn, exchange in zip(new, exchanges, strict=True):
        turn.source = exchange.source
    rows = list(_paired(old, new))
    parting = _parting(rows, {step.turn for step in check.trace_diff.steps if step.kind != "same"})
    first = max(0, min((parting or 0) - _TURNS_BEFORE_PARTING, len(rows) - _MOST_TURNS))
    kept = rows[first : first + _MOST_TURNS]
    turns = [(turn, None in row) for row in kept for turn in row if turn]
    lengths = [len(text or "") for turn, _ in turns for text in (turn.message, turn.reply)]
    width = _width(lengths, _ROOM_IF_PASSED if check.passed else _ROOM_OTHERWISE)
    for turn, is_alone in turns:
        turn.message, turn.reply = _cut(turn.message, width), turn.reply and _cut(turn.reply, width)
        turn.alone = is_alone
    return Conversations(
        [turn for turn, _ in kept if turn],
        [turn for _, turn in kept if turn],
        None if parting is None else start + parting + 1,
        len(rows) - len(kept),
    )


def _paired(old: list[ShownTurn], new: list[ShownTurn]) -> Iterator[_Row]:
    """Turns with the same message stand side by side. A simulated "Yes" is not the recorded one."""
    recorded = [turn.message for turn in old]
    sent = [None if turn.source == "simulated" else turn.message for turn in new]
    if recorded[: len(sent)] == sent:
        yield from zip_longest(old, new)
        return
    for _, start, stop, first, last in SequenceMatcher(None, recorded, sent, autojunk=False).get_opcodes():
        for place in range(first, last):
            has_spare = last - place > stop - start
            answers_new_question = (
                place and start and asks_question(new[place - 1].reply) > asks_question(old[start - 1].reply)
            )
            is_added = start == stop or bool(has_spare and answers_new_question)
            yield None if is_added else old[start], new[place]
            start += not is_added
        yield from ((turn, None) for turn in old[start:stop])


def _parting(rows: list[_Row], with_other_calls: set[int | None]) -> int | None:
    """The first row that differs in more than its wording."""
    for place, (old, new) in enumerate(rows):
        if old is None or new is None or new.turn in with_other_calls:
            return place
        is_answered_anew = place + 1 < len(rows) and rows[place + 1][0] is None
        asks = asks_question(new.reply)
        if old.reply != new.reply and (asks != asks_question(old.reply) or (asks and is_answered_anew)):
            return place
        if _facts_differ(old.message, new.message) or _facts_differ(old.reply or "", new.reply or ""):
            return place
    return None


def _facts_differ(old: str, new: str) -> bool:
    if old == new or not (old and new):
        return old != new
    changes = compare_facts(_cut(old, _LONGEST_TEXT), _cut(new, _LONGEST_TEXT))
    return bool(changes.replaced or changes.added or changes.dropped or changes.words)


def _width(lengths: list[int], room: int) -> int:
    """The longest that a text may be. Short texts leave their share to the long ones."""
    for place, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - place)):
            return min(share, _LONGEST_TEXT)
        room -= length
    return _LONGEST_TEXT


def _cut(text: str, width: int) -> str:
    """In the middle, because a reply's question is at its end."""
    half = (width - 5) // 2
    return text if len(text) <= width else f"{text[:half]} ... {text[-half:]}"
