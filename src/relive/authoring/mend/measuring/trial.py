"""The attempts of a measurement, to be judged under one list of changes after another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from relive.authoring.mend.changes import Approval, Change, Edits, ToolSetting
from relive.authoring.mend.folder import SuiteFolder
from relive.authoring.mend.measuring.journal import KeptAttempt
from relive.authoring.mend.measuring.judging import Judged, judged
from relive.suites.case import Case


class Trial(Struct, dict=True):
    """Cases go by their ids."""

    store: SuiteFolder
    names: dict[str, str]
    attempts: dict[str, list[KeptAttempt]]
    renames: list[ToolSetting]
    left: list[str]
    """What was not changed, with the reason."""
    approval: Approval

    def under(self, changes: Sequence[Change], ids: Iterable[str]) -> Iterator[tuple[Case, list[Judged]]]:
        """One case at a time, so that a large suite's memory stays flat."""
        cases = self.store.cases_after(Edits.of(changes))
        for id in ids:
            yield cases[id], [judged(kept, cases[id]) for kept in self.attempts[id]]
            cases[id].release()

    def with_and_without(
        self, changes: Sequence[Change], others: Sequence[Change], ids: Sequence[str]
    ) -> Iterator[list[tuple[Judged, Judged]]]:
        """For each case, its attempts under both. A proposal is kept only if that makes a difference."""
        for (_, loose), (_, strict) in zip(self.under(changes, ids), self.under(others, ids), strict=True):
            yield list(zip(loose, strict, strict=True))

    @cached_property
    def passes(self) -> dict[str, list[bool]]:
        """With nothing but the renames."""
        return {case.id: [each.passed for each in all] for case, all in self.under(self.renames, self.names)}

    @property
    def troubled(self) -> list[str]:
        return [id for id, passes in self.passes.items() if not all(passes)]
