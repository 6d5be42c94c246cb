"""`relive update`: working out how to mend a suite's drift. Nothing here changes the suite."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from relive.authoring.mend.fetching import Fetcher
from relive.authoring.mend.trial_folder import cases_after
from relive.data.findings import ReplayCheck
from relive.data.settings import ToolSettings
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.run.agents import Agent
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner
from relive.suites.case import Case
from relive.suites.folder import SUITE_FILE, also_path, read_cases
from relive.suites.suite_file import with_rules

# An agent that stops at its first miss shows one rename in each round.
_MOST_ROUNDS = 12
_RANK = {"PASS": 0, "DRIFT": 1, "FAIL": 2}
_ACCEPT = "pass --accept CASE if that is right"
Settings = dict[str, dict[str, Any]]
Checks = dict[str, ReplayCheck]


class Plan(Struct):
    """`before` and `after` are the verdicts by case id, without and with the changes in `files`."""

    before: Checks
    after: Checks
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
        self._new_reads: dict[str, set[str]] = {}
        self._called: set[str] = set()

    def plan(self) -> Plan:
        """The changes that mend drift, hide no failure and leave no case worse than it was."""
        before = self._replay(self._cases)
        protected = {id for id, check in before.items() if check.status == "FAIL"} - self._accepted
        self._mend(dict(before), protected)
        after, refusal = self._try_changes(before)
        if greened := [self._cases[id].name for id in sorted(protected) if after[id].status != "FAIL"]:
            refusal = f"it would hide the failure of {', '.join(greened)}"
        if refusal:
            return Plan(before, before, {}, [f"nothing was changed, since {refusal}; {_ACCEPT}"])
        left = [f"{self._cases[id].name}: {line}" for id, lines in self._left.items() for line in lines]
        return Plan(before, after, self._files(), left)

    def _try_changes(self, before: Checks) -> tuple[Checks, str | None]:
        """Replay the whole folder as it would be, and withdraw fetched answers until no case is worse.

        Returns the verdicts, and a reason to write nothing if that does not help.
        """
        earlier = dict(before)
        while files := self._files():
            with cases_after(self._folder, files) as cases:
                after = self._verdicts(cases, self._options)
            # A case that was not selected shares the suite's settings, and may be answered from these files.
            unknown = {id for id, check in after.items() if id not in earlier and not check.passed}
            earlier |= self._verdicts([c for c in read_cases(self._folder) if c.id in unknown], self._options)
            worse = [id for id in earlier if _RANK[after[id].status] > _RANK[earlier[id].status]]
            if not (worse := [id for id in worse if id not in self._accepted]):
                return {id: after[id] for id in before}, None
            if not self._recordings:
                return before, f"it would make {', '.join(after[id].name for id in worse)} worse"
            for id in [id for id in worse if id in self._recordings] or list(self._recordings):
                check = after[id if id in worse else worse[0]]
                why = (check.failures or check.drift)[0].partition("\n")[0]
                self._left[id] = [
                    f"the fetched answers would turn {check.name} to {check.status} ({why}); {_ACCEPT}"
                ]
                del self._recordings[id]
        return before, None

    def _mend(self, checks: Checks, protected: set[str]) -> None:
        tried: set[str] = set()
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

    def _files(self) -> dict[Path, bytes]:
        files = {self._folder / (id + SUFFIX): to_bytes(each) for id, each in self._recordings.items()}
        if settings := self._new_settings():
            tools = {name: {k: (v, "") for k, v in each.items()} for name, each in settings.items()}
            files = {self._folder / SUITE_FILE: with_rules(self._folder, {}, tools), **files}
        return files

    def _new_settings(self) -> Settings:
        reads = {name: {"writes": False} for id in self._recordings for name in sorted(self._new_reads[id])}
        return {name: reads.get(name, {}) | self._settings.get(name, {}) for name in self._settings | reads}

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
                undeclared = (call.name for call in calls if fetcher.is_undeclared(call.name))
                self._new_reads.setdefault(id, set()).update(undeclared)
            self._left[id] = list(dict.fromkeys(fetcher.left_out()))
        return mended

    def _replay(self, ids: Iterable[str]) -> Checks:
        attempts: list[list[Any]] = []
        checks = self._run(list(ids), self._options, lambda attempt: attempts.append(attempt.stubs.log))
        self._called.update(call.name for log in attempts for call in log)
        return checks

    def _run(self, ids: list[str], options: RunOptions, watch: Any) -> Checks:
        return self._verdicts([self._amended(id) for id in ids], options, watch)

    def _verdicts(self, cases: list[Case], options: RunOptions, watch: Any = None) -> Checks:
        with Runner(self._agent, options, ReplayCase, watch=watch) as runner:
            return {cases[each.index].id: each.check for each in runner.run(cases)}

    def _amended(self, id: str) -> Case:
        """The case as it will be once the changes so far are written."""
        case = self._cases[id]
        tools = dict(case.keys.tools)
        for name, settings in self._new_settings().items():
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
