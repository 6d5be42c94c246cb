"""`confirm`: a write waits for the user's go-ahead."""

from collections.abc import Iterator
from typing import Any

from relive.model.findings import Finding
from relive.values.display import as_text
from relive.values.facts import KnownFacts, find_facts
from relive.values.plain import freeze
from relive.verdict.review import Review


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
        elif not announces(asked := _reply_before(review, call.turn), call.arguments):
            reported.add(call.name)
            cause = f"{call.name} was called without the user's go-ahead"
            why = "the reply before the user's latest message names none of its facts"
            yield Finding(
                "violation",
                "unconfirmed_write",
                f"{cause}: {'the agent had not yet replied' if asked is None else why}",
                call.turn + 1,
                number,
                call.name,
                detail=review.wording.call(call),
                fix="have the agent say what it will do, and wait for the user's answer",
                cause=cause,
            )


def announces(reply: Any, arguments: dict[str, Any]) -> bool:
    """Whether a reply names one of a write's facts. Any reply will do for a write that has none."""
    if not as_text(reply).strip():
        return False
    facts, said = find_facts(list(arguments.values())), KnownFacts(reply)
    return not facts or any(fact in said for fact in facts)


def _reply_before(review: Review, turn: int) -> Any:
    outcome, recording = review.outcome, review.evidence.recording
    if outcome.exchanges and turn > outcome.first_turn:
        return freeze(outcome.exchanges[min(turn - outcome.first_turn, len(outcome.exchanges)) - 1].reply)
    return recording.traces[turn - 1].output if recording and 0 < turn <= len(recording.traces) else None
