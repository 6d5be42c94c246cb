"""`max_repeats` and `max_extra_calls`: an agent that asks again and again is in a loop."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from relive.data import times
from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.data.findings import Finding
from relive.rules.review import Review
from relive.values.display import count
from relive.values.keys import value_key
from relive.verdict.wording import turn_number

# A good agent may try again after an error, and a miss is an error of the recording's making.
_RETRIES = 2


def repeated_reads(review: Review) -> Iterator[Finding]:
    if not (most := review.keys.max_repeats):
        return
    repeats: dict[Hashable, list[tuple[int, Call]]] = defaultdict(list)
    for number, call in enumerate(review.evidence.log, 1):
        if not call.writes and call.arguments is not None:
            error = None if call.served == "miss" else call.error
            repeats[_is_unanswered(call), repeat_key(call, call.answer, error)].append((number, call))
    found: dict[str, Finding] = {}
    for calls in repeats.values():
        call, limit, got = calls[0][1], most, "got the same answer"
        if len(calls) > most and _is_unanswered(call):
            calls, limit, got = _asked_by_model(calls, review.evidence), most + _RETRIES, "was asked in vain"
        if len(calls) > limit and call.name not in found:
            number, first_over = calls[limit]
            found[call.name] = Finding(
                "violation",
                "over_max_repeats",
                f"{review.wording.call(call)} {got} {len(calls)} times; max_repeats allows {most}",
                turn_number(first_over),
                number,
                call.name,
                cause=f"{call.name} was repeated more often than max_repeats allows",
            )
    yield from found.values()


def extra_reads(review: Review) -> Iterator[Finding]:
    """Turns are counted apart, as an agent that reads again in each is no worse for one more question."""
    extra, evidence = review.keys.max_extra_calls, review.evidence
    if extra is None or extra is False or evidence.recording is None:
        return
    by_turn: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for number, call in enumerate(evidence.log, 1):
        if not call.writes and not _is_unanswered(call):
            by_turn[call.name, call.turn].append(number)
    reported: set[str] = set()
    for (name, _), numbers in by_turn.items():
        recorded = max((len(calls.get(name, ())) for calls in evidence.by_tool), default=0)
        if len(numbers) > recorded + extra and name not in reported:
            reported.add(name)
            first_over = numbers[recorded + extra]
            yield Finding(
                "violation",
                "over_max_extra_calls",
                f"{name} was called {count(len(numbers), 'time')} in one turn; the recording has "
                f"{count(recorded, 'call')} of it, and max_extra_calls allows {extra} more",
                turn_number(evidence.log[first_over - 1]),
                first_over,
                name,
                cause=f"{name} was called more often than max_extra_calls allows",
            )


def repeat_key(call: Call | RecordedCall, answer: Any, error: str | None) -> Hashable:
    """Equal for a read that is a repeat. Where every argument is ignored, as a thought is, they count."""
    return (call.name, value_key(call.fields or call.arguments), value_key(answer), error)


def _is_unanswered(call: Call) -> bool:
    return call.served == "miss" and not call.finished


def _asked_by_model(calls: list[tuple[int, Call]], evidence: Evidence) -> list[tuple[int, Call]]:
    """One for each model call. Retries that the agent's code makes by itself are no loop."""
    starts = sorted(times.to_nanos(each.start_time) for each in evidence.generations if each.start_time)
    return [*{bisect(starts, call.start_nanos): (number, call) for number, call in calls}.values()]
