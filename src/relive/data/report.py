"""The verdicts of one run."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct, structs

from relive.data.causes import shared_causes
from relive.data.errors import FormatError
from relive.data.findings import AgainstBaseline, ReplayCheck, Status, mean_scores, printable, show_scores
from relive.data.gate.baseline import notes_of
from relive.data.gate.cases import NOT_IN_BASELINE, gates_of_report
from relive.data.gate.upgrade import in_todays_terms
from relive.data.gate.verdict import GateVerdict

if TYPE_CHECKING:
    from relive.data.comparison import Comparison

BASELINE = "baseline"
"""The one of a report's `options` that says which baseline the run was held to, or why to none."""
_MOST_ERRORS_NAMED = 20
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
    options: dict[str, str] = {}
    """The agent, and each option that can change a verdict and was not at its default, as text."""
    filter: str | None = None
    """How the cases were chosen, if they are only some of the suite's."""
    not_run: list[str] = []
    """The names of the `unfinished` cases."""
    stopped_by: str | None = None
    gate: GateVerdict | None = None
    """Whether the run is worse than its baseline, if it was held to one."""
    version: int = 2
    code: str | None = None
    """The fingerprint of the code and options, if the run is a shard or is stored on a server."""
    suite_fingerprint: str | None = None
    """The same for the suite's rules and recordings."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ReplayReport":
        """Read what `save` or `relive run --json` wrote."""
        try:
            document = json.loads(Path(path).read_bytes())
            if not isinstance(document, dict) or "results" not in document:
                raise ValueError("it has no results")
            return msgspec.convert({"version": 1} | document, cls)
        except OSError as error:
            raise FormatError(f"{path}: cannot read: {error.strerror}; check the path") from None
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise FormatError(f"{path}: not a report ({error}); write one with relive run --json") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON, to be a later run's baseline."""
        Path(path).write_text(json.dumps(msgspec.to_builtins(self), indent=1) + "\n", encoding="utf-8")

    def compare(self, baseline: "ReplayReport | str | os.PathLike[str]") -> "Comparison":
        """This run against an earlier one, or its JSON file. The result is false on a regression."""
        from relive.data.comparison import changed_settings, compare

        earlier = baseline if isinstance(baseline, ReplayReport) else ReplayReport.load(baseline)
        gate = self.held_to(earlier).gate if self.results.keys() & earlier.results.keys() else None
        comparison = compare(self._results_of(earlier), self.results, self.unfinished, gate)
        comparison.settings = changed_settings(earlier.settings(), self.settings())
        return comparison

    def held_to(self, earlier: "ReplayReport") -> "ReplayReport":
        """A copy with that run as its baseline."""
        gates, held = gates_of_report(self._results_of(earlier)), structs.replace(self, results={})
        for name, check in self.results.items():
            gate = gates.get(name)
            judged = gate.judge(notes_of(check)) if gate else AgainstBaseline("unmeasured", NOT_IN_BASELINE)
            held.results[name] = structs.replace(check, against_baseline=judged)
        held.apply_gate()
        return held

    def _results_of(self, earlier: "ReplayReport") -> dict[str, ReplayCheck]:
        return in_todays_terms(earlier.results, self.results) if earlier.version == 1 else earlier.results

    def apply_gate(self) -> None:
        """Draw the gate's verdict from the results' `against_baseline`."""
        parts = ["shard {} of {}".format(*self.shard)] if self.shard and self.is_partial_shard else []
        parts += ["the chosen cases"] if self.filter else []
        scope = " of ".join(parts)
        self.gate = GateVerdict.of(self.results, self.unfinished, scope, is_shard=self.is_partial_shard)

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
    def is_partial_shard(self) -> bool:
        return self.shard is not None and self.shard[1] > 1

    @property
    def status(self) -> Status | Literal["INCOMPLETE"]:
        """Of the whole run, so one shard of several is INCOMPLETE even when it is `ok`."""
        counted = {check.counts_as for check in self.results.values()}
        if "FAIL" in counted or (self.gate and self.gate.rises):
            return "FAIL"
        if self.unfinished or self.is_partial_shard:
            return "INCOMPLETE"
        return "DRIFT" if "DRIFT" in counted else "PASS"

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

    @property
    def pass_hat_k(self) -> dict[int, float]:
        """With repeats: for each k, the chance that k attempts at a case all pass."""
        if not any(check.planned_attempts[1:] for check in self.results.values()):
            return {}
        from relive.data.statistics import pass_hat_k, passes

        return pass_hat_k([passes(check) for check in self.results.values()])

    def __bool__(self) -> bool:
        """Unlike `ok`, false after drift, and after a regression in which no case failed."""
        has_drifted = any(check.counts_as == "DRIFT" for check in self.results.values())
        return self.ok and self.status != "FAIL" and not has_drifted

    def causes(self) -> list[tuple[str, int]]:
        """Each cause that several cases share, with their number. Root causes come first."""
        return [(cause.text, len(cause.cases)) for cause in shared_causes(self.results)]

    def settings(self) -> dict[str, str]:
        """What the run was made with, by name."""
        known = {"model": self.model, "user": "" if self.user == "recorded" else self.user, "llm": self.llm}
        return {name: text for name, text in (known | self.options).items() if text}

    def figures(self) -> dict[str, str]:
        """The run's measures besides its verdicts, as every report words them."""
        checks = self.results.values()
        paired = [check for check in checks if check.tokens and check.recorded_tokens]
        tokens = sum(check.tokens for check in paired), sum(check.recorded_tokens for check in paired)
        used = sum(check.tokens for check in checks)
        requests = sum(check.llm_calls for check in checks)
        llm_tokens = f", {self.llm_tokens:,} tokens" if self.llm_tokens else ""
        steps = (step for check in checks for step in check.trace_diff.steps if step.at_model)
        at_model = sorted({step.tool for step in steps})
        attempts = sum(len(check.attempts) or 1 for check in checks)
        reruns = sum(check.reruns for check in checks)
        figures = {
            "attempts": self.gate and f"{attempts:,}, with {reruns:,} rerun{'s' * (reruns != 1)}",
            "answered at the model": ", ".join(at_model),
            "pass^k": ", ".join(f"pass^{k} {chance:.1%}" for k, chance in self.pass_hat_k.items()),
            "mean scores": show_scores(self.scores),
            "tokens": "{:,}, against {:,} in the recordings".format(*tokens)
            if paired
            else used and f"{used:,}",
            "llm": requests
            and f"{requests:,} request{'s' * (requests != 1)}{llm_tokens}, apart from the agent's",
        }
        return {name: str(text) for name, text in figures.items() if text}

    def caveats(self) -> list[str]:
        """Why this report does not speak for the whole suite."""
        caveats = []
        if self.unfinished:
            planned = self.unfinished + len(self.results)
            cases = f"no result for {self.unfinished:,} of the {planned:,} planned cases"
            caveats.append(f"{cases}: {self.stopped_by}" if self.stopped_by else cases)
        if self.shard and self.is_partial_shard:
            caveats.append(
                "shard {} of {} only; relive merge gives the whole run's verdict".format(*self.shard)
            )
        if self.filter:
            caveats.append(f"filtered by {self.filter}, so it says nothing of the suite's other cases")
        return caveats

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
            if check.status != "FAIL" and _only_repeats(check, shown):
                if not check.passed:
                    repeats.setdefault(check.status, []).append(check.name)
            elif check.findings or check.is_flaky:
                blocks.append(check.explain())
                shown.update({finding.cause for finding in check.findings})
        blocks += [f"{status} for the same causes: {', '.join(names)}" for status, names in repeats.items()]
        if causes_shared := self.causes():
            blocks.append("\n".join(f"{cause}: {count} cases" for cause, count in causes_shared))
        chosen = [
            f"{name} {text}" for name, text in self.settings().items() if name not in ("agent", "model")
        ]
        notes = [f"run with: {'; '.join(chosen)}"] if chosen else []
        notes += [f"{name}: {text}" for name, text in self.figures().items()]
        blocks += filter(None, ["\n".join(notes), "\n".join(self.upload_errors()), "\n".join(self.caveats())])
        if self.gate:
            blocks = [self.gate.sentence(), *blocks, *filter(None, [self.gate.explain()])]
        return printable("\n\n".join([*blocks, f"{self.status:<5} {self.headline()}"]))

    def upload_errors(self) -> list[str]:
        """The first of `recording_errors` as lines. An outage gives one for every case."""
        lines = [f"not filed on the server: {error}" for error in self.recording_errors[:_MOST_ERRORS_NAMED]]
        more = len(self.recording_errors) - len(lines)
        return [*lines, f"not filed on the server: {more:,} more"] if more else lines


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `report` holds the cases that had finished."""

    def __init__(self, report: ReplayReport) -> None:
        super().__init__(report.headline())
        self.report = report


def _only_repeats(check: ReplayCheck, shown: Counter[str]) -> bool:
    own = [finding for finding in check.findings if not finding.excused]
    return bool(own) and all(shown[finding.cause] >= _CASES_SHOWN_PER_CAUSE for finding in own)
