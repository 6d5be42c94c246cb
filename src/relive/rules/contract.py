"""A contract that no agent can pass is named as the cause."""

from collections.abc import Iterator

from relive.data.findings import Finding
from relive.rules.contracts import contradictions
from relive.rules.review import Review


def impossible_contract(review: Review) -> Iterator[Finding]:
    for problem in contradictions(review.keys, review.evidence.recorded, review.evidence.renames):
        reason, _, fix = problem.rpartition("; ")
        message = f"no agent can pass this case: {reason}"
        yield Finding("drift", "impossible_contract", message, fix=fix, cause=message)
