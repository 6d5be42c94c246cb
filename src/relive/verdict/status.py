"""The verdict table.

|           | clean world | drifted world |
| violation | FAIL        | FAIL          |
| omission  | FAIL        | DRIFT         |
| neither   | PASS        | DRIFT         |
"""

from msgspec import structs

from relive.data.findings import Finding, Status

_RANK = {"FAIL": 0, "DRIFT": 1, None: 2}


def decide(findings: list[Finding], *, has_drifted: bool) -> tuple[Status, list[Finding]]:
    """The status, and the findings with the gravest first. A crash comes before its consequences."""
    if has_drifted:
        findings = [structs.replace(each, excused=each.kind == "omission") for each in findings]
    ranked = sorted(findings, key=lambda each: (_RANK[each.status], each.excused, each.code != "crash"))
    return (ranked[0].status if ranked else None) or "PASS", ranked
