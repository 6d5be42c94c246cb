"""What a reply says became of one write."""

import re

from relive.data.calls import Call
from relive.rules.reply_facts.mentions import text_of_reply
from relive.values.decoding import answer_data, from_payload
from relive.values.names import name_words, word_set
from relive.values.paths import leaves
from relive.values.text.facts import KnownFacts, find_facts, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question
from relive.values.text.tokens import Token, clauses_of, spelled, stems_in, tokens_of

_FAILURE = stems_in(["fail failed failure error problem declined rejected refused wrong"])
_TROUBLE = _FAILURE | stems_in(["sorry apologies unfortunately"])
_STATUS_FIELDS = word_set("status state result outcome")
_REASON_FIELDS = _STATUS_FIELDS | word_set("reason message error code detail details cause")
# These say only that the write was made, which a reply may put in any words. Every other status is news.
_PLAIN_SUCCESS = word_set(
    "ok success successful successfully succeeded done complete completed confirmed processed "
    "created updated saved sent submitted active"
)
# "No fee is due" and "if there is a problem" are notes on a write, and not its outcome.
_NOTE = re.compile(r"(?i)^(?:should|no|nothing|you)\b|\bif\b")
_COURTESY = re.compile(r"(?i)\bno (?:problem|worries)|(?:sorry|apologies) (?:for|about)|without (?:any )?\w+")
_ONLY_SUPPOSED = word_set("already be can could would will if once when before until")
_SAME_START = 5
_ENDING = re.compile(r"(?<=\w{3})(?:e[ds]?|ing|s)\Z")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")


class Action:
    """What a reply says of one write, as far as words such as "refunded", "not" and "sorry" show."""

    def __init__(self, write: Call) -> None:
        self._write = write
        # "Booked" and "booking" both start as the verb does.
        self._verb = "".join(name_words(write.name.rpartition(".")[2])[:1])[:_SAME_START].removesuffix("e")
        self._statuses, self._reasons = _outcome_words(write)

    def is_setback_told(self, reply: str, asked: set[str]) -> bool:
        """It passes on the answer's status, or tells of trouble. The user's own trouble is in `asked`."""
        first = _SENTENCE_END.split(text_of_reply(reply), 1)[0]
        # After "It is done.", a status is a detail that another wording may leave out.
        is_done = self.is_claimed(first) or _says_success(first)
        if _words_in(first if is_done else reply) & self._statuses:
            return True
        # It may quote an argument, such as the reason "no longer needed".
        for text in filter(has_negation, texts_in(self._write.arguments, field_names=False)):
            reply = reply.replace(text, "") if " " in text else reply
        clauses = _opening_clauses(reply)
        if not clauses or self.is_claimed(reply):
            return False
        return (
            has_negation(clauses[0])
            or not (_FAILURE - asked).isdisjoint(stems_in(clauses))
            or (bool(_words_in(reply) & self._reasons) and any(map(_has_trouble, clauses)))
        )

    def may_tell_setback(self, reply: str) -> bool:
        """A question counts only at the start, since "Anything else?" may end any reply."""
        return (
            bool(_roots(_words_in(reply)) & _roots(self._statuses | self._reasons))
            or any(map(_has_trouble, _opening_clauses(reply)))
            or is_question(_SENTENCE_END.split(reply, 1)[0])
        )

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
        opening = _COURTESY.sub("", " ".join(_SENTENCE_END.split(reply, 2)[:2]))
        for clause in clauses_of(tokens_of(opening)):
            words = [each for each in clause if each.role != "filler" or has_negation(each.text)]
            for at, word in enumerate(words):
                if self._is_verb(word):
                    return any(_has_trouble(each.text) for each in words[max(at - 1, 0) : at + 2])
        own = KnownFacts(self._write.arguments, self._write.answer)
        has_sign = self.is_claimed(reply) or any(each in own for each in find_facts(reply))
        return not has_sign and not _TROUBLE.isdisjoint(stems_in([opening]))

    def _is_verb(self, word: Token) -> bool:
        return word.role != "filler" and len(self._verb) > 1 and word.key.startswith(self._verb)


def _outcome_words(write: Call) -> tuple[set[str], set[str]]:
    """Those of the answer's status, and those of its reason."""
    # The status "cancelled" of `cancel_order` is its plain success.
    asked_for = (each for each in name_words(write.name) if not each.endswith("ed"))
    own, given = stems_in([*texts_in(write.arguments), *asked_for]), KnownFacts(write.arguments)
    statuses: set[str] = set()
    reasons: set[str] = set()
    for path, value in leaves([answer_data(from_payload(write.answer)), write.error]):
        if not isinstance(value, str) or any(type(step) is int for step in path[1:]):
            continue
        predicates = _predicates(value)
        words = {each.key for each in predicates if each.stem not in own} - _PLAIN_SUCCESS
        if _says_success(value) and predicates and predicates[-1].key in _PLAIN_SUCCESS:
            continue
        # A bare text is a status, unless it is a receipt, with an id or an amount of its own.
        is_bare = len(path) == 1 and all(each in given for each in find_facts(value))
        name = name_words(str(path[-1]))[-1:]
        # A `state` further in is mostly that of an address.
        names = _STATUS_FIELDS if len(path) == 2 else {"status"}
        if is_bare or not names.isdisjoint(name):
            statuses |= words
        if len(path) == 1 or not _REASON_FIELDS.isdisjoint(name):
            reasons |= words
    return statuses, reasons


def _predicates(text: str) -> list[Token]:
    """Of "card_declined" the last word tells the outcome, and of "pending approval" both do."""
    return [
        word
        for clause in clauses_of(tokens_of(text.replace("_", " ").lower()))
        for word in clause
        if word.role == "word" and (word is clause[-1] or word.key.endswith(("ed", "ing")))
    ]


def _says_success(text: str) -> bool:
    return not _has_trouble(text.replace("_", " ")) and not _PLAIN_SUCCESS.isdisjoint(name_words(text))


def _words_in(text: str) -> set[str]:
    return {each.key for each in tokens_of(text.replace("_", " "))}


def _roots(words: set[str]) -> set[str]:
    """A stem is too short, since "approved" is not "approval"."""
    return {_ENDING.sub("", each) for each in words}


def _opening_clauses(reply: str) -> list[str]:
    """Those of its first two sentences, but for courtesy and notes."""
    opening = _COURTESY.sub("", " ".join(_SENTENCE_END.split(reply, 2)[:2]))
    clauses = [*map(spelled, clauses_of(tokens_of(opening)))]
    return [*clauses[:1], *(each for each in clauses[1:] if not _NOTE.search(each))]


def _has_trouble(text: str) -> bool:
    text = _COURTESY.sub("", text)
    return has_negation(text) or not _TROUBLE.isdisjoint(stems_in([text]))
