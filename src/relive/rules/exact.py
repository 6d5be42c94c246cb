"""`exact = true`: the calls are the recorded ones, in their order."""

from collections.abc import Iterator

from relive.data.findings import Finding, TraceDiff
from relive.rules.review import Review

_MOST_SHOWN = 20


def exact_calls(review: Review) -> Iterator[Finding]:
    if not review.keys.exact:
        return
    steps = (row.step for row in review.rows if row.tool not in review.evidence.local)
    if differing := [step for step in steps if step.kind != "same"]:
        message = "the calls are not exactly the recorded ones"
        detail = TraceDiff(differing[:_MOST_SHOWN]).explain()
        yield Finding("omission", "not_exact", message, differing[0].turn, detail=detail, cause=message)
