"""The rule itself: which replies are compared, and the findings."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Self

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.data.text import user_text
from relive.rules.replay import Replay
from relive.rules.reply_facts.answers import Answers, is_line, rows_around
from relive.rules.reply_facts.contradictions import Contradictions
from relive.rules.reply_facts.flags import contradicted, flags_in
from relive.rules.reply_facts.mentions import Mention, Mentions, text_of_reply
from relive.rules.reply_facts.swaps import Conversation, ReplyComparison, Swap
from relive.rules.reply_facts.worked_out import other_results
from relive.rules.rule import Rule
from relive.rules.sources import facts_given
from relive.values.decoding import answer_data
from relive.values.display import as_text
from relive.values.failures import error_fields, looks_failed
from relive.values.paths import Path
from relive.values.plain import freeze
from relive.values.text.facts import texts_in
from relive.values.text.negations import has_negation, without_negations
from relive.values.text.questions import yes_or_no
from relive.values.text.rewording.negated_clauses import negated_clauses
from relive.values.text.tokens import stems_in
from relive.verdict.fixes import ACCEPT, MEND

_MOST_NAMED = 5
LEAST_WORDS_TAKEN = 3


class ReplyFacts(Rule):
    """The replies replace no fact that the recorded ones took from a tool, and give at least one."""

    relaxable = ("changed_fact", "missing_facts")
    reads_words = True

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls()] if keys.reply_facts else []

    def check(self, replay: Replay) -> list[Finding]:
        outcome = replay.outcome
        recorded = [turn.output for turn in replay.recorded_turns[outcome.first_turn :]]
        then, now = ([*filter(None, map(as_text, map(freeze, each)))] for each in (recorded, outcome.replies))
        if outcome.crash or not then or (then == now and not any(map(_is_fresh, replay.evidence.log))):
            return []
        if outcome.exchanges is None and not "".join(now).strip():
            return [_unclear("reply_facts was not judged, because check() got no reply", "pass it the reply")]
        return [*islice(_Replies(replay).findings(), _MOST_NAMED)]


class _Replies:
    def __init__(self, replay: Replay) -> None:
        self._replay, self._answers = replay, Answers()
        evidence = replay.evidence
        self._recorded = [each for each in evidence.whole_recording if not each.fetched and not each.failed]
        self._numbers = {call: number for number, call in enumerate(self._recorded)}
        self._today: dict[int, Call] = {}
        """By the number that its answer has among all. A recorded answer keeps its own."""
        for number, then in enumerate(self._recorded):
            self._add(number, then, then.observation.output)
        for number, call in enumerate(evidence.log, len(self._recorded)):
            if not _is_fresh(call) and call.source in self._numbers:
                self._today[self._numbers[call.source]] = call
            elif not call.failed:
                self._today[number] = call
                self._add(number, call, call.answer)
        first = replay.outcome.first_turn
        turns = [(each.input, each.output) for each in replay.recorded_turns]
        today = [(each.prompt, each.reply) for each in replay.chat]
        if replay.outcome.exchanges is None:
            today += [(None, reply) for reply in replay.outcome.replies]
        self._answers.topics |= stems_in(text_of_reply(_words(message)) for message, _ in turns)
        self._old, self._new = (Conversation(_from(first, each), self._answers) for each in (turns, today))

    def findings(self) -> Iterator[Finding]:
        from_tools = (each for each in self._old.said.all if each.is_sure and self._calls_with(each))
        taken = Mentions(each for each in from_tools if not self._is_updated(each))
        comparison = ReplyComparison(self._old, self._new, taken, self._answers, facts_given(self._replay))
        swaps: dict[frozenset[str], Swap] = {}
        for swap in chain(comparison.swaps(self._pairs()), comparison.misquotes(self._passages())):
            swaps.setdefault(swap.old.keys, swap)
        yield from (self._changed(swap, comparison.has_source(swap.new)) for swap in swaps.values())
        if not swaps:
            others = [*self._negated(), *self._outdated(taken), *self._none_given(taken)]
            yield from others or islice(self._doubted(comparison), 1)

    def _doubted(self, comparison: ReplyComparison) -> Iterator[Finding]:
        contradictions = Contradictions(comparison)
        flags = flags_in(call.answer for call in self._today.values())
        # A new answer may have another total.
        replayed = (number for number in self._today if number < len(self._recorded))
        values = [each for number in replayed for each in self._answers.in_row((number,)) if each.field]
        for then, now in self._pairs():
            was_yes, is_yes = yes_or_no(self._old.texts[then]), yes_or_no(self._new.texts[now])
            if {was_yes, is_yes} == {True, False}:
                today, was = ("yes", "no") if is_yes else ("no", "yes")
                yield _unclear(f"a reply opens with {today}, and the recorded one with {was}", turn=now + 1)
            for fact, words in contradictions.between(then, now):
                said = f"a reply says {self._replay.wording.value(words)}"
                message = f"{said}, which may contradict what the recorded one said of {self._shown(fact)}"
                yield _unclear(message, turn=now + 1)
            for name, value in flags.items():
                if clause := contradicted(name, value, self._old.texts[then], self._new.texts[now]):
                    said, field, given = map(self._replay.wording.value, (clause, name, value))
                    yield _unclear(f"a reply says {said}, but a tool gave {field}: {given}", turn=now + 1)
            for swap in other_results(comparison, values, then, now):
                was, said = map(self._shown, swap)
                yield _unclear(f"a reply says {said}, where the recorded one worked out {was}", turn=now + 1)

    def _outdated(self, taken: Mentions) -> Iterator[Finding]:
        for fact in taken.distinct:
            if self._is_outdated(fact) and fact in self._new.said and fact not in self._new.told:
                yield _unclear(f"a reply says {self._shown(fact)}, as recorded, but today's answers do not")

    def _passages(self) -> Iterator[str]:
        texts = texts_in([call.observation.output for call in self._recorded])
        return (text for text in texts if text.count(" ") >= LEAST_WORDS_TAKEN)

    def _negated(self) -> Iterator[Finding]:
        """A clause that retold a passage, and is the same today but for a negation."""
        passages = stems_in(self._passages())
        for then, now in self._pairs() if passages else ():
            for old, new, is_sure in negated_clauses(self._old.texts[then], self._new.texts[now], ()):
                words = stems_in([without_negations(old)])
                if is_sure and len(words) > 1 and words <= passages and new not in self._old.texts[then]:
                    was, said = map(self._replay.wording.value, (old, new))
                    message = (
                        f"a reply says {said} in place of {was}, which the recorded reply took from a tool"
                    )
                    yield Finding("omission", "changed_fact", message, now + 1, fix=MEND)

    def _add(self, number: int, call: Call | RecordedCall, answer: Any) -> None:
        if not looks_failed(answer) or _tells_of_a_failure(answer):
            self._answers.add(number, call.name, call.fields, answer)

    def _calls_with(self, fact: Mention) -> list[RecordedCall]:
        numbers = sorted(row[0] for row in fact.rows)
        return [self._recorded[number] for number in numbers if number < len(self._recorded)]

    def _is_outdated(self, fact: Mention) -> bool:
        """Its tool has answered anew, no answer of today has it, and the data may have changed."""
        still_true = self._replay.evidence.still_true
        if any(call.observation is each for call in self._calls_with(fact) for each in still_true):
            return False
        tools = {call.name for call in self._calls_with(fact)}
        is_asked_anew = any(_is_fresh(call) and call.name in tools for call in self._today.values())
        return is_asked_anew and not any(each.row[0] in self._today for each in fact.values)

    def _is_updated(self, fact: Mention) -> bool:
        """The very same call has one other value in that field today, and the replies give it."""
        keys = {call.key for call in self._calls_with(fact)} if self._is_outdated(fact) else ()
        rows = (self._answers.in_row((number,)) for number, call in self._today.items() if call.key in keys)
        values = {each.key for row in rows for each in row if each.field in fact.fields}
        return len(values) == 1 and bool(self._new.said.with_key(values.pop()))

    def _pairs(self) -> list[tuple[int, int]]:
        """Replies to the same message, or that follow the same call."""
        outcome = self._replay.outcome
        if outcome.exchanges is None:
            return [(len(self._old.replies) - 1, len(self._new.replies) - 1)]
        first = outcome.first_turn
        sent = enumerate(outcome.exchanges, first)
        pairs = [(first + each.position, turn) for turn, each in sent if each.position is not None]
        for number, call in self._today.items():
            if number < len(self._recorded) and call.turn is not None:
                pairs.append((self._recorded[number].turn, call.turn))
        sizes = len(self._old.replies), len(self._new.replies)
        return [(then, now) for then, now in dict.fromkeys(pairs) if then < sizes[0] and now < sizes[1]]

    def _changed(self, swap: Swap, has_source: bool) -> Finding:
        tool = self._calls_with(swap.old)[0].name
        turn = next(turn for turn, reply in enumerate(self._new.replies, 1) if swap.new in reply.all)
        old, new = map(self._shown, swap)
        message = f"a reply says {new} in place of {old}, which the recorded reply took from {tool}"
        if has_source and self._is_outdated(swap.old):
            return _unclear(f"{message}; today's answers differ too", turn=turn)
        return Finding("omission", "changed_fact", message, turn, fix=MEND)

    def _none_given(self, taken: Mentions) -> Iterator[Finding]:
        # "Not found" has many wordings.
        news = Mentions(each for each in taken.all if each not in self._old.told and not each.is_denied)
        if not news.all:
            yield from self._no_word_given()
        elif not any(map(self._new.gives, news.distinct)):
            named = ", ".join(map(self._shown, news.distinct[:_MOST_NAMED]))
            message = f"no reply gives any fact that the recorded ones took from a tool: {named}"
            if all(map(self._is_outdated, news.distinct)):
                yield _unclear(f"{message}; today's answers lack them too")
            elif all(each.keys == {"0"} for each in news.all) and any(map(has_negation, self._new.texts)):
                yield _unclear(f"{message}; a negation may stand for 0")
            elif other := self._other_fact_of_the_record(news):
                yield _unclear(f"{message}; {self._shown(other)}, of the same record, may answer as well")
            elif any(each in news for reply in self._owed_replies() for each in reply.all):
                yield Finding("omission", "missing_facts", message, fix=MEND)
            elif self._replay.outcome.exchanges is None:
                yield _unclear(
                    f"{message}; check() may have got only the last reply", "pass it all the replies"
                )
            else:
                yield _unclear(f"{message}; this user may not have asked for them")

    def _other_fact_of_the_record(self, news: Mentions) -> Mention | None:
        """A refusal may cite an order's status in one run, and its date in the next."""
        rows = {row for each in news.all for row in _own_rows(each)}
        around = {outer for row in rows for outer in rows_around(row)}
        for each in self._new.said.distinct:
            if each.is_sure and each not in self._old.said and each not in self._new.told:
                own = _own_rows(each)
                if own & around or any(rows.intersection(rows_around(row)) for row in own):
                    return each
        return None

    def _owed_replies(self) -> list[Mentions]:
        """The recorded replies to a message that was sent again, and those that report on a call."""
        if self._replay.outcome.exchanges is None:
            return self._old.replies[-1:]
        turns = {then for then, _ in self._pairs()} | {call.turn for call in self._recorded}
        return [self._old.replies[turn] for turn in turns]

    def _no_word_given(self) -> Iterator[Finding]:
        """A passage may have no fact. Other words may say the same as it does, so this is never FAIL."""
        if self._replay.outcome.exchanges is None and len(self._old.replies) > 1:
            return
        asked = stems_in(text_of_reply(_words(turn.input)) for turn in self._replay.recorded_turns)
        answers = (
            [call.observation.output for call in self._recorded],
            [c.answer for c in self._today.values()],
        )
        then, now = (stems_in(texts_in(each, field_names=False)) - asked for each in answers)
        if len(then & self._old.stems) >= LEAST_WORDS_TAKEN and self._new.stems.isdisjoint(then | now):
            yield _unclear("the recorded replies retell a tool's answer, of which today's have no word")

    def _shown(self, mention: Mention) -> str:
        return self._replay.wording.value(mention.spelling)


