"""`relive.record`: capturing a live session."""

import os
import threading
import time
from collections.abc import Iterable
from typing import Any, Self

from msgspec import structs

from relive.formats.recording import Recording
from relive.intercept.live_tool import LiveTool
from relive.intercept.patches import restore_patches
from relive.intercept.scope import REPLAY_VARIABLE, Scope, current
from relive.intercept.threads import carry_scope_into_threads
from relive.model import times
from relive.model.recording import TOOL, Observation, Turn
from relive.recorder.tool_span import ToolSpan
from relive.redaction.redactor import Redactor, redact_recording
from relive.values import exceptions
from relive.values.plain import freeze


class _Block:
    """A context manager that also works under `async with`."""

    def __enter__(self) -> Self:
        raise NotImplementedError

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


class TurnRecorder(_Block):
    """One turn. Set `output` to the agent's reply."""

    def __init__(
        self, recorder: "Recorder", message: Any, name: str | None, metadata: dict[str, Any]
    ) -> None:
        self.output: Any = None
        self._recorder = recorder
        self._turn = Turn("", name, freeze(message), metadata=metadata)

    def __enter__(self) -> Self:
        self._recorder._open(self)
        self._outer = current.get()
        current.set(structs.replace(self._outer, recorder=self._recorder, turn=self, parent_id=None))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        current.set(self._outer)
        self._turn.output = freeze(self.output)
        if error is not None:
            self._turn.error = f"{type(error).__name__}: {exceptions.message_of(error)}"
        self._recorder._close(self)


