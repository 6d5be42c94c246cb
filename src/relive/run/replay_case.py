"""`relive.ReplayCase`: the public face of a case and of the attempts that a user makes at it."""

import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any

from relive.data.errors import SuiteError
from relive.data.findings import Finding, ReplayCheck
from relive.data.history import Message
from relive.data.settings import Task
from relive.formats.recording import Recording
from relive.run.agents.external import ExternalAgent
from relive.run.agents.function import Agent, AnyAgent
from relive.run.attempt import Attempt
from relive.run.options import RunOptions, require_llm_for_judges
from relive.run.runner import Runner
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import Fallback, Local, MissPolicy, StubOptions
from relive.suites.case import Case
from relive.suites.start import prompt_of
from relive.values.plain import fresh


class AttemptLog:
    """The attempts made through one `ReplayCase`. pytest reads it to hold a test to its verdict."""

    def __init__(self) -> None:
        self.latest: Attempt | None = None
        self.on_verdict: Callable[[Attempt, ReplayCheck, object], None] = lambda *_: None
        """Gets each verdict, with what was run: the agent and its options, or None for `check`."""


class ReplayCase:
    """One regression test. Made by `suite(...)` or `ReplayCase.from_recording(...)`."""

    def __init__(self, case: Case, attempts: AttemptLog | None = None) -> None:
        self.name = case.name
        self.id = case.id
        self._case = case
        self._attempts = attempts or AttemptLog()

    @classmethod
    def from_recording(cls, recording: Recording, *, name: str | None = None, **keys: Any) -> "ReplayCase":
        """A case in memory. `keys` are those of a case file; `also` holds recordings or fixture paths."""
        case = Case.of_recording(recording, name, keys)
        case.loaded()
        return cls(case)

    def __repr__(self) -> str:
        return f"<ReplayCase {self.name!r}>"

    @property
    def prompt(self) -> Any:
        """The case's own prompt, or the first recorded message that it sends."""
        if self._case.keys.prompt is not None:
            return fresh(self._case.keys.prompt)
        loaded = self._case.loaded()
        return next(map(prompt_of, loaded.recording.traces[loaded.start :]), None)

    @property
    def prompts(self) -> list[Any]:
        """Every message that a run sends, in order."""
        return [self.prompt] if self._case.keys.prompt is not None else self._case.loaded().prompts

    @property
    def expected(self) -> Any:
        keys = self._case.keys
        return self._case.loaded().contract.expected if keys.output_exact else keys.expected

    @property
    def task(self) -> Task:
        case = self._case
        if case.task is not None:
            return case.task
        source = {"sourceSessionId": case.loaded().recording.session_id}
        return Task(self.id, self.name, case.keys.prompt, case.keys.expected, source)

    @property
    def history(self) -> list[Message]:
        """The recorded conversation before `start_at`."""
        return self._case.loaded().history

    @property
    def state(self) -> Any:
        """The checkpoint state at `start_at`, or None."""
        return fresh(self._case.loaded().state)

    def recording(self) -> Recording:
        return self._case.recording()

    def stubs(
        self,
        *,
        miss_policy: MissPolicy = "error",
        local: Local | None = None,
        fallback: Fallback | None = None,
        model: str = "live",
        allow_hosts: Collection[str] = (),
    ) -> Stubs:
        """A fresh world, which `check` will judge."""
        self._attempts.latest = attempt = Attempt(
            self._case, StubOptions(miss_policy, local, fallback, model, allow_hosts)
        )
        return attempt.stubs

    def check(
        self, output: Any = None, *, called_tools: Iterable[str] | None = None, stubs: Stubs | None = None
    ) -> ReplayCheck:
        """Judge the latest stubs, or the given ones, with any calls that `called_tools` adds to them."""
        case, latest = self._case, self._attempts.latest
        stubs = stubs or (latest.stubs if latest else None)
        if stubs is None and called_tools is None:
            raise SuiteError(
                f"{case.place}: nothing to check; run the agent on case.stubs(), or pass called_tools"
            )
        if isinstance(called_tools, str):
            raise SuiteError(f"{case.place}: called_tools takes a list of names, like [{called_tools!r}]")
        attempt = Attempt(case, stubs=stubs)
        attempt.start_nanos = latest.start_nanos if latest else attempt.start_nanos
        attempt.report_calls(called_tools or ())
        evidence = attempt.evidence()
        if inspect.isawaitable(output) or inspect.isgenerator(output) or inspect.isasyncgen(output):
            if inspect.iscoroutine(output):
                output.close()
            message = "the agent's result was never awaited or read, so the agent did not run"
            evidence.notes.append(Finding("violation", "never_ran", message, fix="pass its result to check"))
            output = None
        attempt.answered(self.prompt, output)
        check = attempt.verdict(evidence)
        self._attempts.on_verdict(attempt, check, None)
        return check

    def run(self, agent: AnyAgent, **options: Any) -> ReplayCheck:
        """Replay an agent through every turn of this case. `options` are those of `suite.run`."""
        attempts = self._attempts

        def keep(attempt: Attempt) -> None:
            attempts.latest = attempt

        require_llm_for_judges([self._case], options.get("llm"))
        # A report names a model. A function's name would only tell tests of one agent apart.
        named = agent if isinstance(agent, ExternalAgent) and agent.report_settings() else None
        with Runner(Agent(agent), RunOptions(agent=named, **options), lambda _: self, watch=keep) as runner:
            (result,) = runner.run([self._case])
        assert attempts.latest is not None
        attempts.on_verdict(attempts.latest, result.check, (agent, options))
        return result.check


def case_behind(public: ReplayCase) -> Case:
    return public._case
