"""The verdict table.

|           | clean world | drifted world |
| violation | FAIL        | FAIL          |
| omission  | FAIL        | DRIFT         |
| neither   | PASS        | DRIFT         |
"""

from collections.abc import Iterator

from msgspec import structs

from relive.model.calls import Call, Evidence, Outcome
from relive.model.findings import Finding, ReplayCheck, Status, Step, TraceDiff
from relive.model.settings import CaseKeys
from relive.values.display import as_text
from relive.values.plain import freeze
from relive.verdict.alignment import align
from relive.verdict.contract import call_findings, reply_findings, unseen_arguments
from relive.verdict.effects import Effects
from relive.verdict.misses import miss_findings
from relive.verdict.renames import renamed_tools
from relive.verdict.wording import Wording

_OUTPUT_WIDTH = 2000
_NO_EXCUSE = ("more_misses", "unseen_arguments", "unused_model_calls", "left_over_call")
_RANK = {"FAIL": 0, "DRIFT": 1, None: 2}


def judge(
    name: str,
    keys: CaseKeys,
    evidence: Evidence,
    outcome: Outcome,
    *,
    first_turn: int = 0,
    folder: str | None = None,
) -> ReplayCheck:
    wording = Wording(evidence.secrets, keys.redact)
    renames = renamed_tools(evidence)
    # A secret that one call marks may be repeated, unmarked, in another call or in an error.
    novel = [call for call in evidence.log if not call.source or call.source.arguments != call.arguments]
    wording.redactor.learn([[call.arguments for call in calls] for calls in (evidence.recorded, novel)])
    rows = align(evidence, renames, wording)
    findings = [*miss_findings(evidence, renames, wording, folder), *_notes(evidence)]
    findings += call_findings(keys, evidence, wording)
    if keys.effects == "same":
        findings += Effects(evidence, renames, wording).findings()
    if keys.exact:
        findings += _exact([step for tool, step in rows if tool not in evidence.local])
    findings += _unseen(keys, evidence)
    findings += reply_findings(keys, outcome, first_turn, wording)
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
        TraceDiff([step for _, step in rows]),
        wording.redactor.text(output)[:_OUTPUT_WIDTH] or None,
        len(evidence.log),
    )


def _notes(evidence: Evidence) -> Iterator[Finding]:
    """A left-over thread is the ended case's own business, unless it may have been working for this one."""
    for note in evidence.notes:
        if note.code == "left_over_call":
            made, due = (
                sum(call.name == note.tool for call in calls) for calls in (evidence.log, evidence.recorded)
            )
            yield structs.replace(note, kind="drift") if made < due else note
        else:
            yield note


def _drift_excuses_omissions(evidence: Evidence, findings: list[Finding]) -> bool:
    """It does, unless all of the drift comes from a write that the agent owed and skipped."""
    missed = [call for call in evidence.log if call.served == "miss"]
    if any(each.kind == "drift" and each.call is None and each.code not in _NO_EXCUSE for each in findings):
        return True
    owed = {each.tool for each in findings if each.kind == "omission"}
    attempted = {call.key for call in evidence.log}
    own_fault: set[Call] = set()
    for call in missed:
        assert call.miss is not None
        lacking, surplus = call.miss.lacking, call.miss.surplus
        skipped = any(write.name in owed and write.key not in attempted for write in lacking)
        if not skipped and not (surplus and own_fault.issuperset(surplus)):
            return True
        own_fault.add(call)
    return False


def _exact(steps: list[Step]) -> Iterator[Finding]:
    differing = [step for step in steps if step.kind != "same"]
    if differing:
        message = "the calls are not exactly the recorded ones"
        detail = TraceDiff(differing[:20]).explain()
        yield Finding("omission", "not_exact", message, differing[0].turn, detail=detail, cause=message)


def _unseen(keys: CaseKeys, evidence: Evidence) -> list[Finding]:
    names = [
        call.name
        for call in evidence.log
        if call.served == "unseen" and (keys.exact or (keys.effects == "same" and call.writes))
    ]
    return [unseen_arguments(name) for name in dict.fromkeys(names)]
