"""Finished attempts on disk, one file each, so that none is paid for twice."""

import json
import os
import pickle
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from relive.authoring.mend.folder import SuiteFolder
from relive.data.findings import Finding, ReplayCheck
from relive.data.hashing import hash_repr
from relive.formats.files import fingerprint, write_atomically
from relive.redaction.secret_names import is_secret_name
from relive.run.cache import CACHE_FOLDER
from relive.run.options import RunOptions
from relive.suites.case import Case

FindingKey = tuple[str, str, str]
"""A finding's kind, code and cause."""
# A shell, a terminal or a login sets these by itself.
_OF_THE_SHELL = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|(?:SSH|TMUX|VSCODE|XDG_SESSION)(?:_\w+)?|\w*TERM_SESSION_ID"
)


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
    """An attempt's name stands for the agent, its code and surroundings, the options and the case.

    It can go to a worker.
    """

    def __init__(
        self, store: SuiteFolder, cases: Iterable[Case], options: RunOptions, tools: Sequence[str]
    ) -> None:
        self.folder = CACHE_FOLDER.absolute() / f"attempts-{hash_repr(store.folder.resolve(), 16)}"
        code = options.code(leaving_out=store.folder)
        run = code, _surroundings(), pickle.dumps(structs.replace(options, concurrency=1)), tools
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


def _surroundings() -> list[object]:
    """What makes another agent of the same code. A renewed credential does not."""
    variables = (name for name in os.environ if not (_OF_THE_SHELL.fullmatch(name) or is_secret_name(name)))
    # The name of each has its library's version.
    libraries = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    # Git usually ignores these, so they are no part of the code.
    files = [*sorted(Path().glob(".env*")), Path("node_modules/.package-lock.json")]
    return [
        [(name, os.environ[name]) for name in sorted(variables)],
        [sys.version, *sorted(libraries)],
        [fingerprint(path) for path in files if path.is_file()],
    ]
