"""The recorded and the replayed conversation as a result keeps them: redacted, and of bounded size."""

from collections.abc import Callable, Sequence

from relive.data.evidence import Exchange
from relive.data.findings import Conversations, ShownTurn
from relive.redaction.redactor import Redactor
from relive.run.users.user import RecordedTurn, words_of

_MOST_TURNS = 40
_TURNS_BEFORE_PARTING = 5
# Characters for the two conversations together. Most cases pass, and few of those are read.
_ROOM_IF_PASSED, _ROOM_OTHERWISE = 8_000, 48_000
_LONGEST_TEXT = 4_000


def conversations(
    recorded: Sequence[RecordedTurn],
    exchanges: Sequence[Exchange],
    start: int,
    redactor: Callable[[], Redactor],
    *,
    passed: bool,
) -> Conversations | None:
    before = [(words_of(turn.message), words_of(turn.reply)) for turn in recorded]
    after = [(words_of(each.prompt), words_of(each.reply)) for each in exchanges]
    if passed and before == after:
        return None
    # Before they are compared, since the recording holds placeholders where the replay has secrets.
    before, after = redactor().value([before, after])
    longest = max(len(before), len(after))
    parting = next((at for at in range(longest) if before[at : at + 1] != after[at : at + 1]), None)
    first = max(0, min((parting or 0) - _TURNS_BEFORE_PARTING, longest - _MOST_TURNS))
    kept = range(first, min(longest, first + _MOST_TURNS))
    lengths = [len(text) for side in (before, after) for pair in side[first : kept.stop] for text in pair]
    width = _width(lengths, _ROOM_IF_PASSED if passed else _ROOM_OTHERWISE)

    def shown(side: list[tuple[str, str]]) -> list[ShownTurn]:
        return [
            ShownTurn(start + at + 1, _cut(side[at][0], width), _cut(side[at][1], width) or None)
            for at in kept[: max(0, len(side) - first)]
        ]

    replayed = shown(after)
    for turn, exchange in zip(replayed, exchanges[first:], strict=False):
        turn.source = exchange.source
    parted_at = None if parting is None else start + parting + 1
    return Conversations(shown(before), replayed, parted_at, longest - len(kept))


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
