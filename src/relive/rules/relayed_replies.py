"""Under the recorded model the model's words are the recorded ones, so only code can change a reply."""

import re
from collections.abc import Iterator
from typing import Any

from relive.data.findings import Finding
from relive.data.recording import Turn, is_imported
from relive.data.text import text_of
from relive.redaction.placeholders import PLACEHOLDER
from relive.rules.replay import Replay
from relive.rules.wrapped_replies import model_texts
from relive.values.decoding import opened
from relive.values.diff import differences
from relive.values.display import as_text, is_silence
from relive.values.plain import freeze
from relive.verdict.fixes import MEND

# As `str` prints a table, a list or an object.
_PRINTED_DATA = re.compile(r"""(?s)\s*(?:(?:\w+\(|\{|\[\s*(?:["'{(]|\w+\()).*[]})]\s*\Z|\w+=["'[{])""")
_WORD = re.compile(r"[^\W_]+")


def changed_replies(replay: Replay) -> Iterator[Finding]:
    """A reply that held the model's text still does, and text stays text. What code adds to it is free."""
    if not replay.evidence.recorded_model or _has_strayed(replay):
        return
    for number, turn, reply in _replies(replay):
        # Silence has a finding of its own.
        if not is_silence(reply := freeze(reply)) and (problem := _problem(turn, reply)):
            shown = differences({"reply": as_text(turn.output)}, {"reply": as_text(reply)})
            changes = replay.wording.changes(shown)
            yield Finding("drift", "changed_reply", problem, number + 1, changes=changes, fix=MEND)
            return


def _has_strayed(replay: Replay) -> bool:
    """The model may then have given another reply, and the case already says why."""
    evidence = replay.evidence
    return any(each.status for each in evidence.notes) or any(call.served == "miss" for call in evidence.log)


def _replies(replay: Replay) -> Iterator[tuple[int, Turn, Any]]:
    """Each reply to a recorded message, with the number of its turn and the recorded one."""
    outcome, first = replay.outcome, replay.outcome.first_turn
    recorded = replay.recorded_turns[first:]
    if outcome.exchanges is None and len(outcome.replies) == len(recorded):
        yield from ((first + at, recorded[at], reply) for at, reply in enumerate(outcome.replies))
    for number, each in enumerate(outcome.exchanges or (), first):
        if each.position is not None:
            yield number, recorded[each.position], each.reply


def _problem(turn: Turn, reply: Any) -> str | None:
    said = next((text for text in model_texts(turn) if _holds(turn.output, text)), None)
    if said is None:
        return None
    if opened(said) is not said:
        # Its fields are for `decisions` to compare, since a parser may spell them anew.
        is_kept = _is_data(reply) or _holds(reply, said)
        return None if is_kept else "the reply no longer holds the model's structured output"
    if is_imported(turn):
        # It does not show how the code marks the text up, or what it wraps the text in.
        words = {*_WORD.findall(" ".join(_between_placeholders(said)).casefold())}
        kept = words.intersection(_WORD.findall(f"{text_of(reply) or ''} {as_text(reply)}".casefold()))
        is_kept = 2 * len(kept) > len(words) or _holds(reply, said)
        return None if is_kept else "the reply has lost most of the model's text"
    if not _holds(reply, said):
        return "the reply no longer holds the model's text"
    if _is_data(reply) and not _is_data(turn.output):
        return "the reply is data, where the recorded one was text"
    return None


def _holds(reply: Any, said: str) -> bool:
    """Spacing does not count, and a placeholder stands for any text."""
    parts = ["".join(part.split()) for part in _between_placeholders(said)]
    forms = (as_text(reply), as_text(opened(reply)))
    return any(_has_in_order("".join(form.split()), parts) for form in forms) or (
        not isinstance(reply, str) and _holds(text_of(reply) or "", said)
    )


def _between_placeholders(text: str) -> list[str]:
    return PLACEHOLDER.split(text)[:: PLACEHOLDER.groups + 1]


def _has_in_order(text: str, parts: list[str]) -> bool:
    at = 0
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return True


def _is_data(reply: Any) -> bool:
    """One chat message is text, and so are the pieces of one. A whole conversation is not."""
    if isinstance(reply, list):
        return any(_is_data(each) or _is_users(each) for each in reply)
    text = text_of(reply)
    return isinstance(reply, dict | tuple) if text is None else bool(_PRINTED_DATA.match(text))


def _is_users(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role", message.get("type")) in ("user", "human")
