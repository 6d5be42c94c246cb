"""Whether the agent asked about a write, and whether the user agreed.

The word lists here are conditions on top of "a question, and no refusal". An answer or a question that
neither they nor the recording know leaves a doubt, so a missing word costs a DRIFT and never gives a PASS.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.recording import Turn
from relive.values.decoding import opened
from relive.values.display import as_text
from relive.values.names import name_words
from relive.values.paths import walk
from relive.values.plain import freeze
from relive.values.text.facts import Fact, KnownFacts, find_facts, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question, is_refusal, is_yes
from relive.values.text.tokens import tokens_of

_REQUEST = re.compile(
    r"(?i)\bplease (?:confirm|reply)\b|\b(?:reply|answer|say)\W+(?:with\W+)?yes\b|\(y(?:es)?/no?\)"
    r"|\blet me know\b.{0,30}\b(?:proceed|go ahead)|\bbitte bestätig"
)
# "Go ahead and ..." may lead up to any other deed.
_TO_PROCEED = re.compile(
    r"(?i)\b(?:go ahead|proce[ed]\w*+|continu\w++|fortfahren|yes)\b(?! (?:and|to) (?!conf))"
)
# These may as well be about a phone number.
_FOR_CONSENT = re.compile(
    r"(?i)\b(?:confirm|bestätig|ok(?:ay)?\b|sure\b|correct\b|agree)\w*|works? for you|go ahead|proceed"
    r"|einverstanden|d.accord|よろしい|确认"
)
_OFFER = re.compile(r"(?i)^(?:shall|should|may) I\b|(?:like|want) me to|\b(?:soll|darf) ich")
_WISH = re.compile(r"(?i)\byou(?:.d)? (?:like|want)\b")
_TURNED_DOWN = re.compile(r"(?i)\b(?:instead of|rather than)\b[^.?]*")
_OPEN_QUESTION = re.compile(r"(?i)\b(?:wh(?:y|at|ich|o|en|ere)|how|else)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f\n])")
_SHORTEST_NAME = 4
# "Deal?" and "Va bene?" have no room for a subject of their own.
_LONGEST_TAG = 15

Write = Call | RecordedCall


class Doubt(NamedTuple):
    reason: str
    is_certain: bool
    """There plainly was no go-ahead, as opposed to one that Relive cannot make out."""


class _GoAheads(Struct, dict=True):
    """How a recording's user was asked about one tool's writes. Each part is worked out once."""

    replies: set[str]
    answers: set[str]
    earlier_messages: set[str]
    """What the user said before they were first asked."""

    @cached_property
    def questions(self) -> set[str]:
        return {question for reply in self.replies for question in _questions(reply)}

    @cached_property
    def topics_of_questions(self) -> set[frozenset[str]]:
        return {frozenset(topics) for topics in map(topics_in, self.questions) if topics}

    @cached_property
    def topics(self) -> set[str]:
        return {topic for reply in self.replies for topic in topics_in(reply)}

    @cached_property
    def facts(self) -> KnownFacts:
        return KnownFacts(*self.replies)

    @cached_property
    def units(self) -> dict[str, str]:
        return {fact.value: fact.unit for fact in find_facts(sorted(self.replies)) if fact.unit}


class Chat:
    """A conversation's messages and replies by turn, with what the tools answered in it."""

    def __init__(
        self,
        turns: Sequence[tuple[Any, Any]],
        answers: list[Any],
        recorded: "Chat | None" = None,
        calls: Sequence[RecordedCall] = (),
    ) -> None:
        self._turns = turns
        self._answers = answers
        self._recorded = recorded or self
        self._calls = calls
        self._go_aheads: dict[str, _GoAheads] = {}
        self._told, self._turns_told = KnownFacts(), 0

    @classmethod
    def of_recording(cls, turns: Sequence[Turn], calls: Sequence[RecordedCall]) -> "Chat":
        answers = [call.observation.output for call in calls]
        return cls([(turn.input, turn.output) for turn in turns], answers, calls=calls)

    def doubt_about(self, write: Write, turn: int) -> Doubt | None:
        """Why the message of this turn may be no go-ahead for the write."""
        if not turn or not (reply := self.reply(turn - 1)):
            return Doubt("the agent had not yet replied", True)
        answer, then = self.message(turn), self._recorded.go_aheads(write.name)
        if is_refusal(answer):
            return Doubt("the user said no", True)
        agrees = is_yes(answer) or answer in then.answers
        if not agrees and answer in then.earlier_messages:
            return Doubt("the user had only answered an earlier question of the recording", True)
        replies = [reply, *self._earlier_question(turn)] if agrees else [reply]
        if not any(self.names(write, each) for each in replies):
            # "Sure, my ZIP is 12345" answers a request for the ZIP.
            is_certain = not agrees or bool(find_facts(answer))
            return Doubt("the reply before the user's latest message does not name it", is_certain)
        if not self._asks(write, turn, replies):
            is_certain = not agrees and all(map(_OPEN_QUESTION.search, _questions(reply)))
            return Doubt("the reply before the user's latest message does not ask about it", is_certain)
        if _misquotes(write, replies, then) or _misquotes(write, _questions(reply), then):
            return Doubt("the agent asked about other values than it wrote", False)
        return None if agrees else Doubt("the user's answer is no plain yes, nor the recorded one", False)

    def asks_about(self, write: Write, turn: int) -> bool:
        """Whether the reply before this turn names the write, and asks about it."""
        reply = self.reply(turn - 1)
        return self.names(write, reply) and self._asks(write, turn, [reply])

    def go_aheads(self, tool: str) -> "_GoAheads":
        """Of a recording: how the user was asked about this tool's writes."""
        if tool not in self._go_aheads:
            turns = [call.turn for call in self._calls if call.name == tool and self.was_asked_for(call)]
            self._go_aheads[tool] = _GoAheads(
                {self.reply(turn - 1) for turn in turns},
                {self.message(turn) for turn in turns},
                {self.message(turn) for turn in range(min(turns, default=0))},
            )
        return self._go_aheads[tool]

    def was_asked_for(self, write: RecordedCall) -> bool:
        """The agent had named the write, and the user's latest message was an answer and no new request."""
        if not write.turn or is_refusal(answer := self.message(write.turn)):
            return False
        reply = self.reply(write.turn - 1)
        # A yes in any language is one word.
        if is_yes(answer) or (len(answer) <= _LONGEST_TAG and " " not in answer and not find_facts(answer)):
            replies = [reply, *self._earlier_question(write.turn)]
            return any(self.names(write, each) for each in replies) and bool(
                _facts(write) or _questions(reply)
            )
        said, named = KnownFacts(answer), KnownFacts(reply)
        is_answer = all(fact in named for fact in _facts(write) if fact in said)
        return is_answer and bool(_questions(reply)) and self.names(write, reply)

    def names(self, write: Write, text: str) -> bool:
        """By one of its values, or by what a tool said of its record. One with no values needs no naming."""
        return self._has_value(write, text) or not _facts(write)

    def message(self, turn: int) -> str:
        return _text(self._turns[turn][0])

    def reply(self, turn: int) -> str:
        return _text(self._turns[turn][1])

    def _earlier_question(self, turn: int) -> list[str]:
        """ "Are you sure?" is about the question before it, unless the user changed the subject."""
        if turn < 2 or not _questions(self.reply(turn - 1)):
            return []
        reply, answer = self.reply(turn - 2), self.message(turn - 1)
        goes_on = is_yes(answer) or (
            _questions(reply) and not is_question(answer) and not has_negation(answer)
        )
        return [reply] if goes_on else []

    def _asks(self, write: Write, turn: int, replies: list[str]) -> bool:
        """A question is about the write if it names the deed, or asks to go ahead with nothing else."""
        reply, then = _TURNED_DOWN.sub("", replies[0]), self._recorded.go_aheads(write.name)
        if replies[0] in then.replies:
            return True
        for question in _questions(reply):
            if question in then.questions or _TO_PROCEED.search(question):
                return True
            if any(map(topics_in(question).issuperset, then.topics_of_questions)):
                return True
            if not _OPEN_QUESTION.search(question) and self._is_about(write, turn, question, reply):
                return True
            if len(question) <= _LONGEST_TAG and any(
                self._asks(write, turn - 1, [each]) for each in replies[1:]
            ):
                return True
        return False

    def _is_about(self, write: Write, turn: int, question: str, reply: str) -> bool:
        """For a question in new words. One such word may be a synonym; two bring a subject of their own."""
        topics, deed = topics_in(question), _deed(write)
        known = self._recorded.go_aheads(write.name).topics
        new_words = len(topics - deed - known - topics_in(reply.replace(question, "")))
        is_offer = bool(_OFFER.search(question) or _REQUEST.search(question))
        has_deed, has_value = bool(topics & deed), self._has_new_value(write, turn, question)
        if (has_deed and (has_value or is_offer)) or ((has_deed or has_value) and new_words <= 1):
            return True
        if not new_words and (is_offer or _FOR_CONSENT.search(question)):
            return True
        is_brief = len(question) <= _LONGEST_TAG or (is_offer and new_words <= 1)
        return is_brief and bool(topics_in(reply) & deed or self._has_new_value(write, turn, reply))

    def _has_new_value(self, write: Write, turn: int, text: str) -> bool:
        """One that the agent worked out, where the user's own id would fit any question."""
        self._told.add([self.message(at) for at in range(self._turns_told, turn)])
        said, self._turns_told = KnownFacts(text), max(turn, self._turns_told)
        return any(fact in said and fact not in self._told for fact in _facts(write))

    def _has_value(self, write: Write, text: str) -> bool:
        said = KnownFacts(text)
        if any(fact in said for fact in _facts(write)):
            return True
        given = {*texts_in([*(write.arguments or {}).values()])}
        if any(len(name) >= _SHORTEST_NAME and not name.islower() and name in text for name in given):
            return True
        records = [record for value in given if find_facts(value) for record in self._records.get(value, ())]
        known = KnownFacts(*records)
        return any(fact in known for fact in find_facts(text) if fact.unit != "count")

    @cached_property
    def _records(self) -> dict[str, list[list[Any]]]:
        """By each of its values: every table and row of the answers, less the tables and rows inside it."""
        found = defaultdict(list)
        for answer in self._answers:
            for _, holder in walk([answer], opening=True):
                if isinstance(holder, dict | list | tuple):
                    record = _own_fields(holder)
                    for value in {*texts_in(record)}:
                        found[value].append(record)
        return found


