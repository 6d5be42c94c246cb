"""`relive mcp replay`: the cases behind a fixture or a folder, and a verdict for each client."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import structs

from relive.connect.mcp.definitions import definitions
from relive.connect.mcp.session import McpSession
from relive.connect.mcp.wire import Json
from relive.data.errors import SuiteError
from relive.data.findings import Finding, ReplayCheck
from relive.data.report import ReplayReport
from relive.formats.fixture import SUFFIX, load_fixture
from relive.run.attempt import Attempt
from relive.stubs.stubs import Stubs
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, read_cases

_ABOUT_REPLIES = ("says", "never_says", "output_exact", "reply_facts")


class ServedCase:
    """`is_bare` says that no case file stands behind it."""

    def __init__(self, case: Case, *, is_bare: bool = False) -> None:
        self._is_bare = is_bare
        self._unjudged = [key for key in _ABOUT_REPLIES if getattr(case.keys, key)]
        self._unjudged += ["decisions"] if case.keys.decisions == "same" else []
        keys = structs.replace(
            case.keys, says=[], never_says=[], output_exact=False, reply_facts=False, decisions="any"
        )
        self.case = structs.replace(case, keys=keys)
        # A damaged fixture is reported before any client comes.
        self.case.loaded()
        self.sessions = 0
        """Those that have a verdict."""

    @cached_property
    def tools(self) -> dict[str, Json]:
        loaded = self.case.loaded()
        return definitions(loaded.world(), [loaded.recording, *loaded.recordings.also])

    def check(self, stubs: Stubs) -> ReplayCheck:
        if self._unjudged:
            message = f"{', '.join(self._unjudged)} cannot be checked: an MCP server sees no replies"
            fix = "use relive run with --agent-command or --agent-url"
            stubs.note(Finding("warning", "no_replies", message, fix=fix))
        check = Attempt(self.case, stubs=stubs).verdict()
        # With no case file to say that silence is right, a client that did nothing has shown nothing.
        if self._is_bare and check.passed and not stubs.log and stubs.recording.tool_calls():
            idle = Finding("omission", "no_calls", "the client called no tool, where the recording has calls")
            return structs.replace(check, status="FAIL", findings=[idle, *check.findings])
        return check


class McpReplay:
    """`on_verdict` is given each new verdict, and the report so far."""

    def __init__(self, path: Path, on_verdict: Callable[[ReplayCheck, ReplayReport], None]) -> None:
        self.cases = _cases_at(path)
        self._on_verdict = on_verdict
        self._case_of: dict[McpSession, ServedCase] = {}
        self._names: dict[McpSession, str] = {}
        self._lock = threading.Lock()
        self._started = time.perf_counter()
        self.report = ReplayReport(suite=str(path))

    def case_named(self, name: str) -> ServedCase | None:
        """By its name or its file's. The only case answers to any."""
        if len(self.cases) == 1:
            return self.cases[0]
        return next((each for each in self.cases if name in (each.case.name, each.case.id)), None)

    def session(self, served: ServedCase, *, offer_stateless: bool = True) -> McpSession:
        """A fresh world."""
        with self._lock:
            session = McpSession(Attempt(served.case).stubs, served.tools, offer_stateless=offer_stateless)
            self._case_of[session] = served
            return session

    def judge(self, session: McpSession) -> None:
        """A session that goes on after its verdict may be judged again."""
        if not session.started:
            return
        with self._lock:
            served, report = self._case_of[session], self.report
            if session not in self._names:
                served.sessions += 1
                number = f" ({served.sessions})" if served.sessions > 1 else ""
                self._names[session] = served.case.name + number
                report.unfinished = sum(not each.sessions for each in self.cases)
            check = structs.replace(served.check(session.stubs), name=self._names[session])
            if check != report.results.get(check.name):
                report.results[check.name] = check
                report.seconds = round(time.perf_counter() - self._started, 4)
                self._on_verdict(check, report)


def _cases_at(path: Path) -> list[ServedCase]:
    if path.is_dir():
        if not (cases := read_cases(path)):
            raise SuiteError(f"{path}: the folder has no cases; add some with relive pin")
        return list(map(ServedCase, cases))
    if pinned := _pinned_case(path):
        return [ServedCase(pinned)]
    return [ServedCase(Case.of_recording(load_fixture(path), None, {"effects": "same"}), is_bare=True)]


def _pinned_case(path: Path) -> Case | None:
    stem, folder = path.name.removesuffix(SUFFIX), path.parent
    in_suite = (folder / SUITE_FILE).is_file() or (folder / f"{stem}{CASE_SUFFIX}").is_file()
    if not (in_suite and path.name.endswith(SUFFIX) and path.is_file()):
        return None
    return next((case for case in read_cases(folder) if case.id == stem), None)
