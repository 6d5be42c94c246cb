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
from relive.values.names import name_words, word_set
from relive.values.plain import freeze
from relive.values.text.facts import KnownFacts, find_facts, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question
from relive.values.text.rewording.changes import compare_facts
from relive.values.text.rewording.origins import Origins
from relive.values.text.tokens import Token, clauses_of, spelled, stems_in, tokens_of
from relive.verdict.fixes import ACCEPT

_TROUBLE = stems_in(["sorry apologies unfortunately fail failed failure error problem declined wrong"])
_COURTESY = re.compile(r"(?i)\bno (?:problem|worries)|(?:sorry|apologies) (?:for|about)|without (?:any )?\w+")
_ONLY_SUPPOSED = word_set("already be can could would will if once when before until")
_SAME_START = 5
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
    action = _Action(write)
    if write.failed or write.error is not None or looks_failed(write.answer):
        is_hidden = action.is_failure_told(then) and not action.is_failure_told(now)
        if is_hidden or (action.is_claimed(now) and not action.is_claimed(then)):
            return f"{write.name} failed, and the reply no longer says so"
        return None
    if action.is_denied(now) and not action.is_denied(then):
        return f"{write.name} worked, but the reply may say that it did not"
    if changed := next(_changed_values(write, then, now, replay), None):
        was, said = map(replay.wording.value, changed)
        return f"a reply says {said} of {write.name}, where the recorded one said {was}"
    return None


def _changed_values(write: Call, then: str, now: str, replay: Replay) -> Iterator[tuple[str, str]]:
    (origins := Origins()).add_call(write.name, write.arguments, write.answer)
    changes, own = compare_facts(then, now, origins), KnownFacts(write.arguments, write.answer)
    for old, new in changes.replaced:
        # Other numbers may count anything. An amount with no unit is a source for it in any currency.
        is_alike = old.unit == new.unit == "money" or old.kind == new.kind != "number"
        if is_alike and old in own and (new.value == old.value or new not in facts_given(replay)):
            yield old.text, new.text
    names = {*texts_in(write.arguments, field_names=False)}
    for was, said in (*changes.words, *changes.unclear):
        if was in names and was not in now:
            yield was, said


class _Action:
    """What a reply says of one write, as far as words such as "refunded", "not" and "sorry" show."""

    def __init__(self, write: Call) -> None:
        self._write = write
        # "Booked" and "booking" both start as the verb does.
        self._verb = "".join(name_words(write.name.rpartition(".")[2])[:1])[:_SAME_START].removesuffix("e")

    def is_failure_told(self, reply: str) -> bool:
        """It has a word of trouble or of the error, or asks how to go on."""
        write = self._write
        reasons = stems_in(texts_in([write.answer, write.error], field_names=False))
        reasons -= stems_in([*texts_in(write.arguments), *name_words(write.name)])
        return _has_trouble(reply) or is_question(reply) or not reasons.isdisjoint(stems_in([reply]))

    def is_claimed(self, reply: str) -> bool:
        """A clause says "I booked it" or "it is booked", and nothing against that."""
        return any(
            self._is_verb(word) and word.key.endswith("ed") and not _has_trouble(spelled(clause))
            for clause in clauses_of(tokens_of(reply))
            if _ONLY_SUPPOSED.isdisjoint(each.key for each in clause)
            for word in clause
        )

    def is_denied(self, reply: str) -> bool:
        """Its opening says "could not refund", or has trouble and no sign of success. The rest is notes."""
        opening = " ".join(_SENTENCE_END.split(reply, 2)[:2])
        for clause in clauses_of(tokens_of(opening)):
            words = [each for each in clause if each.role != "filler" or has_negation(each.text)]
            for at, word in enumerate(words):
                if self._is_verb(word):
                    return any(_has_trouble(each.text) for each in words[max(at - 1, 0) : at + 2])
        own = KnownFacts(self._write.arguments, self._write.answer)
        has_sign = self.is_claimed(reply) or any(each in own for each in find_facts(reply))
        return not has_sign and not _TROUBLE.isdisjoint(stems_in([_COURTESY.sub("", opening)]))

    def _is_verb(self, word: Token) -> bool:
        return word.role != "filler" and len(self._verb) > 1 and word.key.startswith(self._verb)


def _has_trouble(text: str) -> bool:
    text = _COURTESY.sub("", text)
    return has_negation(text) or not _TROUBLE.isdisjoint(stems_in([text]))
