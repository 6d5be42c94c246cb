"""A scenario set, as `accept` changes it: a new session for each case, and its item pointed to it."""

from typing import Any

from relive.authoring.mend.changes import Edits
from relive.authoring.mend.store import Store
from relive.data.errors import ReliveError
from relive.formats.files import uninterrupted
from relive.formats.fixture import from_bytes
from relive.remote.connection import ServerError
from relive.remote.scenario_sets import STALE, StoredSet, find_set, save_changes
from relive.remote.uploads import first_id, store_session
from relive.rules.rule import Table
from relive.suites.case import Case
from relive.suites.set_baseline import baseline_of_set, remeasured
from relive.suites.suite import Suite
from relive.suites.task_keys import edited_item, kept_keys, set_defaults, task_table, to_metadata

_MEANWHILE = "was changed meanwhile, so no case was; run it again"


class ServerSet(Store):
    def __init__(self, suite: Suite) -> None:
        assert suite.scenario_set is not None
        self._server, self._held = suite.scenario_set.server, suite.scenario_set.held
        self.suite = suite
        self._unmeasured: list[str] = []
        self.defaults = set_defaults(self._held.metadata, f"scenario set {self._held.name!r}")

    def table_of(self, case: Case) -> Table:
        assert case.task is not None
        return task_table(case.task, case.place)

    def write(self, edits: Edits) -> None:
        """Sessions go first, and change no case. The old ones stay, since earlier runs point to them."""
        cases = [case for case in self.suite.cases if case.id in edits.recordings]
        items = {case.id: self._item(case, edits) for case in cases}
        settings = kept_keys(self._held.metadata) | to_metadata(edits.defaults(self.defaults))
        held = self._unless_edited(cases)
        try:
            with uninterrupted():
                save_changes(self._server, held, settings if edits.tools else None, items)
        except ServerError as error:
            if error.status == STALE:
                raise ReliveError(f"the set {_MEANWHILE}") from None
            raise

    def unmeasured(self) -> list[str]:
        """After a write: the names of the cases that lost their entry in the baseline."""
        return self._unmeasured

    def _item(self, case: Case, edits: Edits) -> dict[str, Any]:
        assert case.task is not None
        recording = from_bytes(edits.recordings[case.id])
        recording.session_id = first_id(recording.session_id)
        session = store_session(self._server, recording, case.keys.redact).session_id
        table = {"name": case.name, **edits.table(case.id, self.table_of(case), self.defaults)}
        task = remeasured(case.task, lambda entry: self.entry_after(entry, case, edits))
        if case.gate and not baseline_of_set([task]):
            self._unmeasured.append(case.name)
        return edited_item(task, table, session)

    def _unless_edited(self, cases: list[Case]) -> StoredSet:
        """The set as it is now. Other servers have no versions, so the content is compared."""
        now = find_set(self._server, self._held.id)
        if now is None or now.metadata != self._held.metadata:
            raise ReliveError(f"a setting of the set {_MEANWHILE}")
        tasks = {task.id: task for task in now.tasks}
        for case in cases:
            if tasks.get(case.id) != case.task:
                raise ReliveError(f"the case {case.name!r} {_MEANWHILE}")
        return now