class Recorder(_Block):
    """A session that is being recorded; see `record`."""

    def __init__(self, recording: Recording, redact: Iterable[str], upload: bool) -> None:
        self._live = recording
        self._redact = (redact,) if isinstance(redact, str) else tuple(redact)
        # A bad pattern is reported now, and not after the agent has done its work.
        Redactor(self._redact)
        self._upload = upload
        self._lock = threading.RLock()
        self._open_turns: list[TurnRecorder] = []
        self._loose_turn: Turn | None = None
        self._finished: Recording | None = None
        self._observations = 0
        # The wall clock can step back; the order of calls must not.
        self._clock_offset = time.time_ns() - time.perf_counter_ns()

    def __enter__(self) -> Self:
        carry_scope_into_threads()
        restore_patches()
        self._finished = None
        self._outer = current.get()
        current.set(Scope(self._outer.lease, self))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._finish():
            from relive.remote.spool import upload_or_spool

            upload_or_spool(self.recording)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._finish():
            from relive.remote.spool import upload_off_loop

            await upload_off_loop(self.recording)

    def _finish(self) -> bool:
        """End the session, and say whether to upload it. What a replay records did not really happen."""
        current.set(self._outer)
        self._finished = self.recording
        return self._upload and self._outer.lease is None and REPLAY_VARIABLE not in os.environ

    @property
    def recording(self) -> Recording:
        """The session so far, redacted."""
        with self._lock:
            return self._finished or redact_recording(self._live, self._redact)

    def turn(
        self, message: Any = None, *, name: str | None = None, metadata: dict[str, Any] | None = None
    ) -> TurnRecorder:
        return TurnRecorder(self, message, name, _table(metadata))

    def checkpoint(
        self, title: str, state: Any = None, *, summary: str | None = None, metadata: Any = None
    ) -> str:
        """Mark a place that a case can `start_at`. Returns its id: the title, numbered if it repeats."""
        with self._lock:
            taken = sum(checkpoint["title"] == title for checkpoint in self._live.checkpoints)
            checkpoint_id = f"{title}-{taken + 1}" if taken else str(title)
            number = len(self._live.checkpoints) + 1
            turn = self._turn_in_hand()
            checkpoint = self._entry(
                id=checkpoint_id,
                turnId=turn and turn.id,
                checkpointNumber=number,
                title=str(title),
                state=None if state is None else _table(state),
                summary=summary,
                metadata=None if metadata is None else _table(metadata),
                createdAt=self.now(),
            )
            self._live.checkpoints.append(checkpoint)
        return checkpoint_id

    def file(self, path: str | os.PathLike[str], *, tool: str | None = None) -> None:
        """Note a file that the session touched."""
        with self._lock:
            if all(entry["path"] != os.fspath(path) for entry in self._live.files):
                entry = self._entry(
                    path=os.fspath(path),
                    toolName=tool or current.get().running,
                    turnIndex=self._turn_index(),
                    firstSeenAt=self.now(),
                )
                self._live.files.append(entry)

    def ref(self, type: str, value: Any) -> None:
        """Note something else that it referred to, such as a ticket or a commit."""
        entry = self._entry(
            refType=str(type), refValue=str(value), turnIndex=self._turn_index(), createdAt=self.now()
        )
        self._live.refs.append(entry)

    def event(self, type: str, data: Any = None) -> None:
        """Add a record to the session's trajectory."""
        turn = self._turn_in_hand()
        entry = self._entry(
            turnId=turn and turn.id,
            turnIndex=self._turn_index(),
            eventType=str(type),
            data=None if data is None else _table(data),
            createdAt=self.now(),
        )
        self._live.trajectory.append(entry)

    def now(self) -> str:
        return times.from_nanos(self._clock_offset + time.perf_counter_ns())

    def begin(self, scope: Scope, type: str, **fields: Any) -> Observation:
        """Start an observation in the caller's turn. The caller fills in its end."""
        with self._lock:
            self._observations += 1
            observation = Observation(
                f"{type.lower()}-{self._observations}",
                type,
                parent_id=scope.parent_id,
                start_time=self.now(),
                **fields,
            )
            if self._finished is None:
                self._turn_for(scope).observations.append(observation)
        return observation

    def tool_call(
        self, scope: Scope, tool: LiveTool, arguments: dict[str, Any], call_id: str | None
    ) -> ToolSpan:
        with self._lock:
            info = self._live.tools.setdefault(tool.name, tool.info)
        observation = self.begin(
            scope, TOOL, name=tool.name, call_id=call_id, input=freeze(arguments), captured=False
        )
        return ToolSpan(observation, info, self.now)

    def _open(self, handle: TurnRecorder) -> None:
        with self._lock:
            self._add(handle._turn)
            self._open_turns.append(handle)
            self._loose_turn = None

    def _close(self, handle: TurnRecorder) -> None:
        with self._lock:
            handle._turn.end_time = self.now()
            self._open_turns.remove(handle)

    def _add(self, turn: Turn) -> Turn:
        turn.id = f"turn-{len(self._live.traces)}"
        turn.start_time = self.now()
        self._live.traces.append(turn)
        return turn

    def _turn_for(self, scope: Scope) -> Turn:
        # A worker that was started earlier serves whichever turn is open now.
        handle: TurnRecorder | None = scope.turn
        if handle is not None and handle in self._open_turns:
            return handle._turn
        if self._open_turns:
            return self._open_turns[-1]._turn
        if handle is not None:
            return handle._turn
        self._loose_turn = self._loose_turn or self._add(Turn(""))
        return self._loose_turn

    def _turn_in_hand(self) -> Turn | None:
        handle: TurnRecorder | None = current.get().turn
        if handle is not None and handle._recorder is self:
            return handle._turn
        return self._live.traces[-1] if self._live.traces else None

    def _turn_index(self) -> int | None:
        turn = self._turn_in_hand()
        return int(turn.id.removeprefix("turn-")) if turn else None

    def _entry(self, **fields: Any) -> dict[str, Any]:
        given = {name: value for name, value in fields.items() if value is not None}
        return {"sessionId": self._live.session_id, **given}


def _table(value: Any) -> dict[str, Any]:
    frozen = freeze({} if value is None else value)
    return {str(key): item for key, item in frozen.items()} if isinstance(frozen, dict) else {"value": frozen}


def record(
    session_id: str,
    *,
    environment: str | None = None,
    metadata: dict[str, Any] | None = None,
    redact: Iterable[str] = (),
    upload: bool = False,
) -> Recorder:
    """Record what runs inside the `with` block, in its tasks and threads too.

    Credentials are always masked; `redact` adds kinds or patterns. `upload` sends the session to the server.
    """
    return Recorder(Recording(str(session_id), environment, _table(metadata)), redact, upload)
