"""What the framework adapters share about a run of an attached agent."""

import os
import threading
import warnings
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar

from relive.capture.leases import replay_of
from relive.capture.scope import REPLAY_VARIABLE, RunningReplay, current, narrowed
from relive.data.errors import StubMissError, UntiedCallError
from relive.data.findings import Finding
from relive.data.marks import Mark
from relive.data.recording import Observation
from relive.messages.message import ToolCall
from relive.values.plain import freeze

T = TypeVar("T")
Block = Callable[[], AbstractContextManager[Any]]

_UNINTERCEPTED = "relive.unintercepted_tool"
_END: Any = object()
_lock = threading.RLock()
_remembered: dict[int, frozenset[str]] = {}
"""The steering of agents that count as attached, by id, since some cannot be hashed."""


class Attached:
    """Marks what `attach` returns. The class holds the steering, so that clones keep it."""

    _steering: frozenset[str]


class AttachedRun:
    """It lasts as long as the agent's run, and covers the agents that this one starts."""

    def __init__(self, agent: object) -> None:
        outer = attached_run()
        self.steering: frozenset[str] = steering_of(agent) | (outer.steering if outer else set())
        self.reported: set[str] = set()
        self.unseen: set[str] = set()
        self.asked: dict[Any, str] = {}
        """The tool of each call that a model has asked for, by id, until the call is known to be made."""
        self.calls: list[ToolCall] = []
        """Those of the latest reply that had any."""
        if (replay := running_replay()) is not None:
            replay.ran_attached = True

    def entered(self) -> AbstractContextManager[None]:
        return narrowed(attached=self, unseen=self.unseen)


def attached_run() -> AttachedRun | None:
    run: AttachedRun | None = current.get().attached
    return run


def is_intercepted(agent: object) -> bool:
    """In a recording or a replay, every agent of an attached framework is.

    The exception is one that was not itself attached, and that a check or a real tool starts as its helper.
    """
    scope = current.get()
    if scope.recorder is None and scope.lease is None and REPLAY_VARIABLE not in os.environ:
        return False
    is_attached = scope.attached is not None or isinstance(agent, Attached) or id(agent) in _remembered
    return is_attached or not (scope.checking or scope.running)


def starts_a_run(agent: object) -> bool:
    """One that starts inside another's run is a part of it, unless it brings its own steering."""
    return is_intercepted(agent) and (attached_run() is None or isinstance(agent, Attached))


def steering_of(agent: object) -> frozenset[str]:
    return agent._steering if isinstance(agent, Attached) else _remembered.get(id(agent), frozenset())


def remember(agent: object, steering: frozenset[str]) -> None:
    """From now on, the agent counts as attached when the application runs it."""
    if id(agent) not in _remembered:
        weakref.finalize(agent, _remembered.pop, id(agent), None)
    _remembered[id(agent)] = steering


def attached_steering(agent: object, steering: frozenset[str]) -> frozenset[str]:
    """Attaching twice adds to the names. An original follows its latest `attach`."""
    if isinstance(agent, Attached):
        return steering | agent._steering
    remember(agent, steering)
    return steering


def running_replay() -> RunningReplay | None:
    return current.get().replay


def kept_for_replay(kind: Callable[[RunningReplay], T]) -> T:
    """The running replay's one object of this class, which ends with the attempt."""
    replay = running_replay()
    if replay is None:
        raise UntiedCallError("an attached agent was run as a case's agent outside any replay")
    with _lock:
        if kind not in replay.derived:
            replay.derived[kind] = kind(replay)
        kept: T = replay.derived[kind]
    return kept


def with_mixin(original: T, mixin: type, **class_attributes: Any) -> T:
    """A shallow copy that is still an instance of its own class, whatever subclass that is."""
    kind = type(original)
    bases = (kind,) if issubclass(kind, mixin) else (mixin, kind)
    twin: T = object.__new__(type(kind.__name__, bases, class_attributes))
    vars(twin).update(vars(original))
    return twin


def stepped(steps: Iterator[T], inside: Block) -> Generator[T, None, None]:
    """Make each item inside a block, which must not cover the reader's code between the items."""
    try:
        while True:
            with inside():
                step = next(steps, _END)
            if step is _END:
                return
            yield step
    finally:
        if close := getattr(steps, "close", None):
            close()


async def astepped(steps: AsyncIterator[T], inside: Block) -> AsyncGenerator[T, None]:
    try:
        while True:
            with inside():
                step = await anext(steps, _END)
            if step is _END:
                return
            yield step
    finally:
        if close := getattr(steps, "aclose", None):
            await close()


def steers(name: str) -> bool:
    run = attached_run()
    return run is not None and name in run.steering


def observed(type: str, name: str, **fields: Any) -> Observation | None:
    """Report a step of the agent's to the recorder and to the replay. The caller may still fill it in."""
    scope, replay = current.get(), running_replay()
    if scope.recorder is not None:
        step = scope.recorder.begin(scope, type, name=name, **fields)
        step.end_time = step.start_time
    elif replay is not None:
        step = Observation("", type, name, **fields)
    else:
        return None
    if replay is not None and not scope.checking:
        replay.keep(step)
    return step


def log_steering(
    name: str, arguments: dict[str, Any], kind: Literal["hand-off", "output"] | None = "hand-off"
) -> None:
    """A contract may name a hand-off or an output tool, and an imported session lists them as calls."""
    if (replay := replay_of(current.get(), name)) is not None:
        replay.steered(name, arguments)
    if kind:
        observed("EVENT", name, input=freeze(arguments), metadata=Mark(kind, name).stored())


def warn_unintercepted(name: str) -> None:
    message = f"Relive cannot intercept the tool {name}: it is not recorded, and a replay gives DRIFT"
    warnings.warn(message, stacklevel=2)


def withheld(name: str) -> bool:
    """Report a tool that is out of reach. True if the caller must keep it from running."""
    return not steers(name) and report_unintercepted(name, "so the replay withheld it")


def stop_before(name: str) -> None:
    """For a call that the agent's own code is about to answer."""
    if withheld(name):
        raise StubMissError(f"{name} cannot be intercepted, so the replay stopped before it")


def report_unintercepted(name: str, what_happened: str) -> bool:
    """A drift finding in a replay, which gives True; a warning while recording."""
    scope, run = current.get(), attached_run()
    if (replay := replay_of(scope, name)) is not None:
        message = f"{name} cannot be intercepted, {what_happened}"
        fix = "make it a function tool and pin a new session, or leave it out of the tested agent"
        replay.note(Finding("drift", "unintercepted_tool", message, tool=name, fix=fix, cause=message))
        return True
    if scope.recorder is not None and not (run and name in run.reported):
        if run:
            run.reported.add(name)
        scope.recorder.event(_UNINTERCEPTED, {"name": name})
        warn_unintercepted(name)
    return False


def was_unintercepted(name: str) -> bool:
    """Whether the session that is being replayed reported this tool."""
    replay = replay_of(current.get(), name)
    return replay is not None and any(
        entry.get("eventType") == _UNINTERCEPTED and entry.get("data") == {"name": name}
        for entry in replay.recording.trajectory
    )
