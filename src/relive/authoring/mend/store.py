"""Where a suite is kept: what it would be after some edits, and writing those."""

from functools import partial

from msgspec import structs

from relive.authoring.baseline_upkeep import renewed_entry
from relive.authoring.mend.changes import Edits
from relive.data.findings import CaseBaseline
from relive.formats.fixture import from_bytes
from relive.rules.rule import Table
from relive.suites.case import Case, CaseRecordings
from relive.suites.keys import merge, read_case_keys
from relive.suites.sharing import sharing
from relive.suites.suite import Suite


class Store:
    suite: Suite
    defaults: Table

    def table_of(self, case: Case) -> Table:
        """The case's own keys."""
        raise NotImplementedError

    def pooled(self, case: Case) -> list[str | None]:
        """For each recording that it has under `also`, the case whose change would change it."""
        return []

    def write(self, edits: Edits) -> None:
        """All of them or none, and none if someone else has edited what they rest on."""
        raise NotImplementedError

    def cases_after(self, edits: Edits) -> dict[str, Case]:
        """The whole suite as it would be, in memory."""
        cases = self.suite.cases
        if edits != Edits():
            cases = sharing([self.case_after(case, edits) for case in cases])
        return {case.id: case for case in cases}

    def case_after(self, case: Case, edits: Edits) -> Case:
        """One case as it would be, with no shared answers."""
        keys = case.keys
        if edits.tools or edits.keys or case.id in edits.tables:
            own = edits.table(case.id, self.table_of(case), self.defaults)
            keys = read_case_keys(merge(edits.defaults(self.defaults), own), case.place)
        return structs.replace(case, keys=keys, shared=None, read=partial(self._read, case, edits.recordings))

    def entry_after(self, entry: CaseBaseline, case: Case, edits: Edits) -> CaseBaseline | None:
        """What is still true of the case's entry in the baseline."""
        if case.id in edits.tables:
            return None
        is_renewed = case.id in edits.recordings
        return renewed_entry(entry, case, self.case_after(case, edits)) if is_renewed else entry

    def _read(self, case: Case, new: dict[str, bytes]) -> CaseRecordings:
        old = case.read()
        pooled = {at: new[id] for at, id in enumerate(self.pooled(case)) if id in new}
        if case.id not in new and not pooled:
            return old
        own = from_bytes(new[case.id]) if case.id in new else old.own
        also = [from_bytes(pooled[at]) if at in pooled else each for at, each in enumerate(old.also)]
        return CaseRecordings(own, also, old.start_at)
