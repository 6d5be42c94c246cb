"""The verdict table.

|           | clean world | drifted world |
| violation | FAIL        | FAIL          |
| omission  | FAIL        | DRIFT         |
| neither   | PASS        | DRIFT         |
"""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import structs

from relive.data.calls import Call
from relive.data.evidence import Evidence, Outcome
from relive.data.findings import Finding, ReplayCheck, Status, TraceDiff
from relive.data.settings import CaseKeys
from relive.rules.assumed import assumed_answers
from relive.rules.budgets import call_budget, token_budget
from relive.rules.calls import call_rules, unseen_calls
from relive.rules.confirm import confirmed_writes
from relive.rules.contract import impossible_contract
from relive.rules.contracts import forbids
from relive.rules.effects import same_effects
from relive.rules.exact import exact_calls
from relive.rules.grounded import grounded_replies
from relive.rules.misses import missed_calls
from relive.rules.notes import noted_findings
from relive.rules.order import tool_order
from relive.rules.repeats import extra_reads, repeated_reads
from relive.rules.replies import reply_rules
from relive.rules.review import Review
from relive.values.display import as_text
from relive.values.plain import freeze
from relive.verdict.alignment import align
from relive.verdict.renames import renamed_tools
from relive.verdict.wording import Wording

_OUTPUT_WIDTH = 2000
_NO_EXCUSE = ("tokens_not_counted", "more_misses", "unseen_arguments", "unused_model_calls", "left_over_call")
_RANK = {"FAIL": 0, "DRIFT": 1, None: 2}


CHECKS: tuple[Callable[[Review], Iterable[Finding]], ...] = (
    impossible_contract,
    missed_calls,
    noted_findings,
    call_rules,
    same_effects,
    exact_calls,
    unseen_calls,
    reply_rules,
    tool_order,
    confirmed_writes,
    grounded_replies,
    repeated_reads,
    extra_reads,
    call_budget,
    token_budget,
    assumed_answers,
)


def judge(
    name: str, keys: CaseKeys, evidence: Evidence, outcome: Outcome, folder: str | None = None
) -> ReplayCheck:
    """Run every check, and decide the status by the table above."""
    wording = Wording(evidence.secrets, keys.redact)
    renames = renamed_tools(evidence)
    # A secret that one call marks may be repeated, unmarked, in another call or in an error.
    novel = [call for call in evidence.log if not call.source or call.source.arguments != call.arguments]
    wording.redactor.learn([[call.arguments for call in calls] for calls in (evidence.recorded, novel)])
    rows = align(evidence, renames, wording)
    if keys.must_not_call:
        # The ban wins: an agent that leaves out a forbidden call does not owe it.
        made = {call.key for call in evidence.log}
        owed = [c for c in evidence.recorded if c.key in made or not forbids(keys, c, evidence.renames)]
        evidence = structs.replace(evidence, recorded=owed)
    review = Review(keys, evidence, outcome, wording, renames, rows, folder)
    findings = [finding for check in CHECKS for finding in check(review)]
    if findings:
        excuse = _drift_excuses_omissions(evidence, findings)
        findings = [structs.replace(each, excused=excuse and each.kind == "omission") for each in findings]
        findings.sort(key=lambda each: (_RANK[each.status], each.excused))
        findings = wording.redactor.value(findings)
    status: Status = (findings[0].status if findings else None) or "PASS"
    output = as_text(freeze(outcome.replies[-1])) if outcome.replies else ""
    return ReplayCheck(
        name,
        status,
        findings,
        TraceDiff([row.step for row in rows]),
        wording.redactor.text(output)[:_OUTPUT_WIDTH] or None,
        len(evidence.log),
    )


def _drift_excuses_omissions(evidence: Evidence, findings: list[Finding]) -> bool:
    """It does, unless all of the drift comes from a write that the agent owed and skipped."""
    missed = [call for call in evidence.log if call.served == "miss"]
    if any(each.kind == "drift" and each.call is None and each.code not in _NO_EXCUSE for each in findings):
        return True
    owed = {each.tool for each in findings if each.kind == "omission"}
    # Counted, since the recording may have made one write twice.
    not_made = Counter(call.key for call in evidence.recorded) - Counter(call.key for call in evidence.log)
    own_fault: set[Call] = set()
    for call in missed:
        assert call.miss is not None
        lacking, surplus = call.miss.lacking, call.miss.surplus
        skipped = any(write.name in owed and write.key in not_made for write in lacking)
        if not skipped and not (surplus and own_fault.issuperset(surplus)):
            return True
        own_fault.add(call)
    return False
