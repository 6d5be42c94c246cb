"""One attempt as the listener sees it: its stubs and its MCP session."""

import queue
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NoReturn, TypeVar

from msgspec import Struct

from relive.connect.mcp.definitions import definitions
from relive.connect.mcp.session import McpSession
from relive.connect.mcp.wire import Json
from relive.connect.stub_calls import Wait, call_stub
from relive.data.errors import FormatError
from relive.data.findings import Finding
from relive.data.recording import SYNC_KEY
from relive.run.agents.external import AgentFailure
from relive.run.attempt import Attempt
from relive.stubs.tools.answers import unfinished_stream
from relive.values.exceptions import message_of

T = TypeVar("T")


class OutOfTurn(Exception):
    """A request came after the agent's reply, and before any next turn."""


def fail(message: str) -> NoReturn:
    """The outcome of a turn that has no reply."""
    raise AgentFailure(message)


class _PendingRequest(Struct):
    work: Callable[[], Any]
    result: Future[Any]


class Endpoint:
    """Requests arrive on the listener's threads, and are answered on the attempt's own, one at a time.

    So the user's sandbox and local tools run where they would for a Python agent: SQLite insists on it.
    """

    def __init__(self, attempt: Attempt, wait: Wait) -> None:
        self.session = secrets.token_hex(16)
        self.case = attempt.case.name
        self.note = attempt.stubs.note
        self._attempt = attempt
        self._stubs = attempt.stubs
        self._stubs.in_process = False
        self._wait = wait
        self._inbox: queue.SimpleQueue[_PendingRequest | Callable[[], Any]] = queue.SimpleQueue()
        self._closed = self._has_replied = False
        self._lock = threading.Lock()

    def run(self, work: Callable[[], T]) -> T:
        """Have the attempt's thread do the work of a request, and wait for its result."""
        result = Future[T]()
        with self._lock:
            if self._closed or self._has_replied:
                raise OutOfTurn
            self._inbox.put(_PendingRequest(work, result))
        return result.result()

    def begin_turn(self) -> None:
        self._has_replied = False

    def end_turn(self, outcome: Callable[[], Any]) -> None:
        """`outcome` returns the agent's reply, or raises why there is none."""
        with self._lock:
            self._has_replied = True
            self._inbox.put(outcome)

    def serve_turn(self) -> Any:
        """Answer requests until the turn ends."""
        while isinstance(request := self._inbox.get(), _PendingRequest):
            try:
                request.result.set_result(request.work())
            except Exception as error:
                request.result.set_exception(error)
            except BaseException:
                request.result.set_exception(OutOfTurn())
                raise
        return request()

    def close(self) -> None:
        """Refuse the waiting requests and all later ones, and wake the attempt's thread."""
        with self._lock:
            self._closed = True
            try:
                while True:
                    if isinstance(request := self._inbox.get_nowait(), _PendingRequest):
                        request.result.set_exception(OutOfTurn())
            except queue.Empty:
                self._inbox.put(partial(fail, "the run was stopped"))

    def call_tool(self, name: str, arguments: Any) -> Json:
        self._stubs.agents_own.add(name)
        call, error = call_stub(self._stubs, name, arguments, self._wait)
        stream: Json = {} if call.stream is None else {"stream": call.stream}
        if error is None:
            return {"output": call.answer, **stream}
        if stream and call.source:
            stream["output"] = call.source.observation.output
        raised = call.source.observation.raised if call.source and call.served == "recording" else None
        kind = raised.type.rpartition(".")[2] if raised else type(error).__name__
        return {"error": {"type": kind, "message": call.error or message_of(error)}, **stream}

    def note_unfinished(self, name: str) -> None:
        """The agent says that it did not read a streamed answer of this tool to its end."""
        today = self._stubs.world.rules(name).name
        if any(call.name == today and call.writes is not False for call in self._stubs.log):
            self.note(unfinished_stream(today))

    @cached_property
    def sync_tools(self) -> list[str]:
        """Those that a JavaScript agent expects no promise from."""
        recordings = [*self._attempt.loaded.recordings.also, self._stubs.recording]
        tools = {name: info for each in recordings for name, info in each.tools.items()}
        renames = self._stubs.world.renames
        return [renames.get(name, name) for name, info in tools.items() if info.metadata.get(SYNC_KEY)]

    def declare_tools(self, names: Any) -> None:
        """The agent says which tools it will call at `toolsUrl`, so those are not answered at the model."""
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise FormatError("post a list of names to toolsUrl, or a call's arguments to toolsUrl/NAME")
        self._stubs.agents_own.update(names)
        self._stubs.takes_tools |= "*" in names

    @cached_property
    def mcp(self) -> McpSession:
        recordings = [self._stubs.recording, *self._attempt.loaded.recordings.also]
        tools = definitions(self._stubs.world, recordings, self._stubs.as_registry())
        return McpSession(self._stubs, tools, call=self._call_for_mcp)

    def _call_for_mcp(self, name: Any, arguments: Any) -> Any:
        return self.run(partial(call_stub, self._stubs, name, arguments, self._wait))

    def note_unchecked(self, finding: Finding) -> None:
        """Drift that excuses nothing, since the agent itself is at fault."""
        with self._lock:
            if finding not in self._attempt.unchecked:
                self._attempt.unchecked.append(finding)

    def note_late(self, called: str) -> None:
        message = f"{called} was called after the agent had replied, so it was refused"
        fix = "await every call before replying"
        if self._attempt.crash is None:
            self.note_unchecked(Finding("drift", "late_call", message, fix=fix, cause=message))
