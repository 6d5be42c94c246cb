"""`max_repeats`: an agent that asks the same thing again and again is in a loop."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from relive.model.calls import Call, RecordedCall
from relive.model.findings import Finding
from relive.values.keys import value_key
from relive.verdict.review import Review
from relive.verdict.wording import turn_number


def repeated_reads(review: Review) -> Iterator[Finding]:
    if not (most := review.keys.max_repeats):
        return
    reads = [
        (number, call, repeat_key(call, call.answer, None if call.served == "miss" else call.error))
        for number, call in enumerate(review.evidence.log, 1)
        if not call.writes and call.arguments is not None and not _unknown_answer(call)
    ]
    totals, so_far = Counter(key for _, _, key in reads), Counter[Hashable]()
    reported: set[str] = set()
    for number, call, key in reads:
        so_far[key] += 1
        if so_far[key] > most and call.name not in reported:
            reported.add(call.name)
            yield Finding(
                "violation",
                "over_max_repeats",
                f"{review.wording.call(call)} got the same answer {totals[key]} times; "
                f"max_repeats allows {most}",
                turn_number(call),
                number,
                call.name,
                cause=f"{call.name} was repeated more often than max_repeats allows",
            )


def repeat_key(call: Call | RecordedCall, answer: Any, error: str | None) -> Hashable:
    """Equal for a read that is a repeat. Where every argument is ignored, as a thought is, they count."""
    return (call.name, value_key(call.fields or call.arguments), value_key(answer), error)


def _unknown_answer(call: Call) -> bool:
    """Asking again after a miss is the recording's gap, and no loop of the agent's."""
    return call.served == "miss" and not call.finished
