"""A suite: cases with a name each, from a folder or from a scenario set on the server."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from relive.data.errors import NoSuiteError, SessionLoadError, SuiteError
from relive.suites.baseline import gated, read_baseline
from relive.suites.case import Case
from relive.suites.folder import read_cases
from relive.suites.known_tools import KnownTools
from relive.suites.sharing import sharing

if TYPE_CHECKING:
    from relive.suites.scenario_sets import ScenarioSet


class Suite(Struct, frozen=True):
    name: str | None
    cases: list[Case]
    names: list[str]
    """Each case's name in reports. Equal names are numbered, so that no result replaces another."""
    scenario_set: "ScenarioSet | None" = None
    """Where its runs are stored, if it came from the server."""
    whole: list[Case] = []
    """All cases, also in a subset."""

    @classmethod
    def of(cls, name: str | None, cases: list[Case], scenario_set: "ScenarioSet | None" = None) -> "Suite":
        tools = KnownTools([case.recordings for case in cases])
        cases = [case if case.known_tools else structs.replace(case, known_tools=tools) for case in cases]
        return cls(name, sharing(cases), _unique([case.name for case in cases]), scenario_set, cases)

    def subset(self, indexes: Iterable[int]) -> "Suite":
        """Some of the cases, under the names that they have in the whole suite."""
        kept = list(indexes)
        return structs.replace(self, cases=[self.cases[i] for i in kept], names=[self.names[i] for i in kept])

    def index_of(self, key: object) -> int | None:
        """The position of the case with this name, or else this id."""
        for names in (self.names, [case.id for case in self.cases]):
            if isinstance(key, str) and key in names:
                return names.index(key)
        return None

    def uploads_runs(self, record: bool | None) -> bool:
        return self.scenario_set is not None and record is not False


def open_suite(source: str | os.PathLike[str], **connection: Any) -> Suite:
    """A folder gives a local suite; any other string is the name or id of a scenario set on the server."""
    if os.path.isdir(source):  # noqa: PTH112
        return Suite.of(os.fspath(source), gated(read_cases(Path(source)), read_baseline(Path(source))))
    # A folder needs nothing that talks to a server.
    from relive.formats.missing import MissingPath
    from relive.remote.settings import NotConfiguredError

    if os.path.exists(source):  # noqa: PTH110
        raise SuiteError(f"{source}: not a folder; make a suite with: relive pin SOURCE --to FOLDER")
    missing = MissingPath(os.fspath(source), "folder")
    if not isinstance(source, str):
        raise NoSuiteError(missing.text)
    try:
        return open_scenario_set(source, **connection)
    except NotConfiguredError as error:
        raise NoSuiteError(missing.with_no_server("a scenario set", error.cure)) from None
    except SessionLoadError as error:
        if missing.is_surely_a_path or isinstance(error, NoSuiteError):
            error.args = (f"{missing.text}, and {error}",)
        raise


def open_scenario_set(name_or_id: str, **connection: Any) -> Suite:
    from relive.suites.scenario_sets import load_scenario_set
    from relive.suites.set_baseline import baseline_of_set

    scenario_set, cases = load_scenario_set(name_or_id, **connection)
    held = scenario_set.held
    return Suite.of(held.name, gated(cases, baseline_of_set(held.tasks)), scenario_set)


def _unique(names: list[str]) -> list[str]:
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