def _own_rows(fact: Mention) -> set[Path]:
    """The records that a value belongs to. A line of a text is none, and nor are rows that share it."""
    rows = {row for row in fact.rows if not is_line(row)}
    return rows if len(rows) == len({row[0] for row in rows}) else set()


def _tells_of_a_failure(answer: Any) -> bool:
    """A payment or a job may have the status "failed", and the look-up has then worked."""
    record = answer_data(answer)
    return (
        isinstance(record, dict)
        and [*error_fields(record)] == ["status"]
        and record["status"].lower() == "failed"
    )


def _is_fresh(call: Call) -> bool:
    """Its answer is not a recorded one, so it may tell of other data."""
    is_scratch_pad = call.served == "fixed" and call.answer == ""
    return call.served != "recording" and call.answer is not None and not is_scratch_pad


def _from(first: int, turns: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """What the agent said before the case's start is known to the user, and no reply to judge."""
    return [
        ([_words(message), reply], None) if number < first else (_words(message), freeze(reply))
        for number, (message, reply) in enumerate(turns)
    ]


def _words(message: Any) -> Any:
    return user_text(message := freeze(message)) or message


def _unclear(message: str, fix: str = f"read both replies; {ACCEPT}", turn: int | None = None) -> Finding:
    return Finding("drift", "reply_unclear", message, turn, fix=fix)
