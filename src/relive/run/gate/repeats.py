"""One verdict from several attempts at a case."""

from collections.abc import Sequence

from msgspec import structs

from relive.data.findings import ReplayCheck, Status, mean_scores
from relive.data.gate.baseline import note_of
from relive.data.gate.cases import CaseGate


def combine(
    checks: Sequence[ReplayCheck], threshold: float, gate: CaseGate | None = None, repeat: int | None = None
) -> ReplayCheck:
    """A single violation fails the case. Otherwise `threshold` is the share of attempts that must pass.

    Under a gate, a case that passed once passes if its other attempts were only noise. Those after the
    first `repeat` are its reruns, which count in the cost and in no mean.
    """
    if len(checks) == 1 and gate is None:
        return checks[0]
    notes = [note_of(check) for check in checks]
    judged = gate.judge(notes) if gate else None
    if len(checks) == 1:
        return structs.replace(checks[0], against_baseline=judged)
    attempts = [check.status for check in checks]
    violating = [check for check in checks if any(each.kind == "violation" for each in check.findings)]
    status: Status
    threshold = 1 if judged and judged.kind == "worse" else threshold
    if judged and judged.kind == "flaky":
        status, violating = "PASS", []
    elif violating or (len(checks) - attempts.count("FAIL")) / len(checks) < threshold:
        status = "FAIL"
    else:
        status = "PASS" if attempts.count("PASS") / len(checks) >= threshold else "DRIFT"
    # The gate stops at the attempt that shows a regression.
    shown = (violating or [check for check in checks if check.status == status])[-1 if gate else 0]
    findings = list(shown.findings)
    lapse = next((check for check in checks if not check.passed), None) if status == "PASS" else None
    if lapse is not None:
        findings += [
            structs.replace(each, kind="warning", excused=False) for each in lapse.findings if each.status
        ]
    planned = checks[:repeat]
    return structs.replace(
        shown,
        findings=findings,
        attempts=attempts,
        notes=notes,
        against_baseline=judged,
        failed_attempt=lapse,
        reruns=len(checks) - len(planned),
        tokens=sum(check.tokens for check in planned) // len(planned),
        scores=mean_scores(planned),
        llm_calls=sum(check.llm_calls for check in checks),
        llm_retries=sum(check.llm_retries for check in checks),
        llm_tokens=sum(check.llm_tokens for check in checks),
        seconds=round(sum(check.seconds for check in checks), 4),
    )
