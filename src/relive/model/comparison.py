"""One run against an earlier one."""

from collections.abc import Mapping
from statistics import fmean

from msgspec import Struct

from relive.model.findings import ReplayCheck
from relive.model.statistics import Pair, Tally, change_interval, regressed_cases, suite_regressed

_MOST_NAMED = 20


class PassRate(Struct):
    """Over the cases that both runs have. `low` and `high` bound the change with 95% confidence."""

    cases: int
    before: float
    now: float
    low: float
    high: float
    suite_regressed: bool
    regressed_cases: list[str]

    def explain(self) -> str:
        points, low, high = (f"{100 * each:+.1f}" for each in (self.now - self.before, self.low, self.high))
        change = f"{points} points, 95% interval {low} to {high}"
        verdict = "a fall beyond noise" if self.suite_regressed else "no fall beyond noise"
        text = f"pass rate: {self.before:.1%} -> {self.now:.1%} ({change}): {verdict}"
        if self.regressed_cases:
            text += f"\nworse beyond noise ({len(self.regressed_cases)}): {_listed(self.regressed_cases)}"
        return text


class Comparison(Struct):
    """`calls` and `tokens` hold (before, now) for each case where they changed."""

    newly_failing: list[str]
    newly_drifting: list[str]
    fixed: list[str]
    added: list[str]
    removed: list[str]
    calls: dict[str, tuple[int, int]]
    tokens: dict[str, tuple[int, int]]
    pass_rate: PassRate | None = None
    """None if the runs share no case."""

    @property
    def regressed(self) -> bool:
        """The suite, or one case, got worse by more than noise explains."""
        rate = self.pass_rate
        return rate is not None and (rate.suite_regressed or bool(rate.regressed_cases))

    def explain(self) -> str:
        groups = {
            "newly failing": self.newly_failing,
            "newly drifting": self.newly_drifting,
            "fixed": self.fixed,
            "new cases": self.added,
            "not in this run": self.removed,
        }
        lines = [f"{label} ({len(names)}): {_listed(names)}" for label, names in groups.items() if names]
        for label, changed in (("calls", self.calls), ("tokens", self.tokens)):
            if changed:
                total = sum(now - before for before, now in changed.values())
                cases = [f"{name} {before} -> {now}" for name, (before, now) in changed.items()]
                lines.append(f"{label} ({total:+}): {_listed(cases)}")
        rate = self.pass_rate
        if rate and (rate.before != rate.now or rate.regressed_cases or 0 < rate.now < 1):
            lines.insert(0, rate.explain())
        return "\n".join(lines) or "no change"


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def tally(check: ReplayCheck) -> Tally:
    attempts = check.attempts or [check.status]
    return Tally(attempts.count("PASS"), len(attempts))


def _pass_rate(by_name: dict[str, Pair]) -> PassRate:
    names, pairs = list(by_name), list(by_name.values())
    return PassRate(
        len(pairs),
        fmean(pair.before.rate for pair in pairs),
        fmean(pair.now.rate for pair in pairs),
        *change_interval(pairs),
        suite_regressed(pairs),
        [names[position] for position in regressed_cases(pairs)],
    )


def compare(before: Mapping[str, ReplayCheck], now: Mapping[str, ReplayCheck]) -> Comparison:
    pairs = {name: (before[name], new) for name, new in now.items() if name in before}

    def became(status: str) -> list[str]:
        return [name for name, (old, new) in pairs.items() if new.status == status != old.status]

    return Comparison(
        became("FAIL"),
        became("DRIFT"),
        became("PASS"),
        [name for name in now if name not in before],
        [name for name in before if name not in now],
        {name: (old.calls, new.calls) for name, (old, new) in pairs.items() if old.calls != new.calls},
        {name: (old.tokens, new.tokens) for name, (old, new) in pairs.items() if old.tokens != new.tokens},
        _pass_rate({name: Pair(*map(tally, pair)) for name, pair in pairs.items()}) if pairs else None,
    )
