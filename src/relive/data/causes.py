"""Why cases did not pass: root causes apart from their consequences, and the causes that cases share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from msgspec import Struct

from relive.data.findings import Finding, ReplayCheck

Role = Literal["FAIL", "DRIFT", "consequence", "warning"]
_ROLES = get_args(Role)
# The paths of these hold the ids of records.
_IN_THE_STATE = ("other_state", "unsure_generated")
_OF_THE_LLM = ("judge_failed", "rewording_not_judged")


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


class ReasonChanges(Struct):
    """Findings as text: those that a case has gained since an earlier run, and those that it has lost."""

    gained: list[str]
    lost: list[str]

    def __bool__(self) -> bool:
        return bool(self.gained or self.lost)


def reason_changes(old: ReplayCheck, new: ReplayCheck) -> ReasonChanges:
    return ReasonChanges(_only_in(new, old), _only_in(old, new))


def _only_in(check: ReplayCheck, other: ReplayCheck) -> list[str]:
    """Of what gave it its verdict."""
    known = {_reason(each) for each in other.findings if each.status}
    roots = (each for each in ranked_findings(check).roots if each.status and each.status == check.status)
    found = {_reason(each): each for each in roots if _reason(each) not in known}
    return ["; ".join([each.message, *map(str, each.changes)]) for each in found.values()]


def _reason(finding: Finding) -> tuple[str, ...]:
    """Without the values and positions that vary from run to run."""
    return finding.cause, *(change.path for change in finding.changes if finding.code not in _IN_THE_STATE)


def shared_causes(results: Mapping[str, ReplayCheck]) -> list[SharedCause]:
    """Crashes, other faults, drift, what may follow from those, then warnings. Of each, the widest first.

    Where cases each have a cause of their own, such as another missing text, they share the general one.
    """
    found = [(name, *each) for name, check in results.items() for each in _with_roles(check)]
    roles: dict[str, dict[str, Role]] = defaultdict(dict)
    for name, finding, role in found:
        roles[finding.cause].setdefault(name, role)
    apart: dict[str, set[str]] = defaultdict(set)
    for name, finding, _ in found:
        if len(roles[finding.cause]) == 1:
            apart[finding.general_cause].add(name)
    for name, finding, role in found:
        if len(apart[general := finding.general_cause]) > 1 or general in roles:
            roles[general].setdefault(name, role)
    crashes = (finding for _, finding, role in found if finding.code == "crash" and role == "FAIL")
    first = {text for finding in crashes for text in (finding.cause, finding.general_cause)}
    causes = [
        SharedCause(text, max(_ROLES, key=Counter(cases.values()).__getitem__), list(cases))
        for text, cases in roles.items()
        if len(cases) > 1
    ]
    return sorted(
        causes, key=lambda each: (each.text not in first, _ROLES.index(each.role), -len(each.cases))
    )


def _with_roles(check: ReplayCheck) -> Iterator[tuple[Finding, Role]]:
    ranked = ranked_findings(check)
    for finding in ranked.roots:
        yield finding, "FAIL" if finding.status == "FAIL" else "DRIFT" if finding.status else "warning"
    for finding in ranked.consequences:
        yield finding, "consequence"


def why_drifted(results: Mapping[str, ReplayCheck]) -> list[tuple[str, int]]:
    """The first cause of each case that drifted, with the number of those cases. The commonest come first."""
    by_cause: dict[str, list[Finding]] = defaultdict(list)
    for check in results.values():
        for first in ranked_findings(check).roots[:1] if check.status == "DRIFT" else ():
            by_cause[first.cause].append(first)
    reasons: Counter[str] = Counter()
    for cause, findings in by_cause.items():
        # What Relive's own model answered, or why it did not, says who must act.
        asked_llm = findings[0].code in _OF_THE_LLM and findings[0].detail
        reasons[f"{cause}: {findings[0].detail}" if asked_llm else cause] = len(findings)
    return reasons.most_common()
