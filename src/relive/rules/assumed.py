"""A verdict that rests on answers which no real tool gave says so."""

from collections.abc import Iterator

from relive.data.findings import Finding
from relive.data.recording import is_assumed
from relive.rules.review import Review


def assumed_answers(review: Review) -> Iterator[Finding]:
    evidence = review.evidence
    own = (call for calls in evidence.by_tool[:1] for each in calls.values() for call in each)
    lent = (call.source for call in evidence.log if call.source and call.lent_by)
    names = sorted({call.name for calls in (own, lent) for call in calls if is_assumed(call.observation)})
    if names:
        cause = "the recording has assumed answers"
        message = f"{cause}, which no real tool gave: {', '.join(names)}"
        fix = "to get real ones, run relive accept with --sandbox, or pin a new session"
        yield Finding("warning", "assumed_answers", message, fix=fix, cause=cause)
