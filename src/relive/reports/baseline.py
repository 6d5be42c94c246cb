"""One run against an earlier one."""

from msgspec import Struct

from relive.model.report import ReplayReport

_MOST_NAMED = 20


class Comparison(Struct):
    """`calls` and `tokens` hold (before, now) for each case where they changed."""

    newly_failing: list[str]
    newly_drifting: list[str]
    fixed: list[str]
    added: list[str]
    removed: list[str]
    calls: dict[str, tuple[int, int]]
    tokens: dict[str, tuple[int, int]]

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
        return "\n".join(lines) or "no change"


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def compare(before: ReplayReport, now: ReplayReport) -> Comparison:
    pairs = {name: (before.results[name], new) for name, new in now.results.items() if name in before.results}

    def became(status: str) -> list[str]:
        return [name for name, (old, new) in pairs.items() if new.status == status != old.status]

    return Comparison(
        became("FAIL"),
        became("DRIFT"),
        became("PASS"),
        [name for name in now.results if name not in before.results],
        [name for name in before.results if name not in now.results],
        {name: (old.calls, new.calls) for name, (old, new) in pairs.items() if old.calls != new.calls},
        {name: (old.tokens, new.tokens) for name, (old, new) in pairs.items() if old.tokens != new.tokens},
    )
