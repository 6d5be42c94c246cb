"""`relive mcp replay`: the case behind a fixture, and a verdict for each client."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from relive.adapters.mcp.definitions import definitions
from relive.adapters.mcp.session import Session
from relive.cases.case import Case
from relive.cases.folder import CASE_SUFFIX, SUITE_FILE, read_cases
from relive.formats.fixture import SUFFIX, load_fixture
from relive.model.findings import Finding, ReplayCheck
from relive.model.report import ReplayReport
from relive.run.attempt import Attempt

_ABOUT_REPLIES = ("says", "never_says", "output_exact")


class Replay:
    """`on_verdict` is given each new verdict, and the report so far."""

    def __init__(self, path: Path, on_verdict: Callable[[ReplayCheck, ReplayReport], None]) -> None:
        pinned = _pinned_case(path)
        self._bare = pinned is None
        case = pinned or Case.of_recording(load_fixture(path), None, {"effects": "same"})
        self._unjudged = [key for key in _ABOUT_REPLIES if getattr(case.keys, key)]
        keys = structs.replace(case.keys, says=[], never_says=[], output_exact=False)
        self._case = case = structs.replace(case, keys=keys)
        self._tools = definitions(case.loaded().world(), [case.recording(), *case.loaded().recordings.also])
        self._on_verdict = on_verdict
        self._names: dict[Session, str] = {}
        self._lock = threading.Lock()
        self._started = time.perf_counter()
        self.report = ReplayReport(suite=str(path))

    def session(self, *, offer_stateless: bool = True) -> Session:
        """A fresh world."""
        with self._lock:
            return Session(Attempt(self._case).stubs, self._tools, offer_stateless=offer_stateless)

    def judge(self, session: Session) -> None:
        """A session that goes on after its verdict may be judged again."""
        if not session.started:
            return
        with self._lock:
            number = len(self._names) + 1
            name = self._case.name if number == 1 else f"{self._case.name} ({number})"
            name = self._names.setdefault(session, name)
            check = structs.replace(self._check(session), name=name)
            if check != self.report.results.get(name):
                self.report.results[name] = check
                self.report.seconds = round(time.perf_counter() - self._started, 4)
                self._on_verdict(check, self.report)

    def _check(self, session: Session) -> ReplayCheck:
        stubs = session.stubs
        if self._unjudged:
            message = f"{', '.join(self._unjudged)} cannot be checked: an MCP server sees no replies"
            stubs.note(
                Finding("warning", "no_replies", message, fix="check the reply in the agent's own test")
            )
        check = Attempt(self._case, stubs=stubs).verdict()
        # With no case file to say that silence is right, a client that did nothing has shown nothing.
        if self._bare and check.passed and not stubs.log and stubs.recording.tool_calls():
            idle = Finding("omission", "no_calls", "the client called no tool, where the recording has calls")
            return structs.replace(check, status="FAIL", findings=[idle, *check.findings])
        return check


def _pinned_case(path: Path) -> Case | None:
    stem, folder = path.name.removesuffix(SUFFIX), path.parent
    in_suite = (folder / SUITE_FILE).is_file() or (folder / f"{stem}{CASE_SUFFIX}").is_file()
    if not (in_suite and path.name.endswith(SUFFIX) and path.is_file()):
        return None
    return next((case for case in read_cases(folder) if case.id == stem), None)
