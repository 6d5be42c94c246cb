"""A suite folder, as `update` and `accept` change it."""

from pathlib import Path

from relive.authoring.mend.changes import Edits
from relive.authoring.mend.store import Store
from relive.formats.files import ABSENT, fingerprint, finish_replacing, write_together
from relive.formats.fixture import SUFFIX
from relive.rules.rule import Table
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, also_path, read_defaults, read_text
from relive.suites.suite import open_suite
from relive.suites.suite_file import rewritten, table_in, with_rules


class SuiteFolder(Store):
    def __init__(self, folder: Path) -> None:
        finish_replacing(folder)
        self._folder = folder
        # Before the cases are read, so that any later edit shows.
        paths = (path for end in (SUFFIX, ".toml") for path in folder.glob(f"*{end}"))
        self._seen = {path.name: fingerprint(path) for path in paths}
        self.suite, self.defaults = open_suite(folder), read_defaults(folder)

    def table_of(self, case: Case) -> Table:
        return table_in(self._case_text(case.id), case.place)

    def pooled(self, case: Case) -> list[str | None]:
        own = self._folder / (case.id + SUFFIX)
        paths = [path for path in self._also(case) if path != own]
        return [path.name.removesuffix(SUFFIX) if path.parent == self._folder else None for path in paths]

    def files(self, edits: Edits) -> dict[Path, bytes]:
        files = {self._folder / SUITE_FILE: with_rules(self._folder, {}, edits.tools)} if edits.tools else {}
        files |= {self._folder / (id + SUFFIX): fixture for id, fixture in edits.recordings.items()}
        for id in edits.tables:
            path, old = self._folder / (id + CASE_SUFFIX), self._case_text(id)
            files[path] = rewritten(old, edits.table(id, table_in(old, path)), path).encode()
        return files

    def write(self, edits: Edits) -> None:
        read = [id + end for id in (*edits.recordings, *edits.tables) for end in (SUFFIX, CASE_SUFFIX)]
        seen = {name: self._seen.get(name, ABSENT) for name in (SUITE_FILE, *read)}
        write_together(self.files(edits), self._folder, seen)

    def unused_fixtures(self) -> list[Path]:
        """Recordings in sub-folders that no case pools. One at the top of the folder is a case itself."""
        used = {path.resolve() for case in self.suite.cases for path in self._also(case)}
        below = (
            path for path in sorted(self._folder.glob(f"[!.]*/**/*{SUFFIX}")) if path.resolve() not in used
        )
        return [path for path in below if not (path.parent / SUITE_FILE).exists()]

    def _also(self, case: Case) -> list[Path]:
        return [also_path(self._folder, entry, case.place) for entry in case.keys.also]

    def _case_text(self, id: str) -> str:
        path = self._folder / (id + CASE_SUFFIX)
        return read_text(path) if path.exists() else ""
