"""Which attempts a run makes: the repeats of each case, and the reruns that its gate asks for."""

import threading
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import note_of
from relive.formats.recording import Recording
from relive.run.gate.repeats import combine
from relive.run.options import RunOptions
from relive.suites.baseline import gate_of, is_gated, unmeasured
from relive.suites.case import Case

# A small suite keeps its sessions, which may have come over the network.
_MOST_KEPT = 200


class CaseResult(Struct):
    """A case's verdict. `index` is its position in the run; `trace` is there, masked, if it was asked for."""

    index: int
    check: ReplayCheck
    trace: Recording | None = None


class Job(Struct):
    """One attempt to make. `repeat` counts from 0."""

    index: int
    case: Case
    repeat: int


class Jobs:
    """Any thread may use it. One that reports an attempt must ask for the next, which may be a rerun."""

    def __init__(self, cases: Sequence[Case], options: RunOptions) -> None:
        self._cases = cases
        self._options = options
        self._planned = (
            Job(index, case, repeat) for index, case in enumerate(cases) for repeat in range(options.repeat)
        )
        self._reruns: deque[Job] = deque()
        self._gathered: dict[int, list[CaseResult]] = {}
        self._lock = threading.Lock()

    def take(self) -> Job | None:
        with self._lock:
            return self._reruns.popleft() if self._reruns else next(self._planned, None)

    def put_back(self, job: Job) -> None:
        """In place of reporting an attempt that does not count."""
        self._reruns.append(job)

    def report(self, result: CaseResult) -> CaseResult | None:
        """Gives the case's result, if this was its last attempt."""
        index, options, case = result.index, self._options, self._cases[result.index]
        with self._lock:
            results = self._gathered.setdefault(index, [])
            results.append(result)
            if len(results) < options.repeat:
                return None
        checks = [each.check for each in results]
        gate = gate_of(case, options.model) if options.baseline else None
        if gate and gate.wants_another([note_of(each) for each in checks]):
            self._reruns.append(Job(index, case, len(checks)))
            return None
        del self._gathered[index]
        check = verdict_of(case, checks, options)
        if case.folder is not None or len(self._cases) > _MOST_KEPT:
            case.release()
        shown = next(each for each in results if each.check.trace_diff is check.trace_diff)
        return CaseResult(index, check, shown.trace)


def verdict_of(case: Case, checks: Sequence[ReplayCheck], options: RunOptions) -> ReplayCheck:
    """What these attempts come to, under the suite's baseline if the run uses it."""
    gate = gate_of(case, options.model) if options.baseline else None
    check = combine(checks, case.keys.pass_threshold, gate, options.repeat)
    if gate is None and options.baseline and is_gated(case, options.model):
        check.against_baseline = unmeasured(case)
    return check
