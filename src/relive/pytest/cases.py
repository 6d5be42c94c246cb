"""Running a test function once for each case, and holding it to the case's verdict."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from os import PathLike
from typing import Any

import pytest
from msgspec import structs

from relive.capture.leases import Lease
from relive.data.errors import ReliveError, SuiteError
from relive.data.findings import AgainstBaseline, Finding, ReplayCheck
from relive.pytest.failures import is_own_failure
from relive.run.agents.exits import exits_guarded
from relive.run.attempt import Attempt
from relive.run.replay_case import AttemptLog, ReplayCase
from relive.stubs.stubs import Stubs
from relive.suites.suite import Suite, open_suite
from relive.values.exceptions import message_of

_SEVERITY = ("PASS", "DRIFT", "FAIL")


def _gravity(check: ReplayCheck) -> tuple[int, int, bool]:
    return _SEVERITY.index(check.status), _SEVERITY.index(check.counts_as), check.against_baseline is not None


def parametrised(test: Callable[..., Any], source: str | PathLike[str], connection: dict[str, Any]) -> Any:
    try:
        if tuple(map(int, re.findall(r"\d+", pytest.__version__)[:2])) < (7, 4):
            raise SuiteError(f"replay_cases needs pytest 7.4 or later, and this is {pytest.__version__}")
        suite = open_suite(source, **connection)
        if not suite.cases:
            raise SuiteError(f"{source}: the suite has no cases, so it would test nothing; add some")
    except ReliveError as error:
        raise pytest.Collector.CollectError(str(error)) from None
    tests = {each.public: each for each in (CaseTest(suite, at) for at in range(len(suite.cases)))}

    @wraps(test)
    def run(*args: Any, **kwargs: Any) -> None:
        with tests[kwargs["case"]].judged() as running:
            running.returned = test(*args, **kwargs)

    @wraps(test)
    async def arun(*args: Any, **kwargs: Any) -> None:
        with tests[kwargs["case"]].judged() as running:
            running.returned = await test(*args, **kwargs)

    wrapper = arun if inspect.iscoroutinefunction(test) else run
    vars(wrapper)["relive_tests"] = tests
    return pytest.mark.parametrize("case", list(tests), ids=suite.names)(wrapper)


class CaseTest:
    """Watches the attempts that one test makes at one case. The plugin reads `check` afterwards."""

    def __init__(self, suite: Suite, index: int) -> None:
        self.case, self.name = suite.cases[index], suite.names[index]
        self.suite, self.scenario_set = suite, suite.scenario_set
        self._attempts = AttemptLog()
        self._attempts.on_verdict = self._keep
        self.public = ReplayCase(self.case, self._attempts)
        self.reset()

    def reset(self) -> None:
        self.check: ReplayCheck | None = None
        self.attempt: Attempt | None = None
        """The attempt that `check` is about."""
        self.returned: Any = None
        self._ran: object = None
        self._calls_judged: dict[Stubs, int] = {}
        self._attempts.latest = None
        if self.case.folder is not None:
            self.case.release()

    @contextmanager
    def judged(self) -> Iterator["CaseTest"]:
        __tracebackhide__ = True
        attempts = self._attempts
        self.reset()
        self.public.stubs()
        try:
            # Decorated tools go to whichever stubs the test made last.
            lease = Lease(lambda: attempts.latest.stubs if attempts.latest else None, of_test=True)
            with exits_guarded(), lease:
                yield self
        except (Exception, SystemExit, pytest.fail.Exception) as error:
            self.check = self._verdict(error)
            error.add_note(f"\n{self.check.explain()}")
            raise
        self.check = self._verdict(None)
        if not self.check.passed:
            # The plugin turns this into DRIFT where it is one. Without the plugin, drift is never green.
            pytest.fail(self.check.explain(), pytrace=False)

    def _keep(self, attempt: Attempt, check: ReplayCheck, ran: object) -> None:
        """The last verdict counts. But a second look at the same agent cannot improve on the first."""
        self._calls_judged[attempt.stubs] = len(attempt.stubs.log)
        if self.check is not None and self.attempt is not None and self._ran is not None:
            same_agent = ran == self._ran or (ran is None and attempt.stubs is self.attempt.stubs)
            if same_agent and _gravity(check) < _gravity(self.check):
                return
        self.attempt, self.check, self._ran = attempt, check, ran

    def _verdict(self, error: BaseException | None) -> ReplayCheck:
        latest, earlier = self._attempts.latest, self.check
        assert latest is not None
        if earlier is None or (latest.stubs.log and latest.stubs not in self._calls_judged):
            if error is None and self.returned is None and not latest.stubs.log:
                message = "the test neither called a tool nor checked the case, so it tested nothing"
                latest.stubs.note(
                    Finding("violation", "never_ran", message, fix="assert case.run(agent).passed")
                )
            self.public.check(self.returned)
        attempt, check = self.attempt, self.check
        assert attempt is not None and check is not None
        if len(attempt.stubs.log) > self._calls_judged[attempt.stubs]:
            check = attempt.verdict()
        if error is None or check.status == "FAIL" or not (check.passed or is_own_failure(error, earlier)):
            return check
        message = f"the test failed: {type(error).__name__}: {message_of(error)}".partition("\n")[0]
        own = attempt.redactor().value(Finding("violation", "crash", message, cause=message))
        # The baseline measured the agent, and excuses nothing that the test itself asks for.
        judged = check.against_baseline and AgainstBaseline("unmeasured", "the test itself failed")
        return structs.replace(check, status="FAIL", findings=[own, *check.findings], against_baseline=judged)
