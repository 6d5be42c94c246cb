"""`relive.record`: capturing a live session."""

import logging
import os
import random
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any, Literal, Self

from msgspec import structs

from relive.capture.hooks import capture_models
from relive.capture.live_tool import LiveTool
from relive.capture.open_sessions import OVERLAPPED, WorkerWatch, open_sessions, warn_all
from relive.capture.patches import restore_patches
from relive.capture.recorder import own_thread
from relive.capture.recorder.tool_span import ToolSpan
from relive.capture.scope import LIVE, REPLAY_VARIABLE, Scope, ScopeBlock, current
from relive.capture.threads import carry_scope_into_threads, carry_scope_out_of_generators
from relive.data import times
from relive.data.recording import TOOL, Observation, Turn
from relive.formats.recording import Recording
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import Redactor, redact_recording
from relive.values import exceptions
from relive.values.plain import freeze

Upload = bool | Literal["background"]


class TurnRecorder:
    """One turn. Set `output` to the agent's reply."""

    def __init__(
        self, recorder: "Recorder", message: Any, name: str | None, metadata: dict[str, Any]
    ) -> None:
        self.output: Any = None
        self._recorder = recorder
        self._turn = Turn("", None if name is None else str(name), freeze(message), metadata=metadata)

    def __enter__(self) -> Self:
        self._recorder._open(self)
        scope = structs.replace(current.get(), recorder=self._recorder, turn=self, parent_id=None, runners=())
        self._block = ScopeBlock(scope)
        if self._block.generator:
            carry_scope_out_of_generators()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._block.leave()
        self._turn.output = freeze(self.output)
        # A generator that is closed early has not failed.
        if error is not None and not isinstance(error, GeneratorExit):
            self._turn.error = f"{type(error).__name__}: {exceptions.message_of(error)}"
        self._recorder._close(self)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


class Recorder:
    """A session that is being recorded; see `record`."""

    def __init__(self, recording: Recording, redact: Iterable[str], upload: Upload) -> None:
        self._live = recording
        self._redact = (redact,) if isinstance(redact, str) else tuple(redact)
        # A bad pattern is reported now, and not after the agent has done its work.
        Redactor(self._redact)
        self._upload = upload
        self._lock = threading.RLock()
        self._open_turns: list[TurnRecorder] = []
        self._loose_turn: Turn | None = None
        self._ended = False
        self._masked: Recording | None = None
        self._workers = WorkerWatch()
        self._observations = 0
        self.now = times.steady_clock()

    def __enter__(self) -> Self:
        carry_scope_into_threads()
        capture_models()
        restore_patches()
        self._ended, self._masked = False, None
        outer = current.get()
        # What a replay records did not really happen.
        self._replayed = outer.lease is not None
        self._block = ScopeBlock(Scope(outer.lease, self, stream=outer.stream))
        if self._block.generator:
            carry_scope_out_of_generators()
        self._workers.trust_caller()
        open_sessions.add(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if upload := self._finish():
            upload.result()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if upload := self._finish():
            await own_thread.finished(upload)

    def _finish(self) -> "Future[None] | None":
        """End the session. Gives the upload to wait for, if there is one."""
        self._part_from_later_sessions()
        self._block.leave()
        open_sessions.discard(self)
        with self._lock:
            self._ended = True
            left_out, concerned = self._workers.settle()
            for turn in self._live.traces if left_out else ():
                turn.observations = [each for each in turn.observations if each.id not in left_out]
        warn_all(concerned)
        if not self._upload or self._replayed or REPLAY_VARIABLE in os.environ:
            return None
        if self._upload != "background":
            return own_thread.start(self._send)
        self._send()
        return None

    def _part_from_later_sessions(self) -> None:
        """Sessions that began inside this one and are still in force here have been given its calls."""
        later: list[Recorder] = []
        recorder = current.get().recorder
        while isinstance(recorder, Recorder) and recorder is not self and recorder not in later:
            later.append(recorder)
            recorder = (recorder._block.outer or LIVE).recorder
        if later and recorder is self:
            later[-1]._block.outer = self._block.outer
            for session in later:
                with session._lock:
                    for turn in session._live.traces:
                        turn.observations = []
            for session in (self, *later):
                session.warn(OVERLAPPED)

    def _send(self) -> None:
        try:
            if self._upload == "background":
                from relive.remote.background import uploader

                uploader().submit(lambda: self.recording)
            else:
                from relive.remote.spool import upload_or_spool

                upload_or_spool(self.recording)
        except Exception as error:
            logging.getLogger("relive").warning("a session was not uploaded: %r", error)

    @property
    def recording(self) -> Recording:
        """The session so far, redacted. Masking waits until now, so that the block's end is quick."""
        with self._lock:
            masked = self._masked
            if masked is None:
                mask = partial(
                    redact_recording, self._with_traffic_calls(), self._redact, environment_secrets()
                )
                try:
                    masked = mask()
                except RecursionError:
                    masked = own_thread.start(mask).result()
                self._masked = masked if self._ended else None
            return masked

    def _with_traffic_calls(self) -> Recording:
        if not self._live.generations():
            return self._live
        from relive.messages.asked.recording import with_traffic_calls

        return with_traffic_calls(self._live)

    def warn(self, message: str) -> None:
        """Say in the recording that it is incomplete."""
        if message not in self._live.warnings:
            with self._lock:
                self._live.warnings, self._masked = [*self._live.warnings, message], None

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
            if not self._ended:
                self._turn_for(scope).observations.append(observation)
                self._workers.saw(observation, scope)
                return observation
        warn_all([self, *open_sessions])
        return observation

    def tool_call(
        self, scope: Scope, tool: LiveTool, arguments: dict[str, Any], call_id: str | None
    ) -> ToolSpan | None:
        try:
            with self._lock:
                info = tool.info if self._ended else self._live.tools.setdefault(tool.name, tool.info)
            observation = self.begin(
                scope, TOOL, name=tool.name, call_id=call_id, input=freeze(arguments), captured=False
            )
        except Exception as error:
            self.warn(f"a call of {tool.name} could not be recorded ({type(error).__name__})")
            return None
        return ToolSpan(observation, info, self.now)

    def _open(self, handle: TurnRecorder) -> None:
        with self._lock:
            self._workers.trust_caller()
            self._add(handle._turn)
            self._open_turns.append(handle)
            self._loose_turn = None

    def _close(self, handle: TurnRecorder) -> None:
        with self._lock:
            handle._turn.end_time = self.now()
            if handle in self._open_turns:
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
    upload: Upload = False,
    sample: float = 1.0,
) -> Recorder:
    """Record what runs inside the `with` block, in its tasks and threads too.

    Credentials are always masked; `redact` adds kinds or patterns. `upload=True` sends the session to the
    server as the block ends, and `"background"` does so without waiting. `sample` is the share that is sent.
    """
    if isinstance(upload, str) and upload != "background":
        raise ValueError(f'upload is True, False or "background", and not {upload!r}')
    if not 0 <= sample <= 1:
        raise ValueError(f"sample is a share from 0 to 1, and not {sample!r}")
    # Not the shared generator, whose sequence a seeded application relies on.
    chosen = sample == 1 or random.SystemRandom().random() < sample
    return Recorder(Recording(str(session_id), environment, _table(metadata)), redact, chosen and upload)
