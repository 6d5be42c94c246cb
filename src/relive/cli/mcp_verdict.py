"""The JSON file of `relive mcp replay`, which may be all that a caller sees."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relive.data.errors import ReliveError
from relive.data.findings import Finding
from relive.data.report import ReplayReport
from relive.formats.files import locked, write_atomically
from relive.reports import json_report
from relive.stubs.stubs import Stubs

_CALLED_BY = "called_by"


class VerdictFile:
    """Some stdio clients start their server anew for each call, so that no start sees the whole task.

    The file therefore names the client that has called the fixture's tools, for its next start to find.
    """

    def __init__(self, path: Path, fixture: Path, *, on_stdio: bool) -> None:
        self._path = path
        self._client = f"{_parent_process()} on {fixture.resolve()}" if on_stdio else None
        self._mark: dict[str, str | None] = {}
        # An earlier PASS must not outlive a killed replay.
        try:
            with locked(path.parent):
                if path.is_file() and path.samefile(fixture):
                    raise ReliveError(f"{path}: --json would overwrite the fixture; choose another file")
                if self._has_client_called():
                    no_verdict = {"status": "INCOMPLETE", "ok": False, _CALLED_BY: self._client}
                    write_atomically(path, json.dumps(no_verdict).encode())
                elif path.is_file():
                    path.unlink()
        except OSError as error:
            raise ReliveError(f"{path}: cannot write: {error.strerror}; choose another file") from None

    @contextmanager
    def ending(self, stubs: Stubs) -> Iterator[None]:
        """Judge and write a stdio session within this, since other starts may end at the same time."""
        with locked(self._path.parent):
            if is_restart := self._has_client_called():
                message = "the client called tools in another start of the server, so none saw the whole task"
                fix = f"keep one connection open for a task, and delete {self._path} before the next"
                stubs.note(Finding("drift", "restarted_server", message, fix=fix))
            if is_restart or stubs.log:
                self._mark = {_CALLED_BY: self._client}
            yield

    def write(self, report: ReplayReport) -> None:
        document = json.loads(json_report.render(report)) | self._mark
        write_atomically(self._path, f"{json.dumps(document, indent=1)}\n".encode())

    def _has_client_called(self) -> bool:
        with suppress(OSError, ValueError, LookupError, TypeError):
            if self._client and self._path.is_file():
                return bool(json.loads(self._path.read_bytes())[_CALLED_BY] == self._client)
        return False


def _parent_process() -> str:
    """With its start time where the system tells it, since every container uses the same few ids."""
    parent = os.getppid()
    with suppress(OSError):
        started = int(Path(f"/proc/{parent}/stat").read_bytes().rpartition(b")")[2].split()[19])
        return f"process {parent} (started at {started})"
    return f"process {parent}"
