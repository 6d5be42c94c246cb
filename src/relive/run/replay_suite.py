"""`relive.ReplaySuite`: the public face of a suite."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from relive.data.report import ReplayReport
from relive.run.agents.function import Agent, AnyAgent
from relive.run.options import RunOptions, require_llm_for_judges
from relive.run.replay_case import ReplayCase, case_behind
from relive.run.reporting import RunRequest, report_run
from relive.run.runner import Runner
from relive.suites.suite import Suite, open_scenario_set


class ReplaySuite:
    """Iterable, sized, and indexed by a case's name, id or position."""

    def __init__(self, cases: Iterable[ReplayCase] | Suite, *, name: str | None = None) -> None:
        self._cases = [ReplayCase(case) for case in cases.cases] if isinstance(cases, Suite) else list(cases)
        self._suite = cases if isinstance(cases, Suite) else Suite.of(name, [*map(case_behind, self._cases)])
        self.name = self._suite.name

    @classmethod
    def from_task_set(cls, name_or_id: str, **connection: Any) -> "ReplaySuite":
        """A scenario set on the server. `connection` is `host`, the two keys and `timeout_seconds`."""
        return cls(open_scenario_set(name_or_id, **connection))

    def __repr__(self) -> str:
        return f"<ReplaySuite {self.name!r}: {len(self)} cases>"

    def __iter__(self) -> Iterator[ReplayCase]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)

    def __contains__(self, key: object) -> bool:
        return key in self._cases or self._suite.index_of(key) is not None

    def __getitem__(self, key: str | int) -> ReplayCase:
        index = key if isinstance(key, int) else self._suite.index_of(key)
        if index is None:
            raise KeyError(f"no case is named {key!r}; the suite has {', '.join(self._suite.names[:10])}")
        return self._cases[index]

    def run(
        self, agent: AnyAgent, *, record: bool | None = None, run_name: str | None = None, **options: Any
    ) -> ReplayReport:
        """Replay `agent(prompt, tools)`, sync or async, against every case. `RunOptions` has the options."""
        request = RunRequest(record=record, run_name=run_name)
        with self._runner(RunOptions(agent=agent, **options), record) as runner:
            return report_run(self._suite, runner.run(self._suite.cases), runner.options, request)

    async def arun(
        self, agent: AnyAgent, *, record: bool | None = None, run_name: str | None = None, **options: Any
    ) -> ReplayReport:
        """`run`, with an async agent on the caller's event loop."""
        import asyncio

        from relive.run.agents.event_loop import AgentLoop

        loop, request = AgentLoop(asyncio.get_running_loop()), RunRequest(record=record, run_name=run_name)
        with self._runner(RunOptions(agent=agent, **options), record, loop=loop) as runner:
            results = runner.run(self._suite.cases)
            return await asyncio.to_thread(report_run, self._suite, results, runner.options, request)

    def snapshot(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write a folder that runs with no server, and return the paths of its cases' recordings."""
        from relive.suites.snapshot import write_snapshot
        from relive.suites.sync.fetching import snapshot_set

        if held := self._suite.scenario_set:
            return snapshot_set(held, self._suite.cases, Path(directory)).warned()
        return write_snapshot(self._suite.cases, Path(directory)).warned()

    def _runner(self, options: RunOptions, record: bool | None, **rest: Any) -> Runner:
        require_llm_for_judges(self._suite.cases, options.llm)
        public = dict(zip(self._suite.cases, self._cases, strict=True))
        return Runner(
            Agent(options.agent), options, public.__getitem__, traces=self._suite.uploads_runs(record), **rest
        )


def run_suite(suite: ReplaySuite, agent: AnyAgent, **options: Any) -> ReplayReport:
    """`suite.run(agent, ...)` as a function."""
    return suite.run(agent, **options)
