"""What was noted during the replay, and the call log cannot show."""

from collections.abc import Iterator

from msgspec import structs

from relive.data.findings import Finding
from relive.rules.review import Review


def noted_findings(review: Review) -> Iterator[Finding]:
    """A left-over thread is the ended case's own business, unless it may have been working for this one."""
    evidence = review.evidence
    for note in evidence.notes:
        if note.code == "left_over_call":
            made, due = (
                sum(call.name == note.tool for call in calls) for calls in (evidence.log, evidence.recorded)
            )
            yield structs.replace(note, kind="drift") if made < due else note
        else:
            yield note
