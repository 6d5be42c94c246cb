"""A set of cases, and running an agent against them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relive.model.errors import SuiteError
from relive.model.findings import ReplayCheck
from relive.model.report import ReplayReport
from relive.suites.agents import Agent
from relive.suites.case import ReplayCase
from relive.suites.options import Assertion, RunOptions
from relive.suites.run_record import OpenFiler, gather, git_commit, new_run_name
from relive.suites.runner import Finished, Runner
from relive.world.policy import Fallback, Local, MissPolicy

if TYPE_CHECKING:
    from relive.suites.loop import AgentLoop


class ReplaySuite:
    """Iterable, sized, and indexed by a case's name, id or position."""

    def __init__(self, cases: Iterable[ReplayCase], *, name: str | None = None) -> None:
        self.name = name
        self._cases = list(cases)
        self._names = _unique([case.name for case in self._cases])
        self._open_filer: OpenFiler | None = None

    @classmethod
    def from_task_set(cls, name_or_id: str, **connection: Any) -> "ReplaySuite":
        """A scenario set on the server. `connection` is `host`, the two keys and `timeout_seconds`."""
        from relive.suites.scenario_sets import load_scenario_set

        name, cases, open_filer = load_scenario_set(name_or_id, **connection)
        loaded = cls(cases, name=name)
        loaded._open_filer = open_filer
        return loaded

    def __repr__(self) -> str:
        return f"<ReplaySuite {self.name!r}: {len(self)} cases>"

    def __iter__(self) -> Iterator[ReplayCase]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)

    def __contains__(self, key: object) -> bool:
        return key in self._names or any(key in (case, case.id) for case in self._cases)

    def __getitem__(self, key: str | int) -> ReplayCase:
        if isinstance(key, int):
            return self._cases[key]
        for names in (self._names, [case.id for case in self._cases]):
            if key in names:
                return self._cases[names.index(key)]
        raise KeyError(f"no case is named {key!r}; the suite has {', '.join(self._names[:10])}")

    def run(
        self,
        agent: Callable[..., Any],
        *,
        miss_policy: MissPolicy = "error",
        record: bool | None = None,
        run_name: str | None = None,
        local: Local | None = None,
        fallback: Fallback | None = None,
        concurrency: int = 1,
        timeout_seconds: float | None = None,
        repeat: int = 1,
        model: str = "live",
        assertions: Assertion | Sequence[Assertion] = (),
    ) -> ReplayReport:
        """Replay `agent(prompt, tools)`, sync or async, against every case."""
        options = RunOptions(
            miss_policy, local, fallback, concurrency, timeout_seconds, repeat, model, assertions
        )
        return self._run(self._runner(agent, options, record), record, run_name)

    async def arun(
        self,
        agent: Callable[..., Any],
        *,
        record: bool | None = None,
        run_name: str | None = None,
        **options: Any,
    ) -> ReplayReport:
        """`run`, with an async agent on the caller's event loop."""
        import asyncio

        from relive.suites.loop import AgentLoop

        runner = self._runner(agent, RunOptions(**options), record, AgentLoop(asyncio.get_running_loop()))
        try:
            return await asyncio.to_thread(self._run, runner, record, run_name)
        finally:
            runner.stop()

    def snapshot(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write a folder that runs with no server, and return the paths of its cases' recordings."""
        from relive.suites.writing import snapshot

        return snapshot(self._cases, Path(directory))

    def _subset(self, indexes: Iterable[int]) -> "ReplaySuite":
        """Some of the cases, under the names that they have in the whole suite."""
        subset = ReplaySuite((), name=self.name)
        for index in indexes:
            subset._cases.append(self._cases[index])
            subset._names.append(self._names[index])
        subset._open_filer = self._open_filer
        return subset

    def _files_runs(self, record: bool | None) -> bool:
        return self._open_filer is not None and record is not False

    def _runner(
        self,
        agent: Callable[..., Any],
        options: RunOptions,
        record: bool | None,
        loop: "AgentLoop | None" = None,
    ) -> Runner:
        return Runner(Agent(agent), options, traces=self._files_runs(record), loop=loop)

    def _run(self, runner: Runner, record: bool | None, run_name: str | None) -> ReplayReport:
        try:
            return self._report(runner.run(self._cases), runner.options.model, record, run_name)
        finally:
            runner.stop()

    def _report(
        self,
        results: Iterable[Finished],
        model: str,
        record: bool | None,
        run_name: str | None,
        on_result: Callable[[ReplayCheck], None] | None = None,
    ) -> ReplayReport:
        if not self._cases:
            raise SuiteError("the suite has no cases, so a run would test nothing; pin a session first")
        report = ReplayReport(run_name=run_name, suite=self.name, git_commit=git_commit(), model=model)
        filer = None
        if self._open_filer is not None and self._files_runs(record):
            report.run_name = run_name or new_run_name()
            filer = self._open_filer(report)
        elif record:
            report.recording_errors.append(
                "only a suite from the server has a place for runs; relive push it"
            )
        return gather(self._cases, self._names, results, report, filer, on_result)


def _unique(names: list[str]) -> list[str]:
    """Equal names are numbered, so that no result replaces another."""
    taken, last_number, unique = set(names), {}, []
    for name in names:
        candidate = name
        if name not in last_number:
            last_number[name] = 1
        else:
            while candidate in taken:
                last_number[name] += 1
                candidate = f"{name} ({last_number[name]})"
            taken.add(candidate)
        unique.append(candidate)
    return unique


def run_suite(suite: ReplaySuite, agent: Callable[..., Any], **options: Any) -> ReplayReport:
    """`suite.run(agent, ...)` as a function."""
    return suite.run(agent, **options)
