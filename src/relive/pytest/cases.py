"""Running a test function once for each case, and holding it to the case's verdict."""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from os import PathLike
from typing import Any

import pytest

from relive.model.calls import Outcome
from relive.model.errors import ReliveError, SuiteError
from relive.model.findings import Finding, ReplayCheck
from relive.model.recording import Recording
from relive.suites.case import ReplayCase
from relive.suites.replay_trace import Exchange, replay_recording
from relive.suites.source import suite
from relive.values.exceptions import message_of


def parametrised(test: Callable[..., Any], source: str | PathLike[str], connection: dict[str, Any]) -> Any:
    try:
        cases = suite(source, **connection)
        if not len(cases):
            raise SuiteError(f"{source}: the suite has no cases, so it would test nothing; add some")
    except ReliveError as error:
        raise pytest.Collector.CollectError(str(error)) from None
    trials = {case: Trial(case, cases._open_filer) for case in cases}

    @wraps(test)
    def run(*args: Any, **kwargs: Any) -> None:
        with trials[kwargs["case"]].judged() as trial:
            trial.returned = test(*args, **kwargs)

    @wraps(test)
    async def arun(*args: Any, **kwargs: Any) -> None:
        with trials[kwargs["case"]].judged() as trial:
            trial.returned = await test(*args, **kwargs)

    wrapper = arun if inspect.iscoroutinefunction(test) else run
    vars(wrapper)["relive_trials"] = trials
    return pytest.mark.parametrize("case", list(cases), ids=cases._names)(wrapper)


class Trial:
    """One test's run of one case. The plugin reads `check` afterwards."""

    def __init__(self, case: ReplayCase, open_filer: Any) -> None:
        self.case = case
        self.open_filer = open_filer
        self.check: ReplayCheck | None = None
        self.returned: Any = None
        self._started = 0

    @contextmanager
    def judged(self) -> Iterator["Trial"]:
        __tracebackhide__ = True
        case = self.case
        self.check, self.returned, case._judged, self._started = None, None, None, time.time_ns()
        try:
            with case._lease():
                yield self
        except (Exception, pytest.fail.Exception) as error:
            self.check = self._verdict(error)
            error.add_note(f"\n{self.check.explain()}")
            raise
        self.check = self._verdict(None)
        if not self.check.passed:
            # The plugin turns this into DRIFT where it is one. Without the plugin, drift is never green.
            pytest.fail(self.check.explain(), pytrace=False)

    def _verdict(self, error: BaseException | None) -> ReplayCheck:
        case = self.case
        stubs = case._latest
        assert stubs is not None
        if case._judged is None:
            if error is None and self.returned is None and not stubs.log:
                message = "the test neither called a tool nor checked the case, so it tested nothing"
                stubs.note(Finding("violation", "never_ran", message, fix="assert case.run(agent).passed"))
            case.check(self.returned)
        assert case._judged is not None
        check, outcome = case._judged
        if len(stubs.log) > check.calls:
            check = case._judge(stubs.evidence(), outcome)
        if error is not None and check.passed:
            crash = f"the test failed: {type(error).__name__}: {message_of(error)}"
            check = case._judge(stubs.evidence(), Outcome(outcome.replies, crash))
        return check

    def trace(self) -> Recording | None:
        stubs, judged = self.case._latest, self.case._judged
        if stubs is None or judged is None:
            return None
        reply = next(reversed(judged[1].replies), None)
        exchange = Exchange(self.case.prompt, self._started, 0, reply, time.time_ns())
        return replay_recording(self.case.name, [exchange], stubs, None)

    def release(self) -> None:
        self.case._latest = self.case._judged = None
        if self.case._folder is not None:
            self.case._release()