def _misquotes(write: Write, replies: list[str], then: _GoAheads) -> bool:
    """The recorded question stated an amount of the write, and this one states only another."""
    said = KnownFacts(replies)
    unsaid = (fact.value for fact in _facts(write) if fact.kind == "number" and fact not in said)
    units = {then.units.get(value) for value in unsaid}
    return any(fact.unit in units and fact not in then.facts for fact in find_facts(replies))


def _own_fields(holder: Any) -> Any:
    if isinstance(holder, dict):
        return {name: each for name, each in holder.items() if not isinstance(each, dict | list | tuple)}
    return [each for each in holder if not isinstance(each, dict | list | tuple) and each is opened(each)]


def _text(value: Any) -> str:
    return as_text(freeze(value)).strip()


def _facts(write: Write) -> list[Fact]:
    return find_facts([*(write.arguments or {}).values()])


def _questions(reply: str) -> list[str]:
    sentences: Iterable[str] = map(str.strip, _SENTENCE_END.split(reply))
    return [each for each in sentences if is_question(each) or _REQUEST.search(each)]


def _deed(write: Write) -> set[str]:
    """What a tool's name says that it does: `cancel_order(order_id)` cancels."""
    words = name_words(write.name)
    subjects = {word for name in write.arguments or () for word in name_words(name)} - {*words[:1]}
    return {stem for word in words if word not in subjects for stem in topics_in(word)}


def topics_in(text: str) -> set[str]:
    """The words that say what a text is about. Four letters let "swap" meet "swapping"."""
    tokens = tokens_of(_WISH.sub("", _OFFER.sub("", _FOR_CONSENT.sub("", text))))
    return {token.key[:4] for token in tokens if token.role in ("word", "name")}
