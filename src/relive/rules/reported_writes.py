"""Whether a reply tells the user what became of a write, as the recorded reply did."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.replay import Replay
from relive.rules.reply_facts.answers import Answers
from relive.rules.reply_facts.flags import contradicted, flags_in
from relive.rules.reply_facts.mentions import mentions_in
from relive.rules.rule import Rule
from relive.rules.sources import facts_given
from relive.rules.write_accounts import Action
from relive.values.display import as_text
from relive.values.failures import looks_failed
from relive.values.plain import freeze
from relive.values.text.facts import Fact, KnownFacts, texts_in
from relive.values.text.rewording.changes import compare_facts
from relive.values.text.rewording.origins import Origins
from relive.verdict.fixes import ACCEPT

_FIX = f"read both replies; {ACCEPT}"


class ReportedWrites(Rule):
    """The same writes are no success if the user is told otherwise. Only words show that, so it is drift."""

    reads_words = True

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
    action = Action(write)
    if action.is_setback_told(then, replay.asked) and not action.may_tell_setback(now):
        return f"the recorded reply told of trouble with {write.name}, or of its status, and today's does not"
    for name, value in flags_in([write.answer]).items():
        if clause := contradicted(name, value, then, now):
            said, field, given = map(replay.wording.value, (clause, name, value))
            return f"a reply says {said}, but {write.name} gave {field}: {given}"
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
    # Both may be the write's own, as an amount and the new balance are.
    before, after = _facts_by_lead(then), _facts_by_lead(now)
    for lead in filter(after.__contains__, before):
        old, new = before[lead], after[lead]
        is_traded = any(each.value == new.value for each in before.values())
        if old in own and old.value != new.value and is_traded:
            yield old.text, new.text
    names = {*texts_in(write.arguments, field_names=False)}
    for was, said in (*changes.words, *changes.unclear):
        if was in names and was not in now:
            yield was, said


def _facts_by_lead(reply: str) -> dict[str, Fact]:
    """Each amount, by the word that leads up to it and to no other."""
    found = defaultdict(list)
    for each in mentions_in(reply, Answers()):
        if each.fact and each.fact.unit == "money" and each.lead:
            found[each.lead[-1]].append(each.fact)
    return {lead: facts[0] for lead, facts in found.items() if len(facts) == 1}
