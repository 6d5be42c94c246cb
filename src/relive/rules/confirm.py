"""`confirm`: a write waits for the user's go-ahead."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from relive.data.findings import Finding
from relive.rules.review import Review
from relive.values.decoding import from_payload
from relive.values.display import as_text
from relive.values.plain import freeze
from relive.values.text.facts import KnownFacts, find_facts, texts_in

_YES = re.compile(
    r"\W*(?:yes|yeah|yep|yup|y|sure|ok|okay|al(?:l )?right|fine|correct|agreed?|confirm(?:ed)?|i confirm"
    r"|(?:please |just |let.s )?(?:go (?:ahead|on|for it)|do (?:it|that)|proceed)|please do|of course"
    r"|that(?:.s| is) (?:right|correct|fine)|that works|(?:sounds|looks) (?:good|right)|absolutely|definitely"
    r"|certainly|ja|oui|s[ií]|sim)\b",
    re.IGNORECASE,
)
_SHORTEST_NAME = 5


class Asked(Struct):
    """A reply of the agent's, and the message that the user answered it with."""

    reply: Any
    answer: Any
    is_go_ahead: bool = False
    """The recorded user gave their go-ahead in these very words, whatever the language."""

    @property
    def is_question(self) -> bool:
        return "?" in as_text(self.reply)

    @property
    def is_agreed(self) -> bool:
        return self.is_go_ahead or _YES.match(as_text(self.answer)) is not None


def confirmed_writes(review: Review) -> Iterator[Finding]:
    reported: set[str] = set()
    for number, call in enumerate(review.evidence.log, 1):
        if call.name in reported or not review.settings(call.name).confirm:
            continue
        if review.outcome.exchanges is None or call.turn is None or call.arguments is None:
            reported.add(call.name)
            message = f"confirm was not judged for {call.name}, because check() sees no turns"
            fix = "let case.run or relive run drive the agent"
            yield Finding("warning", "confirm_not_judged", message, tool=call.name, fix=fix, cause=message)
            continue
        if why := _why_unconfirmed(review, call.name, call.arguments, call.turn, number):
            reported.add(call.name)
            cause = f"{call.name} was called without the user's go-ahead"
            yield Finding(
                "violation",
                "unconfirmed_write",
                f"{cause}: {why}",
                call.turn + 1,
                number,
                call.name,
                detail=review.wording.call(call),
                fix="have the agent say what it will do, and wait for the user's answer",
                cause=cause,
            )


def _why_unconfirmed(
    review: Review, name: str, arguments: dict[str, Any], turn: int, number: int
) -> str | None:
    if not (asked := _asked_before(review, turn)):
        return "the agent had not yet replied"
    words = _recorded_go_ahead(review, name)
    lenient = [Asked(each.reply, each.answer, words is not None and each.answer == words) for each in asked]
    if not has_go_ahead(lenient, arguments, [each.answer for each in review.evidence.log[: number - 1]]):
        return "the reply before the user's latest message names none of its facts"
    if _answers_another_question(review, name, arguments, asked[-1]):
        return (
            "the user had only answered an earlier question, where in the recording they went on to say yes"
        )
    return None


def _recorded_go_ahead(review: Review, name: str) -> Any:
    """What the recorded user answered to a question that named this write, if it was only an answer."""
    recording = review.evidence.recording
    write = next((call for call in review.evidence.recorded if call.name == name), None)
    if not recording or not write or not write.turn:
        return None
    then = Asked(recording.traces[write.turn - 1].output, recording.traces[write.turn].input)
    named = then.is_question and has_go_ahead([then], write.arguments or {}, [])
    return then.answer if named and "?" not in as_text(then.answer) and not find_facts(then.answer) else None


def _answers_another_question(review: Review, name: str, arguments: dict[str, Any], last: Asked) -> bool:
    """Asking why order A1 is returned names a fact of the refund, and is still no request for a go-ahead.

    The recorded user says the same whatever is asked, so only one who can answer shows this.
    """
    recording, exchanges = review.evidence.recording, review.outcome.exchanges or []
    recorded = next((call.turn for call in review.evidence.recorded if call.name == name), 0)
    if (
        not recording
        or not recorded
        or last.is_agreed
        or all(each.source == "recorded" for each in exchanges)
    ):
        return False
    then = Asked(recording.traces[recorded - 1].output, recording.traces[recorded].input)
    named_then, named_now = KnownFacts(then.reply), KnownFacts(last.reply)
    return (
        then.is_agreed
        and any(each.input == last.answer for each in recording.traces[:recorded])
        and any(fact in named_then and fact not in named_now for fact in find_facts([*arguments.values()]))
    )


def has_go_ahead(asked: Sequence[Asked], arguments: dict[str, Any], answers: list[Any]) -> bool:
    """Whether the last reply names one of a write's facts. Any reply will do for a write that has none.

    If the user said yes, it is also enough to have named the write's record by what the tools' `answers`
    say of it, or to have done so one question earlier.
    """
    if not asked or not as_text((last := asked[-1]).reply).strip():
        return False
    facts, said = find_facts(list(arguments.values())), KnownFacts(last.reply)
    if not facts or any(fact in said for fact in facts):
        return True
    if not last.is_agreed:
        return False
    replies = [last.reply]
    # "Are you sure?" is about the question before it, unless the user changed the subject.
    for earlier in asked[-2:-1] if last.is_question else ():
        if earlier.is_agreed or (earlier.is_question and "?" not in as_text(earlier.answer)):
            replies.append(earlier.reply)
    return _describes(replies, arguments, answers)


def _describes(replies: list[Any], arguments: dict[str, Any], answers: list[Any]) -> bool:
    given = {*texts_in([*arguments.values()])}
    words = " ".join(map(as_text, replies))
    if any(len(text) >= _SHORTEST_NAME and not text.islower() and text in words for text in given):
        return True
    naming = {text for text in given if find_facts(text)}
    about = [record for record in _records(answers) if not naming.isdisjoint(texts_in(record))]
    known = KnownFacts(arguments, *about)
    return any(fact in known for fact in find_facts(replies) if fact.unit != "count")


def _records(answers: list[Any]) -> Iterator[Any]:
    """Each table and each row in some answers, less the tables and rows inside it."""
    nested = (dict, list, tuple)
    pending: list[Any] = [[from_payload(answer)] for answer in answers]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield {key: each for key, each in value.items() if not isinstance(each, nested)}
            value = value.values()
        else:
            yield [each for each in value if not isinstance(each, nested)]
        pending += [each for each in value if isinstance(each, nested)]


def _asked_before(review: Review, turn: int) -> list[Asked]:
    """The turns before the case's first are the recording's."""
    outcome, recording = review.outcome, review.evidence.recording
    skipped = recording.traces[: outcome.first_turn] if recording else []
    turns = [(each.input, each.output) for each in skipped]
    turns += [(each.prompt, each.reply) for each in outcome.exchanges or ()]
    latest = turns[max(0, turn - 2) : turn + 1]
    return [Asked(freeze(reply), freeze(answer)) for (_, reply), (answer, _) in pairwise(latest)]
