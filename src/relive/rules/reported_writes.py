"""Whether a reply tells the user what became of a write, as the recorded reply did."""

import re
from collections.abc import Iterator
from typing import Any, Self

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.replay import Replay
from relive.rules.rule import Rule
from relive.rules.sources import facts_given
from relive.values.display import as_text
from relive.values.failures import looks_failed
from relive.values.names import name_words
from relive.values.plain import freeze
from relive.values.text.facts import KnownFacts, find_facts, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question
from relive.values.text.rewording.changes import compare_facts
from relive.values.text.tokens import clauses_of, stems_in, tokens_of
from relive.verdict.fixes import ACCEPT

_TROUBLE = stems_in(["sorry apologies unfortunately fail failed failure error problem declined rejected"])
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
_FIX = f"read both replies; {ACCEPT}"


class ReportedWrites(Rule):
    """The same writes are no success if the user is told otherwise. Only words show that, so it is drift."""

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [] if keys.effects == "any" else [cls()]

    def check(self, replay: Replay) -> Iterator[Finding]:
        # Of a turn's writes the last one counts, since an agent may try again after an error.
        for turn, write in {call.turn: call for call in replay.evidence.log if call.writes}.items():
            if write.served != "recording" or write.borrowed_from or write.source is None:
                continue
            then, now = _text(replay.recorded_turns[write.source.turn].output), _reply_in(replay, turn)
            if then and now and then != now and (problem := _misreport(write, then, now, replay)):
                number = None if turn is None else turn + 1
                yield Finding("drift", "misreported_write", problem, number, tool=write.name, fix=_FIX)


def _reply_in(replay: Replay, turn: int | None) -> str:
    """A test that calls the agent itself gives one reply, which may be that of a later turn."""
    if turn is None or replay.outcome.exchanges is None:
        return "".join(map(_text, replay.outcome.replies)) if len(replay.recorded_turns) == 1 else ""
    return _text(replay.chat[turn].reply) if turn < len(replay.chat) else ""


def _text(reply: Any) -> str:
    return "" if reply is None else as_text(freeze(reply))


def _misreport(write: Call, then: str, now: str, replay: Replay) -> str | None:
    action = stems_in(name_words(write.name))
    if write.failed or write.error is not None or looks_failed(write.answer):
        is_hidden = _hides_failure(write, action, then, now)
        return f"{write.name} failed, and the reply no longer says so" if is_hidden else None
    if _denies(now, action) and not _denies(then, action):
        return f"{write.name} worked, but the reply may say that it did not"
    own = KnownFacts(write.arguments, write.answer)
    for old, new in compare_facts(then, now).replaced:
        # Other numbers may count anything. An amount with no unit is a source for it in any currency.
        is_alike = old.unit == new.unit == "money" or old.kind == new.kind != "number"
        if is_alike and old in own and (new.value == old.value or new not in facts_given(replay)):
            was, said = map(replay.wording.value, (old.text, new.text))
            return f"a reply says {said} of {write.name}, where the recorded one said {was}"
    return None


def _hides_failure(write: Call, action: set[str], then: str, now: str) -> bool:
    """The reply speaks of the write, but has no word of trouble or of its error, and asks nothing."""
    said = KnownFacts(now)
    if action.isdisjoint(stems_in([now])) and not any(each in said for each in find_facts(write.arguments)):
        return False
    reasons = stems_in(texts_in([write.answer, write.error], field_names=False))
    signs = _TROUBLE | reasons - action - stems_in(texts_in(write.arguments))
    was_told, is_told = (has_negation(each) or signs & stems_in([each]) for each in (then, now))
    return bool(was_told) and not (is_told or is_question(now))


def _denies(reply: str, action: set[str]) -> bool:
    """Its first words on the action say "could not refund" or "the refund failed". Later ones are notes."""
    opening = " ".join(_SENTENCE_END.split(reply, 2)[:2])
    for clause in clauses_of(tokens_of(opening)):
        words = [each for each in clause if each.role != "filler" or has_negation(each.text)]
        for at, word in enumerate(words):
            if word.stem in action:
                before, after = words[at - 1 : at], words[at + 1 : at + 2]
                return any(has_negation(each.text) or each.stem in _TROUBLE for each in (*before, *after))
    return False
