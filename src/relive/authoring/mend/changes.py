"""The kinds of change that `update` and `accept` make, and what a list of them comes to."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from relive.authoring.mend.causes import Cause
from relive.data.findings import Finding, ReplayCheck
from relive.rules.rule import Table
from relive.suites.inheriting import inherited_entries, with_inherited, without_inherited
from relive.suites.keys import merge
from relive.suites.suite_file import Place

Checks = dict[str, ReplayCheck]
"""Verdicts by case id."""


class Edits(Struct):
    """What a store is to hold. Cases go by their ids."""

    tools: dict[str, dict[str, tuple[Any, str]]] = {}
    """Settings for the whole suite, each with its evidence."""
    tables: dict[str, Table] = {}
    recordings: dict[str, bytes] = {}
    keys: dict[str, tuple[Any, str]] = {}
    """Case keys for the whole suite, each with its evidence."""
    evidence: dict[str, dict[Place, str]] = {}
    """For lines of `tables`."""

    @classmethod
    def of(cls, changes: Iterable["Change"]) -> "Edits":
        edits = cls()
        for change in changes:
            change.add_to(edits)
        return edits

    def defaults(self, old: Table) -> Table:
        tools = {name: {key: value for key, (value, _) in each.items()} for name, each in self.tools.items()}
        keys = {key: value for key, (value, _) in self.keys.items()}
        return merge(old, keys | ({"tools": tools} if tools else {}))

    def table(self, case_id: str, old: Table, defaults: Table) -> Table:
        """An edit gives a whole list. One that added to the suite's goes on doing so, if it still can."""
        merged = merge(with_inherited(defaults, old), self.tables.get(case_id, {}))
        whole = {key: value for key, value in merged.items() if value is not None}
        return without_inherited(whole, inherited_entries(defaults, old) or {})


class Change(Struct, eq=False):
    case_id: str | None
    """The case that it comes with. The changes of one case are made or withdrawn together."""

    def add_to(self, edits: Edits) -> None:
        raise NotImplementedError


class ToolSetting(Change):
    """Settings of one tool for the whole suite, such as a rename."""

    tool: str
    settings: dict[str, Any]
    evidence: str = ""

    def add_to(self, edits: Edits) -> None:
        commented = {key: (value, self.evidence) for key, value in self.settings.items()}
        edits.tools.setdefault(self.tool, {}).update(commented)


class Loosening(Change):
    """One line that allows what varied between attempts. It is the suite's, unless it names a case."""

    place: Place
    value: Any
    evidence: str

    def add_to(self, edits: Edits) -> None:
        *holder, key = self.place
        if self.case_id is None:
            settings = edits.tools.setdefault(holder[-1], {}) if holder else edits.keys
            settings[key] = self.value, self.evidence
        else:
            line = {"tools": {holder[-1]: {key: self.value}}} if holder else {key: self.value}
            RuleEdit(self.case_id, line).add_to(edits)
            edits.evidence.setdefault(self.case_id, {})[self.place] = self.evidence


class _RecordingChange(Change):
    case_id: str
    fixture: bytes

    def add_to(self, edits: Edits) -> None:
        edits.recordings[self.case_id] = self.fixture


class FetchedAnswers(_RecordingChange):
    """A case's recording, with real answers to reads that it lacked."""


class NewRecording(_RecordingChange):
    """A replay, in place of its case's recording."""

    has_model_calls: bool


class RuleEdit(Change):
    """Keys for a case's own table. None removes one."""

    case_id: str
    table: Table

    def add_to(self, edits: Edits) -> None:
        edits.tables[self.case_id] = merge(edits.tables.get(self.case_id, {}), self.table)


class Approval(Struct):
    """What a command may change, and the failures that the user says are meant."""

    renews: bool
    """Replays become recordings, as in `accept`. Otherwise the recordings gain answers, as in `update`."""
    case_ids: Collection[str] = ()
    causes: Collection[str] = ()


class Review(Struct):
    """What the latest replay of one case showed."""

    id: str
    name: str
    check: ReplayCheck
    called: set[str]
    doubtful: list[Finding]
    """Its findings of a rename that may be a change of meaning."""
    changes: list[Change] = []
    """Those that would make the replay its recording."""
    causes: list[Cause] = []
    needs_naming: bool = False
    assumed: list[str] = []
    """The tools that have an assumed answer in the new recording."""
    reason: str | None = None
    """Why the case cannot change, named or not."""
    caveat: str | None = None
    """Why a named case that changes is still not green under the recorded model."""
