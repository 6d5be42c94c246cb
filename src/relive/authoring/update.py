"""`relive update`: working out how to mend a suite's drift. Nothing here writes a file."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from relive.authoring.fetching import Fetcher
from relive.cases.case import Case
from relive.cases.folder import SUITE_FILE, also_path, read_cases
from relive.cases.suite_file import with_tool_settings
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.model.findings import ReplayCheck
from relive.model.settings import ToolSettings
from relive.run.agents import Agent
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner

# An agent that stops at its first miss shows one rename in each round.
_MOST_ROUNDS = 12
Settings = dict[str, dict[str, Any]]


class Plan(Struct):
    """`before` and `after` are the verdicts by case id, without and with the changes in `files`."""

    before: dict[str, ReplayCheck]
    after: dict[str, ReplayCheck]
    files: dict[Path, bytes] = {}
    left: list[str] = []


class Updater:
    def __init__(
        self,
        folder: Path,
        cases: Sequence[Case],
        agent: Agent,
        options: RunOptions,
        accept: Collection[str],
    ) -> None:
        self._folder = folder
        self._cases = {case.id: case for case in cases}
        self._agent = agent
        self._options = options
        self._accepted = {case.id for case in cases if case.name in accept or case.id in accept}
        self._settings: Settings = {}
        self._recordings: dict[str, Recording] = {}
        self._left: dict[str, list[str]] = {}
        self._called: set[str] = set()

    def plan(self) -> Plan:
        before = self._replay(self._cases)
        checks = dict(before)
        tried: set[str] = set()
        protected = {id for id, check in before.items() if check.status == "FAIL"} - self._accepted
        for _ in range(_MOST_ROUNDS):
            if renames := self._renames(check for id, check in checks.items() if id not in protected):
                for tool, settings in renames.items():
                    known = self._settings.setdefault(tool, {})
                    arguments = {**known.get("renamed_args", {}), **settings.get("renamed_args", {})}
                    known.update(settings, **({"renamed_args": arguments} if arguments else {}))
                checks |= self._replay([id for id, check in checks.items() if not check.passed])
                tried.clear()
                continue
            drifting = [id for id, check in checks.items() if check.drift and id not in protected | tried]
            drifting = [id for id in drifting if checks[id].status == "DRIFT" or id in self._accepted]
            tried.update(drifting)
            if not (mended := self._fetch(drifting)):
                break
            checks |= self._replay(mended)
        left = [f"{self._cases[id].name}: {line}" for id, lines in self._left.items() for line in lines]
        if greened := [self._cases[id].name for id in sorted(protected) if checks[id].status != "FAIL"]:
            reason = f"nothing was changed, since it would hide the failure of {', '.join(greened)}"
            return Plan(before, before, {}, [f"{reason}; pass --accept CASE if that is right"])
        return Plan(before, checks, self._files(), left)

    def _files(self) -> dict[Path, bytes]:
        files = {self._folder / (id + SUFFIX): to_bytes(each) for id, each in self._recordings.items()}
        if self._settings:
            files = {self._folder / SUITE_FILE: with_tool_settings(self._folder, self._settings), **files}
        return files

    def _renames(self, checks: Iterable[ReplayCheck]) -> Settings:
        """The renames that the findings propose, that are new, and that nothing contradicts."""
        proposals: dict[str, list[dict[str, Any]]] = {}
        for finding in (finding for check in checks for finding in check.findings):
            for tool, repair in finding.repair.items():
                if renaming := {
                    key: repair[key] for key in ("renamed_from", "renamed_args") if key in repair
                }:
                    proposals.setdefault(tool, []).append(renaming)
        old_names = {
            tool: {each.get("renamed_from") for each in found} - {None} for tool, found in proposals.items()
        }
        renames: Settings = {}
        for tool, found in proposals.items():
            olds = set(old_names[tool])
            rivals = any(olds & others for name, others in old_names.items() if name != tool)
            pairs = {pair for each in found for pair in each.get("renamed_args", {}).items()}
            ambiguous = len(olds) > 1 or rivals or len(dict(pairs)) < len(pairs)
            # A tool that the agent still calls was not renamed, however alike the two look.
            if ambiguous or olds & self._called:
                continue
            known = self._settings.get(tool, {})
            settings: dict[str, Any] = (
                {"renamed_from": olds.pop()} if olds - {known.get("renamed_from")} else {}
            )
            if new_pairs := pairs - known.get("renamed_args", {}).items():
                settings["renamed_args"] = dict(sorted(new_pairs))
            if settings:
                renames[tool] = settings
        return renames

    def _fetch(self, ids: list[str]) -> list[str]:
        fetchers: dict[str, Fetcher] = {}

        def watch(attempt: Attempt) -> None:
            fetchers[attempt.case.id] = Fetcher(attempt.stubs, attempt.case.keys.redact)

        self._run(ids, structs.replace(self._options, miss_policy="passthrough"), watch)
        mended = []
        for id in ids:
            fetcher, case = fetchers[id], self._cases[id]
            if (calls := fetcher.fetched()) and not case.loaded().missing:
                self._recordings[id] = fetcher.extended(calls)
                mended.append(id)
                for name in {call.name for call in calls if fetcher.is_undeclared(call.name)}:
                    self._settings.setdefault(name, {})["writes"] = False
            self._left[id] = list(dict.fromkeys(fetcher.left_out()))
        return mended

    def _replay(self, ids: Iterable[str]) -> dict[str, ReplayCheck]:
        attempts: list[list[Any]] = []
        checks = self._run(list(ids), self._options, lambda attempt: attempts.append(attempt.stubs.log))
        self._called.update(call.name for log in attempts for call in log)
        return checks

    def _run(self, ids: list[str], options: RunOptions, watch: Any) -> dict[str, ReplayCheck]:
        with Runner(self._agent, options, ReplayCase, watch=watch) as runner:
            return {ids[each.index]: each.check for each in runner.run([self._amended(id) for id in ids])}

    def _amended(self, id: str) -> Case:
        """The case as it will be once the changes so far are written."""
        case = self._cases[id]
        tools = dict(case.keys.tools)
        for name, settings in self._settings.items():
            old = tools.get(name, ToolSettings())
            arguments = {**old.renamed_args, **settings.get("renamed_args", {})}
            tools[name] = structs.replace(old, **{**settings, "renamed_args": arguments})
        amended = structs.replace(case, keys=structs.replace(case.keys, tools=tools))
        if id in self._recordings:
            return amended.with_recordings(structs.replace(case.read(), own=self._recordings[id]))
        return amended


def unused_fixtures(folder: Path) -> list[Path]:
    """Recordings in sub-folders that no case pools. One at the top of the folder is a case itself."""
    cases = read_cases(folder)
    used = {also_path(folder, entry, case.place).resolve() for case in cases for entry in case.keys.also}
    below = (path for path in sorted(folder.glob(f"*/**/*{SUFFIX}")) if path.resolve() not in used)
    return [path for path in below if not (path.parent / SUITE_FILE).exists()]
