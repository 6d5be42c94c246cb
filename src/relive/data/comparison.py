"""One run against an earlier one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from statistics import fmean

from msgspec import Struct

from relive.data.causes import ReasonChanges, reason_changes
from relive.data.findings import ReplayCheck, show_score
from relive.data.gate.verdict import GateVerdict
from relive.data.statistics import change_interval, passes

AGENT_MODEL = "agent model"
"""The setting of a run in which a model stood in for the agent."""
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

    @property
    def change(self) -> str:
        points, low, high = (f"{100 * each:+.1f}" for each in (self.now - self.before, self.low, self.high))
        verdict = "a fall beyond noise" if self.suite_regressed else "no fall beyond noise"
        if self.high < 0 and not self.suite_regressed:
            verdict += ", for so few attempts"
        return (
            f"{self.before:.1%} -> {self.now:.1%} ({points} points, 95% interval {low} to {high}): {verdict}"
        )

    def explain(self) -> str:
        text = f"pass rate: {self.change}"
        if self.regressed_cases:
            text += f"\nworse beyond noise ({len(self.regressed_cases)}): {_listed(self.regressed_cases)}"
        return text


class Cost(Struct):
    """A sum over the cases that both runs took to their end, for one attempt at each."""

    cases: int
    before: float
    now: float

    def explain(self, decimals: int) -> str:
        change = f" ({self.now / self.before - 1:+.0%})" if self.before else ""
        cases = f"{self.cases:,} case{'s' * (self.cases != 1)}"
        return f"{self.before:,.{decimals}f} -> {self.now:,.{decimals}f}{change}, over {cases}"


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
    other_reason: list[str] = []
    """Cases that fail, or drift, in both runs, but not for the same reasons."""
    scores: dict[str, tuple[float, float]] = {}
    """Each score's mean (before, now), over the cases that have it in both runs."""
    unfinished: int = 0
    """Cases that the later run was to run, and did not."""
    settings: dict[str, tuple[str, str]] = {}
    """(before, now) for each that changed, and for the agent's model even if it did not."""
    total_tokens: Cost | None = None
    """None if no case has its tokens counted in both runs."""
    total_seconds: Cost | None = None
    gate: GateVerdict | None = None
    """None if the runs share no case."""
    reasons: dict[str, ReasonChanges] = {}
    """For each case of `other_reason`."""

    @property
    def ok(self) -> bool:
        """The run finished, shares cases with the baseline, is surely no worse, and no new case fails."""
        gate = self.gate
        return gate is not None and not (self.unfinished or self.regressed or gate.failing or gate.undecided)

    def __bool__(self) -> bool:
        # `assert report.compare(baseline)` must not pass on a regression.
        return self.ok

    @property
    def regressed(self) -> bool:
        """The suite, or one case, got worse by more than noise explains."""
        rate = self.pass_rate
        return rate is not None and (rate.suite_regressed or bool(rate.regressed_cases))

    def explain(self) -> str:
        groups = {
            "newly failing": self.newly_failing,
            "newly drifting": self.newly_drifting,
            "for another reason": self.other_reason,
            "undecided, which more repeats would settle": list(self.gate.undecided if self.gate else ()),
            "fixed": self.fixed,
            "new cases": self.added,
            "not in this run": self.removed,
        }
        lines = [f"{label} ({len(names)}): {_listed(names)}" for label, names in groups.items() if names]
        for name, changes in islice(self.reasons.items(), _MOST_NAMED):
            lines += [f"{name} gained: {text}" for text in changes.gained]
            lines += [f"{name} lost: {text}" for text in changes.lost]
        for label, changed in (("calls", self.calls), ("tokens", self.tokens)):
            if changed:
                total = sum(now - before for before, now in changed.values())
                cases = [f"{name} {before} -> {now}" for name, (before, now) in changed.items()]
                lines.append(f"{label} ({total:+}): {_listed(cases)}")
        lines += [
            f"mean {name}: {show_score(before)} -> {show_score(now)}"
            for name, (before, now) in self.scores.items()
            if show_score(before) != show_score(now)
        ]
        rate = self.pass_rate
        if rate and (AGENT_MODEL in self.settings or (self.tokens and self.total_tokens)):
            lines[:0] = self._price_of_change(rate)
        elif rate and (rate.before != rate.now or rate.regressed_cases or 0 < rate.now < 1):
            lines.insert(0, rate.explain())
        return "\n".join(lines) or "no change"

    def _price_of_change(self, rate: PassRate) -> Iterator[str]:
        """All that it takes to choose between two models or prompts."""
        for name, (before, now) in self.settings.items():
            yield f"{name}: {before or '(not set)'} -> {now or '(not set)'}"
        yield rate.explain()
        for name, cost, decimals in (("tokens", self.total_tokens, 0), ("seconds", self.total_seconds, 2)):
            yield f"total {name}: {cost.explain(decimals) if cost else 'not known for any case in both runs'}"


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _pass_rate(pairs: Iterable[tuple[ReplayCheck, ReplayCheck]], gate: GateVerdict) -> PassRate:
    rates = [(passes(old).rate, passes(new).rate) for old, new in pairs]
    before, now = map(fmean, zip(*rates, strict=True))
    low, high = change_interval([new - old for old, new in rates])
    return PassRate(len(rates), before, now, low, high, bool(gate.rises), list(gate.worse))


def _paired_scores(pairs: Iterable[tuple[ReplayCheck, ReplayCheck]]) -> dict[str, tuple[float, float]]:
    paired: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for old, new in pairs:
        for name in new.scores.keys() & old.scores.keys():
            paired[name].append((old.scores[name], new.scores[name]))
    return {
        name: (fmean(old for old, _ in paired[name]), fmean(new for _, new in paired[name]))
        for name in sorted(paired)
    }


def _cost(pairs: Sequence[Sequence[float]]) -> Cost | None:
    return Cost(len(pairs), *(round(sum(side), 4) for side in zip(*pairs, strict=True))) if pairs else None


def _ran_to_the_end(check: ReplayCheck) -> bool:
    """A conversation that broke off would look cheap."""
    return all(finding.code != "crash" for finding in check.findings)


def changed_settings(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    both = {name: (before.get(name, ""), now.get(name, "")) for name in {**before, **now}}
    return {name: pair for name, pair in both.items() if pair[0] != pair[1] or name == AGENT_MODEL}


def compare(
    before: Mapping[str, ReplayCheck],
    now: Mapping[str, ReplayCheck],
    unfinished: int,
    gate: GateVerdict | None,
) -> Comparison:
    pairs = {name: (before[name], new) for name, new in now.items() if name in before}
    whole = [pair for pair in pairs.values() if all(map(_ran_to_the_end, pair))]
    reasons = {
        name: changes
        for name, (old, new) in pairs.items()
        if old.status == new.status and (changes := reason_changes(old, new))
    }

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
        _pass_rate(pairs.values(), gate) if gate else None,
        list(reasons),
        _paired_scores(pairs.values()),
        unfinished,
        gate=gate,
        reasons=reasons,
        total_tokens=_cost([(old.tokens, new.tokens) for old, new in whole if old.tokens and new.tokens]),
        total_seconds=_cost([[each.seconds / (len(each.attempts) or 1) for each in pair] for pair in whole]),
    )
