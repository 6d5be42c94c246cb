"""One verdict from several attempts at a case."""

from collections.abc import Sequence

from msgspec import structs

from relive.data.findings import ReplayCheck, Status, mean_scores


def combine(checks: Sequence[ReplayCheck], threshold: float) -> ReplayCheck:
    """A single violation fails the case. Otherwise `threshold` is the share of attempts that must pass."""
    if len(checks) == 1:
        return checks[0]
    attempts = [check.status for check in checks]
    violating = [check for check in checks if any(each.kind == "violation" for each in check.findings)]
    status: Status
    if violating or (len(checks) - attempts.count("FAIL")) / len(checks) < threshold:
        status = "FAIL"
    else:
        status = "PASS" if attempts.count("PASS") / len(checks) >= threshold else "DRIFT"
    shown = (violating or [check for check in checks if check.status == status])[0]
    findings = list(shown.findings)
    lapse = next((check for check in checks if not check.passed), None) if status == "PASS" else None
    if lapse is not None:
        findings += [
            structs.replace(each, kind="warning", excused=False) for each in lapse.findings if each.status
        ]
    return structs.replace(
        shown,
        findings=findings,
        attempts=attempts,
        failed_attempt=lapse,
        tokens=sum(check.tokens for check in checks) // len(checks),
        scores=mean_scores(checks),
        llm_calls=sum(check.llm_calls for check in checks),
        llm_retries=sum(check.llm_retries for check in checks),
        llm_tokens=sum(check.llm_tokens for check in checks),
        seconds=round(sum(check.seconds for check in checks), 4),
    )
