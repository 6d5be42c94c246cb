"""A suite folder, as `update` and `accept` change it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from relive.authoring.baseline_upkeep import updated
from relive.authoring.mend.changes import Edits, Loosening
from relive.authoring.mend.store import Store
from relive.data.errors import SuiteError
from relive.data.gate.baseline import Baseline
from relive.formats.files import ABSENT, fingerprint, finish_replacing, write_together
from relive.formats.fixture import SUFFIX
from relive.rules.rule import Table
from relive.suites.baseline import baseline_text, read_baseline
from relive.suites.case import Case
from relive.suites.folder import (
    BASELINE_FILE,
    CASE_SUFFIX,
    SUITE_FILE,
    also_path,
    read_cases,
    read_defaults,
    read_text,
)
from relive.suites.suite import Suite, open_suite
from relive.suites.suite_file import Place, comment_beside, rewritten, table_in, with_rules


class SuiteFolder(Store):
    """If the whole baseline is to be replaced, the old one may be damaged, as by a merge."""

    def __init__(self, folder: Path, *, replaces_baseline: bool = False) -> None:
        finish_replacing(folder)
        self.folder = folder
        # Before the cases are read, so that any later edit shows.
        paths = (path for end in (SUFFIX, ".toml", BASELINE_FILE) for path in folder.glob(f"*{end}"))
        self._seen = {path.name: fingerprint(path) for path in paths}
        try:
            self.baseline = read_baseline(folder)
        except SuiteError:
            if not replaces_baseline:
                raise
            self.baseline, self.suite = None, Suite.of(str(folder), read_cases(folder))
        else:
            self.suite = open_suite(folder)
        self.defaults = read_defaults(folder)

    def table_of(self, case: Case) -> Table:
        return table_in(self._text(case.id + CASE_SUFFIX), case.place)

    def pooled(self, case: Case) -> list[str | None]:
        own = self.folder / (case.id + SUFFIX)
        paths = [path for path in self._also(case) if path != own]
        return [path.name.removesuffix(SUFFIX) if path.parent == self.folder else None for path in paths]

    def line(self, case_id: str | None, place: Place) -> Loosening:
        """As it stands in a case's file, or in the suite's. Its value is None if that has no such line."""
        name = SUITE_FILE if case_id is None else case_id + CASE_SUFFIX
        value: Any = table_in(text := self._text(name), self.folder / name)
        for step in place:
            value = (value or {}).get(step)
        return Loosening(case_id, place, value, comment_beside(text, place) or "")

    def fingerprints(self, case: Case) -> list[str]:
        """Of the files that the case was read from."""
        return [*self._rests_on([case.id]).values(), *map(fingerprint, self._also(case))]

    def files(self, edits: Edits) -> dict[Path, bytes]:
        """All but the baseline."""
        folder, files = self.folder, {}
        if edits.tools or edits.keys:
            files[folder / SUITE_FILE] = with_rules(folder, edits.keys, edits.tools)
        files |= {folder / (id + SUFFIX): fixture for id, fixture in edits.recordings.items()}
        for id in edits.tables:
            path, old = folder / (id + CASE_SUFFIX), self._text(id + CASE_SUFFIX)
            table = edits.table(id, table_in(old, path), self.defaults)
            files[path] = rewritten(old, table, path, edits.evidence.get(id)).encode()
        return files

    def write(self, edits: Edits, measured: Baseline | None = None, ids: Collection[str] = ()) -> None:
        """`measured` replaces what the baseline says of the cases with these `ids`."""
        files, seen = self.files(edits), self._rests_on([*edits.recordings, *edits.tables, *ids])
        if (baseline := self._baseline_after(edits, measured, ids)) and baseline != self.baseline:
            files[self.folder / BASELINE_FILE] = baseline_text(baseline)
        seen[BASELINE_FILE] = self._seen.get(BASELINE_FILE, ABSENT)
        write_together(files, self.folder, seen)

    def _baseline_after(
        self, edits: Edits, measured: Baseline | None, ids: Collection[str]
    ) -> Baseline | None:
        if (old := self.baseline) is None or (measured and measured.model != old.model):
            return measured
        new = {id: measured.cases.get(id) for id in ids} if measured else {}
        changed = (case for case in self.suite.cases if case.id in old.cases and case.id not in new)
        entries = {case.id: self.entry_after(old.cases[case.id], case, edits) for case in changed}
        return updated(old, {**entries, **new}, {case.id for case in self.suite.cases})

    def unmeasured(self) -> list[str]:
        """After a write: the names of the cases that lost their entry."""
        old, new = (each.cases if each else {} for each in (self.baseline, read_baseline(self.folder)))
        return [case.name for case in self.suite.cases if case.id in old and case.id not in new]

    def unused_fixtures(self) -> list[Path]:
        """Recordings in sub-folders that no case pools. One at the top of the folder is a case itself."""
        used = {path.resolve() for case in self.suite.cases for path in self._also(case)}
        below = (
            path for path in sorted(self.folder.glob(f"[!.]*/**/*{SUFFIX}")) if path.resolve() not in used
        )
        return [path for path in below if not (path.parent / SUITE_FILE).exists()]

    def _rests_on(self, ids: Collection[str]) -> dict[str, str]:
        names = (SUITE_FILE, *(id + end for id in ids for end in (SUFFIX, CASE_SUFFIX)))
        return {name: self._seen.get(name, ABSENT) for name in names}

    def _also(self, case: Case) -> list[Path]:
        return [also_path(self.folder, entry, case.place) for entry in case.keys.also]

    def _text(self, name: str) -> str:
        return read_text(path) if (path := self.folder / name).exists() else ""
