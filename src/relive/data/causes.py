"""Why cases did not pass: root causes apart from their consequences, and the causes that cases share."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from relive.data.findings import Finding, ReplayCheck

Role = Literal["FAIL", "DRIFT", "consequence", "warning"]
_ROLES = get_args(Role)
# The paths of these hold the ids of records.
_IN_THE_STATE = ("other_state", "unsure_generated")


class RankedFindings(Struct):
    """`roots` are the findings to act on, the gravest first. `consequences` may only follow from them."""

    roots: list[Finding]
    consequences: list[Finding]


class SharedCause(Struct):
    """`role` is what the cause is in most of its `cases`."""

    text: str
    role: Role
    cases: list[str]


def ranked_findings(check: ReplayCheck) -> RankedFindings:
    violating = {finding.call for finding in check.findings if finding.kind == "violation"} - {None}
    roots: list[Finding] = []
    consequences: list[Finding] = []
    for finding in sorted(
        check.findings, key=lambda each: (("FAIL", "DRIFT", None).index(each.status), each.code != "crash")
    ):
        follows = check.is_consequence(finding) or (finding.kind == "drift" and finding.call in violating)
        (consequences if follows else roots).append(finding)
    if any(finding.status for finding in roots):
        return RankedFindings(roots, consequences)
    return RankedFindings(consequences + roots, [])


def reasons(check: ReplayCheck) -> set[tuple[str, ...]]:
    """What gave a case its verdict, without the values and positions that vary from run to run."""
    return {
        (finding.cause, *(change.path for change in finding.changes if finding.code not in _IN_THE_STATE))
        for finding in ranked_findings(check).roots
        if finding.status == check.status
    }


def shared_causes(results: Mapping[str, ReplayCheck]) -> list[SharedCause]:
    """Faults, then drift, then what may follow from those, then warnings. Of each, the widest first."""
    roles: dict[str, dict[str, Role]] = defaultdict(dict)
    for name, check in results.items():
        ranked = ranked_findings(check)
        for finding in ranked.roots:
            role: Role = "FAIL" if finding.status == "FAIL" else "DRIFT" if finding.status else "warning"
            roles[finding.cause].setdefault(name, role)
        for finding in ranked.consequences:
            roles[finding.cause].setdefault(name, "consequence")
    causes = [
        SharedCause(text, max(_ROLES, key=Counter(cases.values()).__getitem__), list(cases))
        for text, cases in roles.items()
        if len(cases) > 1
    ]
    return sorted(causes, key=lambda cause: (_ROLES.index(cause.role), -len(cause.cases)))
