"""The results of a report of version 1, in the terms of the run that is compared with them."""

from collections.abc import Mapping

from msgspec import structs

from relive.data.findings import ReplayCheck


def in_todays_terms(old: Mapping[str, ReplayCheck], now: Mapping[str, ReplayCheck]) -> dict[str, ReplayCheck]:
    """It words some causes otherwise, and does not say which of its calls were extra writes."""
    return {name: _upgraded(check, now[name]) if name in now else check for name, check in old.items()}


def _upgraded(old: ReplayCheck, now: ReplayCheck) -> ReplayCheck:
    causes = {(each.code, each.tool): each.cause for each in now.findings}
    return structs.replace(
        old,
        findings=[
            structs.replace(each, cause=causes.get((each.code, each.tool), each.cause))
            for each in old.findings
        ],
        extra_writes=sorted({step.tool for step in old.trace_diff.steps if step.replayed}),
    )
