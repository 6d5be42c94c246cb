"""An agent may return the model's text inside data, such as a framework's result or a list of events.

The rest of that data is not said to the user. It may hold the tools' answers, ids and token counts.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from relive.data.recording import Turn
from relive.messages.message import calls_in, reply_text
from relive.rules.replay import Replay
from relive.values.paths import field_of, leaves
from relive.values.plain import freeze


def readings(replay: Replay) -> Iterator[Replay]:
    """The replay as the rules for words must see it. Where the recording has such data too, it all counts."""
    outcome, recording = replay.outcome, replay.evidence.recording
    if recording is None or all(map(_is_plain, outcome.replies)):
        yield replay
        return
    turns = replay.turns[: len(outcome.replies)]
    replies = [*map(_said_in, turns), *outcome.replies[len(turns) :]]
    is_wrapped = any(said is not turn.output for said, turn in zip(replies, turns, strict=False))
    if not is_wrapped or not all(_is_plain(turn.output) for turn in recording.traces):
        yield replay
    if is_wrapped:
        yield _with_replies(
            replay, replies, [structs.replace(each, output=_said_in(each)) for each in recording.traces]
        )


def model_texts(turn: Turn) -> Iterator[str]:
    """From the last backwards. What a model says beside a call may never have reached the user."""
    replies = (each.output for each in reversed(turn.generations) if not calls_in(each.output))
    return filter(str.strip, map(reply_text, replies))


def _is_plain(reply: Any) -> bool:
    return reply is None or type(reply) is str


def _said_in(turn: Turn) -> Any:
    """The model's last text if the reply wraps it, or else the reply."""
    if _is_plain(turn.output):
        return turn.output
    texts, pieces = set(), defaultdict(list)
    for path, leaf in leaves(freeze(turn.output)):
        if isinstance(leaf, str):
            texts.add(leaf.strip())
            pieces[field_of(path)].append(leaf)
    texts.update("".join(each).strip() for each in pieces.values())
    return next((text for text in map(str.strip, model_texts(turn)) if text in texts), turn.output)


def _with_replies(replay: Replay, replies: list[Any], recorded: list[Turn]) -> Replay:
    outcome, recording = replay.outcome, replay.evidence.recording
    assert recording is not None
    said = iter(replies)
    exchanges = outcome.exchanges and [
        structs.replace(each, reply=next(said, each.reply)) for each in outcome.exchanges
    ]
    copy = structs.replace(
        replay,
        outcome=structs.replace(outcome, replies=replies, exchanges=exchanges),
        evidence=structs.replace(replay.evidence, recording=structs.replace(recording, traces=recorded)),
    )
    # A secret must keep its placeholder throughout a result.
    vars(copy)["wording"] = replay.wording
    return copy
