"""Finished attempts on disk, one file each, so that none is paid for twice."""

import json
import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from relive.authoring.mend.folder import SuiteFolder
from relive.data.findings import Finding, ReplayCheck
from relive.data.hashing import hash_repr
from relive.formats.files import write_atomically
from relive.run.llm.cache import DEFAULT_FOLDER
from relive.run.options import RunOptions
from relive.suites.case import Case

FindingKey = tuple[str, str, str]
"""A finding's kind, code and cause."""


class KeptAttempt(Struct):
    """All of it is masked."""

    check: ReplayCheck
    session: bytes | None = None
    """A compressed fixture. None if the attempt could not be written down."""
    played: list[FindingKey] = []
    """What playing the session finds under the settings that the attempt had."""
    withheld: int = 0
    """As `PlayedStubs` counts it, under those settings."""
    ignored_in_prompt: list[str] = []
    called: list[str] = []
    doubtful: list[Finding] = []
    """As in a `Review`."""
    unfetched: list[str] = []

    @property
    def is_reusable(self) -> bool:
        """An attempt during which the provider was down says nothing of the agent."""
        return all(each.code != "provider_failed" for each in self.check.findings)


class Journal:
    """An attempt's name stands for the agent, its code, the options and the case. It can go to a worker."""

    def __init__(self, store: SuiteFolder, cases: Iterable[Case], options: RunOptions, *more: object) -> None:
        self.folder = Path(DEFAULT_FOLDER).absolute() / f"attempts-{hash_repr(store.folder.resolve(), 16)}"
        code = options.code(leaving_out=store.folder)
        run = code, pickle.dumps(structs.replace(options, concurrency=1)), more
        self._stems = {
            case.id: f"{hash_repr(case.id, 16)}-{hash_repr([run, store.fingerprints(case)], 16)}"
            for case in cases
        }

    def read(self, case_id: str, number: int) -> KeptAttempt | None:
        try:
            return msgspec.convert(json.loads(self._path(case_id, number).read_bytes()), KeptAttempt)
        except (OSError, ValueError):
            return None

    def open(self) -> None:
        """Before the first attempt, so that none is lost to a folder that cannot be written."""
        write_atomically(self.folder.parent / ".gitignore", b"*\n")

    def write(self, case_id: str, number: int, kept: KeptAttempt) -> None:
        write_atomically(self._path(case_id, number), json.dumps(msgspec.to_builtins(kept)).encode())

    def clear(self) -> None:
        """Every attempt at these cases, of whichever agent."""
        cases = tuple(hash_repr(case_id, 16) for case_id in self._stems)
        with suppress(OSError):
            for path in self.folder.glob("*.attempt"):
                if path.name.startswith(cases):
                    path.unlink()
            self.folder.rmdir()

    def _path(self, case_id: str, number: int) -> Path:
        return self.folder / f"{self._stems[case_id]}-{number}.attempt"
