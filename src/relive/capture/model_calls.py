"""The one path that every intercepted model call takes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from relive.capture.leases import replay_of
from relive.capture.scope import RunningReplay, Scope, current
from relive.data import times
from relive.data.errors import UntiedCallError
from relive.data.history import Message
from relive.data.recording import FRAMEWORK_KEY, GENERATION, NATIVE_KEY, Observation
from relive.messages.table import MessageTable
from relive.redaction.model_requests import kept_request
from relive.values import exceptions
from relive.values.plain import freeze

if TYPE_CHECKING:
    from relive.messages.apis.traffic import ChatRequest

enclosing_call: "ContextVar[ModelCall | None]" = ContextVar("relive_model_call", default=None)
importing_agent: ContextVar[bool] = ContextVar("relive_importing_agent", default=False)

_ABOUT_THE_USER = ("user", "safety_identifier", "metadata")

_lock = threading.Lock()
_tables: WeakKeyDictionary[object, MessageTable] = WeakKeyDictionary()
_recorded_runs: set[object] = set()


class ModelCall:
    """Make the real call inside its `with` block, unless `recorded` holds the reply to give instead."""

    def __init__(self) -> None:
        self.recorded: Message | None = None
        self.recorded_call: Observation | None = None
        """Where `recorded` came from, unless it is an empty final reply."""
        self.observations: list[tuple[Observation, Callable[[], str]]] = []
        self.framework: str | None = None
        """The attached framework whose adapter began it."""

    def __enter__(self) -> Self:
        self._outer = enclosing_call.get()
        enclosing_call.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Not `reset`: a generator may be closed in another context than it started in.
        enclosing_call.set(self._outer)
        if isinstance(error, Exception):
            message = f"{type(error).__name__}: {exceptions.message_of(error)}"
            self.end(level="ERROR", error=message, raised=exceptions.describe(error))

    @property
    def recorded_failure(self) -> Exception | None:
        """What the recorded call raised in place of a reply."""
        failed = self.recorded_call
        if failed is None or failed.error is None or failed.output is not None:
            return None
        message = failed.error.partition(": ")[2] if failed.raised else failed.error
        return exceptions.rebuild(message, failed.raised)

    def finish(
        self, output: Message, usage: dict[str, Any] | None = None, native: dict[str, Any] | None = None
    ) -> None:
        """Note the reply. For a stream, this may come after the block."""
        # A recorded reply costs no tokens.
        spent = freeze(usage) if self.recorded is None else None
        metadata = {NATIVE_KEY: freeze(native)} if native else {}
        self.end(output=freeze(output), usage=spent or None, captured=True, metadata=metadata)

    def fail(self, error: str, **metadata: Any) -> None:
        self.end(level="ERROR", error=error, metadata=metadata)

    def end(self, **fields: Any) -> None:
        for observation, now in self.observations:
            observation.end_time = now()
            for name, value in fields.items():
                setattr(observation, name, value)


def is_watched() -> bool:
    """Whether a model call from here is a recording's or a replay's business."""
    scope = current.get()
    return not scope.checking and bool(scope.recorder or scope.lease or _recorded_runs)


def begin_http_call(asked: "ChatRequest", after: Observation | None = None) -> ModelCall | None:
    """What is sent shows more than an adapter saw, so it takes the place of a call that encloses it."""
    outer, request = enclosing_call.get(), asked.rest
    if outer is not None and outer.recorded is not None:
        return outer
    if outer is not None and outer.framework:
        kept = {name: value for name, value in request.items() if name not in _ABOUT_THE_USER}
        request = kept | {FRAMEWORK_KEY: outer.framework}
    if outer is None or not outer.observations:
        return _begin(asked.model, asked.messages, request, asked.api.name, after)
    call, owners = ModelCall(), [each for each in (current.get().recorder, current.get().replay) if each]
    call.observations, outer.observations = outer.observations, []
    with _lock:
        for (observation, _), owner in zip(call.observations, owners, strict=False):
            observation.input = _tables.setdefault(owner, MessageTable()).share(freeze(asked.messages))
            observation.name, observation.model, observation.request = (
                asked.api.name,
                asked.model,
                kept_request(request),
            )
    return call


def begin_model_call(
    model: str | None, messages: list[Message], request: dict[str, Any], *, source: str = "model"
) -> ModelCall | None:
    """None if nothing records or replays, or if an outer layer has this call already.

    `messages` and `request["tools"]` are in the shape of OpenAI's chat API. `source` names the observation.
    It raises only to refuse a call that a recorded model cannot answer and that must not go live.
    """
    return None if enclosing_call.get() else _begin(model, messages, request, source, None)


def _begin(
    model: str | None,
    messages: list[Message],
    request: dict[str, Any],
    source: str,
    after: Observation | None,
) -> ModelCall | None:
    scope = current.get()
    replay = replay_of_model_call(scope)
    if scope.checking or (replay is None and scope.recorder is None):
        return None
    call, messages, request = ModelCall(), freeze(messages), kept_request(request)
    fields: dict[str, Any] = {"name": source, "model": model, "request": request, "captured": False}
    with _lock:
        if (recorder := scope.recorder) is not None:
            try:
                history = _tables.setdefault(recorder, MessageTable()).share(messages)
                observation = recorder.begin(scope, GENERATION, input=history, **fields)
                call.observations.append((observation, recorder.now))
            except Exception as error:
                recorder.warn(f"a model call could not be recorded ({type(error).__name__})")
        if replay is not None:
            history = _tables.setdefault(replay, MessageTable()).share(messages)
            name = f"generation-{len(replay.generations) + 1}"
            replay.generations.append(
                Observation(name, GENERATION, input=history, start_time=times.now(), **fields)
            )
            if scope.running is None:
                replay.turn_of_generation[name] = replay.turn or 0
            call.observations.append((replay.generations[-1], times.now))
    if replay is not None and replay.model == "recorded":
        answer = replay.recorded_model.answer(model, messages, request, source, after)
        call.recorded, call.recorded_call = answer.message, answer.generation
        if failure := call.recorded_failure:
            call.fail(str(failure))
        else:
            call.finish(call.recorded)
    return call


def replay_of_model_call(scope: Scope) -> RunningReplay | None:
    """Unlike a tool, a live model may be called from anywhere; a recorded one only from a running case."""
    if scope.checking:
        return None
    if scope.lease is not None and scope.lease.active and (replay := scope.replay) is not None:
        return replay
    if needs_recorded_model(scope):
        replay_of(scope, "the model")
        raise UntiedCallError('the model was called outside any case, where model="recorded" has no reply')
    return None


def needs_recorded_model(scope: Scope) -> bool:
    if scope.checking:
        return False
    replay = scope.replay
    return bool(_recorded_runs) if replay is None else replay.model == "recorded"


@contextmanager
def no_live_model() -> Iterator[None]:
    """Refuse model calls that belong to no case."""
    _recorded_runs.add(run := object())
    try:
        yield
    finally:
        _recorded_runs.discard(run)
