"""The verdicts of one run."""

from collections import Counter

from msgspec import Struct

from relive.model.findings import ReplayCheck, Status, mean_scores, printable, show_scores

_CASES_SHOWN_PER_CAUSE = 2


class ReplayReport(Struct):
    results: dict[str, ReplayCheck] = {}
    run_name: str | None = None
    recording_errors: list[str] = []
    suite: str | None = None
    git_commit: str | None = None
    model: str = "live"
    seconds: float = 0.0
    shard: tuple[int, int] | None = None
    unfinished: int = 0
    """Cases that an interrupted run did not get to."""
    user: str = "recorded"
    """Who answered the agent: "recorded", "simulated" or "function"."""
    llm: str | None = None
    """The name of the model or function that Relive itself asked."""

    def _count(self, status: Status) -> int:
        return sum(check.status == status for check in self.results.values())

    @property
    def passed(self) -> int:
        return self._count("PASS")

    @property
    def failed(self) -> int:
        return self._count("FAIL")

    @property
    def drifted(self) -> int:
        return self._count("DRIFT")

    @property
    def ok(self) -> bool:
        return not self.failed and not self.unfinished

    @property
    def status(self) -> Status:
        return "FAIL" if not self.ok else "DRIFT" if self.drifted else "PASS"

    @property
    def flaky(self) -> int:
        return sum(check.flakiness > 0 for check in self.results.values())

    @property
    def scores(self) -> dict[str, float]:
        """Each score's mean over the cases that have it."""
        return mean_scores(self.results.values())

    @property
    def llm_tokens(self) -> int:
        return sum(check.llm_tokens for check in self.results.values())

    def __bool__(self) -> bool:
        return self.ok

    def causes(self) -> list[tuple[str, int]]:
        """Each cause that several cases share, with their number, the widest first."""
        counts = Counter(cause for check in self.results.values() for cause in _causes(check))
        return [(cause, count) for cause, count in counts.most_common() if count > 1]

    def headline(self) -> str:
        parts = [f"{self.passed} passed", f"{self.failed} failed", f"{self.drifted} drifted"]
        if self.flaky:
            parts.append(f"{self.flaky} flaky ({self.flaky / len(self.results):.0%} of cases)")
        if self.unfinished:
            parts.append(f"{self.unfinished} not run")
        return ", ".join(parts)

    def explain(self) -> str:
        """Everything that was not a plain pass. Cases that only repeat a known cause are just named."""
        blocks: list[str] = []
        shown: Counter[str] = Counter()
        repeats: dict[str, list[str]] = {}
        for check in sorted(self.results.values(), key=lambda check: check.status != "FAIL"):
            causes = _causes(check)
            if check.status != "FAIL" and _only_repeats(check, shown):
                if not check.passed:
                    repeats.setdefault(check.status, []).append(check.name)
            elif check.findings or check.flakiness:
                blocks.append(check.explain())
                shown.update(causes)
        blocks += [f"{status} for the same causes: {', '.join(names)}" for status, names in repeats.items()]
        if causes_shared := self.causes():
            blocks.append("\n".join(f"{cause}: {count} cases" for cause, count in causes_shared))
        if scores := self.scores:
            blocks.append(f"mean scores: {show_scores(scores)}")
        if requests := sum(check.llm_calls for check in self.results.values()):
            tokens = f", {self.llm_tokens:,} tokens" if self.llm_tokens else ""
            blocks.append(f"llm: {requests:,} request{'s' * (requests != 1)}{tokens}, apart from the agent's")
        blocks += [f"not filed on the server: {error}" for error in self.recording_errors]
        return printable("\n\n".join([*blocks, f"{self.status:<5} {self.headline()}"]))


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `report` holds the cases that had finished."""

    def __init__(self, report: ReplayReport) -> None:
        super().__init__(report.headline())
        self.report = report


def _causes(check: ReplayCheck) -> list[str]:
    return list(dict.fromkeys(finding.cause for finding in check.findings if finding.cause))


def _only_repeats(check: ReplayCheck, shown: Counter[str]) -> bool:
    own = [finding for finding in check.findings if not finding.excused]
    return bool(own) and all(shown[finding.cause or ""] >= _CASES_SHOWN_PER_CAUSE for finding in own)
