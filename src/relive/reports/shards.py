"""Joining the reports of a run's shards."""

from collections.abc import Sequence
from itertools import zip_longest

from msgspec import structs

from relive.data.errors import FormatError
from relive.data.report import ReplayReport


def merge(reports: Sequence[ReplayReport]) -> ReplayReport:
    """The report that one whole run would have given. A missing shard is an error, or it would look green."""
    shards = sorted(reports, key=lambda report: report.shard or (1, 1))
    found = [report.shard or (1, 1) for report in shards]
    if found != [(number, len(found)) for number in range(1, len(found) + 1)]:
        listed = ", ".join(f"{number}/{total}" for number, total in found)
        raise FormatError(f"the reports are of shards {listed}; give each shard of one run exactly once")
    if problem := mismatch(shards):
        # Only the results that were made as the first shard's were can count.
        first = _identity(next(report for report in shards if report.results or report.not_run))
        shards = [each if _identity(each) == first else _not_run(each, problem) for each in shards]
    # Shards are dealt like cards, so picking them up in turn restores the suite's order.
    rounds = zip_longest(*(report.results.items() for report in shards))
    results = dict(entry for entries in rounds for entry in entries if entry)
    if len(results) != sum(len(report.results) for report in shards):
        raise FormatError("the shards are not of one suite; run them all again")
    whole = structs.replace(
        shards[0],
        not_run=[name for report in shards for name in report.not_run],
        stopped_by=next((report.stopped_by for report in shards if report.stopped_by), None),
        results=results,
        shard=None,
        recording_errors=[error for report in shards for error in report.recording_errors],
        seconds=max(report.seconds for report in shards),
        unfinished=sum(report.unfinished for report in shards),
    )
    if any(report.gate for report in shards):
        whole.apply_gate()
    return whole


def mismatch(shards: Sequence[ReplayReport]) -> str | None:
    """Why they make no one run, if they do not. A shard with no cases ran with no options."""
    made = [_identity(report) for report in shards if report.results or report.not_run]
    names = sorted(name for name in set().union(*made) if len({each.get(name) for each in made}) > 1)
    if options := [name for name in names if name not in ("commit", "code", "suite")]:
        return (
            f"the shards were run with different options ({', '.join(options)}); run them all with the same"
        )
    if "suite" in names:
        return "the shards were run with different rules or recordings; run them all on the same suite"
    cure = "run them all on the same files, and have Git ignore those that the agent writes"
    return f"the shards were run with different code; {cure}" if names else None


def _identity(report: ReplayReport) -> dict[str, str | None]:
    made_with = {"commit": report.git_commit, "code": report.code, "suite": report.suite_fingerprint}
    return {**report.settings(), "-k": report.filter, **made_with}


def _not_run(report: ReplayReport, why: str) -> ReplayReport:
    names = [*report.results, *report.not_run]
    return structs.replace(report, results={}, not_run=names, unfinished=len(names), stopped_by=why)
