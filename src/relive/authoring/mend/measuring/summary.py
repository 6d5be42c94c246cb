"""What a measurement found, as text."""

from collections.abc import Iterator

from relive.authoring.mend.measuring.plan import MeasuredPlan
from relive.authoring.mend.measuring.trial import Trial
from relive.data.gate.baseline import counted, note_of
from relive.data.report import ReplayReport
from relive.values.display import count

_MOST_FLAKY_NAMED = 20


def passes(plan: MeasuredPlan) -> str:
    checks = [check for each in plan.checks.values() for check in each]
    return f"{sum(each.passed for each in checks):,} of {count(len(checks), 'attempt')} pass"


def describe(plan: MeasuredPlan, trial: Trial) -> Iterator[str]:
    measured = {trial.names[id]: checks for id, checks in plan.checks.items() if checks}
    never = {name: checks for name, checks in measured.items() if not any(checks)}
    flaky = {name: checks for name, checks in measured.items() if any(checks) and not all(checks)}
    steady = len(measured) - len(never) - len(flaky)
    yield f"\n{count(len(measured), 'case')}: {steady} steady, {len(flaky)} flaky, {len(never)} never passed"
    if flaky:
        yield "\nFlaky, so a run allows each this much. Mend the agent where a cause is a real fault:"
    for name, checks in list(flaky.items())[:_MOST_FLAKY_NAMED]:
        entry = counted([*map(note_of, checks)])
        yield f"  {name}: passed {entry.passes} of {entry.attempts}"
        yield from (f"    {cause} ({times})" for cause, times in entry.causes.items())
    if len(flaky) > _MOST_FLAKY_NAMED:
        yield f"  and {len(flaky) - _MOST_FLAKY_NAMED} more"
    if never:
        gravest = {
            name: min(checks, key=lambda each: each.status != "FAIL") for name, checks in never.items()
        }
        yield f"\nNever passed, so these stay red: {', '.join(never)}\n{ReplayReport(gravest).explain()}"
    if left_out := sum(len(trial.attempts[id]) - len(checks) for id, checks in plan.checks.items()):
        yield f"\n{count(left_out, 'attempt')} cannot be counted, for an outage or a miss that is now mended."


def short_of_attempts(plan: MeasuredPlan, trial: Trial) -> list[str]:
    return [trial.names[id] for id, checks in plan.checks.items() if len(checks) < len(trial.attempts[id])]


def no_longer_passing(plan: MeasuredPlan, trial: Trial) -> int:
    """As when the agent has lost its key, or is not the unchanged one."""
    old = trial.store.baseline.cases if trial.store.baseline else {}
    return sum(id in old and old[id].passes > 0 and not any(checks) for id, checks in plan.checks.items())


def has_failed(plan: MeasuredPlan) -> bool:
    """Some case never passed, and failed."""
    return any(
        not any(checks) and any(each.status == "FAIL" for each in checks) for checks in plan.checks.values()
    )
