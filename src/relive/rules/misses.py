"""Why a call missed, and what to do about it."""

from collections import defaultdict

from msgspec import structs

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding
from relive.data.settings import ToolSettings
from relive.rules.review import Review
from relive.values.display import count
from relive.verdict.misses import MOST_EXPLAINED, explain_miss


def missed_calls(review: Review) -> list[Finding]:
    evidence, renames, wording, folder = review.evidence, review.renames, review.wording, review.folder
    missed, alike = _distinct_misses(evidence.log)
    # The calls that this replay has not made are the likelier ones to have been meant.
    made = {call.as_recorded or call.source for call in evidence.log}
    findings = []
    for number, call in missed[:MOST_EXPLAINED]:
        old = renames.get(call.name)
        recorded = sorted(evidence.calls_of(old.name if old else call.name), key=made.__contains__)
        times = sum(other.key == call.key for other in evidence.log)
        settings = evidence.settings.get(call.name, ToolSettings())
        finding = explain_miss(call, recorded, old.name if old else None, wording, times, folder, settings)
        answered = f"; answered by {call.answered_by}" if call.answered_by else ""
        if later := alike.get(call):
            names = ", ".join(dict.fromkeys(each.name for each in later))
            finding.detail = f"the same goes for {count(len(later), 'later call')}: {names}"
        findings.append(structs.replace(finding, call=number, message=finding.message + answered))
    if len(missed) > MOST_EXPLAINED:
        findings.append(Finding("drift", "more_misses", f"{len(missed) - MOST_EXPLAINED} more calls missed"))
    return findings


def _distinct_misses(log: list[Call]) -> tuple[list[tuple[int, Call]], dict[Call, list[Call]]]:
    """The numbered misses. Of those that one write made stale, the first stands for the later ones."""
    missed, alike = [], defaultdict(list)
    first_by_write: dict[Call | RecordedCall, Call] = {}
    for number, call in enumerate(log, 1):
        if call.served != "miss" or call.miss is None:
            continue
        causes: list[Call | RecordedCall] = [*call.miss.surplus[:1], *call.miss.lacking[:1]]
        write = causes[0] if causes else None
        if write in first_by_write:
            alike[first_by_write[write]].append(call)
        else:
            missed.append((number, call))
        if write is not None:
            # A write that is stale spoils later answers in its turn.
            first_by_write[call] = first_by_write.setdefault(write, call)
    return missed, alike
