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
    # Shards are dealt like cards, so picking them up in turn restores the suite's order.
    rounds = zip_longest(*(report.results.items() for report in shards))
    results = dict(entry for entries in rounds for entry in entries if entry)
    commits = {report.git_commit for report in shards} - {None}
    if len(results) != sum(len(report.results) for report in shards) or len(commits) > 1:
        raise FormatError("the shards are not of one suite at one commit; run them all again")
    # A shard with no cases ran with no options.
    if differing := _differences([report for report in shards if report.results or report.not_run]):
        raise FormatError(
            f"the shards were run with different options ({', '.join(differing)}); run them all with the same"
        )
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


def _differences(shards: list[ReplayReport]) -> list[str]:
    """An agent behind a URL may have another address on each machine."""
    settings = [report.settings() | {"-k": report.filter} for report in shards]
    names = {name for each in settings for name in each} - {"agent"}
    return sorted(name for name in names if len({each.get(name) for each in settings}) > 1)
