"""The gate's verdict on a pytest session. Its input is plain data, which xdist carries to the controller."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import pytest
from msgspec import Struct

from relive.data.findings import ReplayCheck, printable
from relive.data.gate.baseline import notes_of
from relive.data.gate.verdict import GateVerdict

_COLOURS = {"worse": "red", "undecided": "yellow", "not worse": "green"}


class PlaceInRun(Struct):
    """A test's place in a run. Each test function is a run, for each value of its other parameters."""

    run: str
    case: str
    planned: int
    suite_size: int


def places(cases: Mapping[str, tuple[str, int]]) -> dict[str, dict[str, Any]]:
    """From the name of each collected test's case and the size of its suite. Both are by the test's id."""
    runs, seen = {}, Counter[tuple[str, str]]()
    for test, (case, _) in cases.items():
        function = test.partition("[")[0]
        seen[function, case] += 1
        runs[test] = function if seen[function, case] == 1 else f"{function} ({seen[function, case]})"
    sizes = Counter(runs.values())
    return {
        test: msgspec.to_builtins(PlaceInRun(run, cases[test][0], sizes[run], cases[test][1]))
        for test, run in runs.items()
    }


def brief(check: ReplayCheck) -> Any:
    """What the gate needs of a result."""
    kept = ReplayCheck(
        "", check.status, notes=notes_of(check), reruns=check.reruns, against_baseline=check.against_baseline
    )
    return msgspec.to_builtins(kept)


def _failed_test(node_id: str, reason: str) -> pytest.TestReport:
    path, _, name = node_id.partition("::")
    return pytest.TestReport(node_id, (path, None, name), {}, "failed", reason, "call")


class SessionGate:
    def __init__(self) -> None:
        self._runs: dict[str, PlaceInRun] = {}
        self._results: dict[str, dict[str, ReplayCheck]] = defaultdict(dict)
        self._skipped: dict[str, set[str]] = defaultdict(set)
        self._verdicts: dict[str, GateVerdict] = {}

    def add(self, place: Any, check: Any, is_skipped: bool) -> None:
        """A test that was skipped, or expected to fail, is no part of the run."""
        test = msgspec.convert(place, PlaceInRun)
        self._runs[test.run] = test
        if is_skipped:
            self._skipped[test.run].add(test.case)
        elif check is not None:
            self._results[test.run][test.case] = msgspec.convert(check, ReplayCheck)

    def finish(self) -> Iterator[pytest.TestReport]:
        """A rise across the suite fails no case, so it is reported as a failed test of its own."""
        for run, results in self._results.items():
            if any(check.against_baseline for check in results.values()):
                planned = self._runs[run].planned - len(self._skipped[run])
                scope = "the chosen cases" if planned < self._runs[run].suite_size else ""
                ordered = dict(sorted(results.items()))
                verdict = self._verdicts[run] = GateVerdict.of(ordered, planned - len(results), scope)
                if verdict.rises:
                    yield _failed_test(f"{run}[(the run)]", printable(verdict.explain()))

    def show(self, terminal: Any) -> None:
        for run, results in sorted(self._results.items()):
            if (verdict := self._verdicts.get(run)) is None:
                terminal.line(f"relive: {run} did not use its suite's baseline, and got plain verdicts")
                continue
            colour = {_COLOURS[verdict.answer]: True}
            terminal.section(f"relive: {run}", bold=True, **colour)
            terminal.line(printable(verdict.sentence()), **colour)
            attempts = sum(len(check.notes) for check in results.values())
            terminal.line(printable(f"{verdict.explain()}\nattempts: {attempts:,}".lstrip()))
