"""A scenario set, as `accept` changes it: a new session for each case, and its item pointed to it."""

import re
from typing import Any

from msgspec import Struct

from relive.authoring.mend.changes import Edits
from relive.authoring.mend.store import Store
from relive.data.errors import ReliveError
from relive.formats.files import uninterrupted
from relive.formats.fixture import from_bytes
from relive.remote.connection import ServerError, segment
from relive.remote.task_sets import find_task_set
from relive.remote.uploads import store_session
from relive.rules.rule import Table
from relive.suites.case import Case
from relive.suites.suite import Suite
from relive.suites.task_keys import SESSION, TRACE, set_defaults, task_table, to_metadata
from relive.values.display import count

# What `store_session` adds to an id that is taken.
_DIGEST = re.compile(r"@[0-9a-f]{12}$")
_SETS, _ITEMS = "/v2/datasets", "/dataset-items"
_CONTENT = ("input", "expectedOutput", "metadata", "sourceTraceId", "sourceObservationId")
Row = dict[str, Any]


class _Save(Struct):
    """The set itself, or one of its items."""

    route: str
    key: str
    before: Row
    after: Row


class ServerSet(Store):
    def __init__(self, suite: Suite) -> None:
        assert suite.scenario_set is not None
        self._server, self._held = suite.scenario_set.server, suite.scenario_set.held
        self.suite = suite
        self.defaults = set_defaults(self._held.metadata, f"scenario set {self._held.name!r}")

    def table_of(self, case: Case) -> Table:
        assert case.task is not None
        return task_table(case.task, case.place)

    def write(self, edits: Edits) -> None:
        """Sessions go first, and change no case. The old ones stay, since earlier runs point to them."""
        cases = [case for case in self.suite.cases if case.id in edits.recordings]
        sessions = [self._store(case, edits.recordings[case.id]) for case in cases]
        name, saves = self._held.name, []
        # Read before the check, so that an edit after it shows in the version.
        if edits.tools:
            saves.append(_Save(_SETS, name, self._read_row(_SETS, name), {"metadata": self._settings(edits)}))
        for case, session in zip(cases, sessions, strict=True):
            item = self._read_row(_ITEMS, case.id)
            saves.append(_Save(_ITEMS, case.id, item, self._item(case, item, session, edits)))
        self._refuse_if_edited(cases)
        with uninterrupted():
            for done, save in enumerate(saves):
                try:
                    self._send(save, save.after, save.before)
                except ServerError as error:
                    raise ReliveError(f"{error}; {self._undo(saves[: done + 1])}") from None

    def _store(self, case: Case, fixture: bytes) -> str:
        recording = from_bytes(fixture)
        recording.session_id = _DIGEST.sub("", recording.session_id)
        return store_session(self._server, recording, case.keys.redact).session_id

    def _settings(self, edits: Edits) -> Row:
        metadata = self._held.metadata or {}
        tools = to_metadata({"tools": edits.defaults(self.defaults)["tools"]})
        nested = metadata.get("defaults") or {}
        return metadata | ({"defaults": nested | tools} if "tools" in nested else tools)

    def _item(self, case: Case, item: Row, session_id: str, edits: Edits) -> Row:
        """The item with its new session and keys. All else in it stays, whoever put it there."""
        assert case.task is not None
        table, edited = edits.table(case.id, self.table_of(case)), edits.tables.get(case.id, {})
        # A trace's id belongs to the old session. The edit has the turn that it stood for.
        replaced = {_bare(key) for key in (*edited, SESSION, TRACE)}
        kept = {key: value for key, value in case.task.metadata.items() if _bare(key) not in replaced}
        given = to_metadata({key: table[key] for key in edited if key in table})
        return {
            "input": item.get("input"),
            "expectedOutput": None if "expected" in edited else item.get("expectedOutput"),
            "metadata": {**kept, **given, SESSION: session_id},
        }

    def _read_row(self, route: str, key: str) -> Row:
        return self._server.find(f"{route}/{segment(key)}") or {}

    def _send(self, save: _Save, content: Row, replaced: Row) -> None:
        """Only over the version that was read, where the server has versions."""
        body = {"name": save.key, "metadata": content.get("metadata")}
        if save.route == _ITEMS:
            body = {
                "datasetName": self._held.name,
                "id": save.key,
                **{key: content.get(key) for key in _CONTENT},
            }
        headers = {"If-Match": f'"{replaced["version"]}"'} if "version" in replaced else None
        self._server.send("POST", save.route, body, headers=headers)

    def _undo(self, saves: list[_Save]) -> str:
        """Put back what is still as this run saved it, and say how that went. The cases need the settings."""
        for undone, save in enumerate(reversed(saves)):
            try:
                now = self._read_row(save.route, save.key)
                if all(now.get(key) == value for key, value in save.after.items()):
                    self._send(save, save.before, now)
            except ServerError:
                left = count(len(saves) - undone, "change")
                return f"up to {left} stayed, each whole, so run it again for the rest"
        return "no case was accepted, so run it again"

    def _refuse_if_edited(self, cases: list[Case]) -> None:
        now = find_task_set(self._server, self._held.id)
        tasks = {task.id: task for task in now.tasks} if now else {}
        edited = [f"the case {case.name!r}" for case in cases if tasks.get(case.id) != case.task]
        if now is None or now.metadata != self._held.metadata:
            edited.append("a setting of the set")
        if edited:
            raise ReliveError(f"{edited[0]} was changed meanwhile, so no case was; run it again")


def _bare(key: str) -> str:
    """The same for `maxCalls` and `max_calls`."""
    return key.replace("_", "").lower()
