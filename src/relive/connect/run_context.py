"""The context that an attached agent's run starts with: recording it, and giving it to a replay again."""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from relive.capture.context.building import CANNOT_BUILD, Unrecorded, built, not_restored
from relive.capture.context.live import LiveContext
from relive.capture.context.reading import TOO_BIG
from relive.capture.context.roots import Root, graph_state
from relive.capture.context.storage import base_of, layout_of
from relive.capture.scope import RunningReplay, current
from relive.connect.approvals.pause import EVENT
from relive.connect.attached_run import attached_run, kept_for_replay
from relive.data.recording import CLASS_KEY, Observation, Turn
from relive.redaction.bindings import placeholder_kinds
from relive.values.context import (
    VALUE,
    Fields,
    as_metadata,
    changes_of,
    context_of,
    field_changes,
    unmarked,
    value_at,
    with_changes,
)
from relive.values.diff import ABSENT
from relive.values.paths import mapped
from relive.values.plain import Opaque, first_opaque

_NAME = "relive.context"
_NO_CLASS = ""
"""In place of a class: the context is one value, such as a user's id."""


def record_start(context: Any, state: Any = None) -> Callable[[], None]:
    """Keep the context of a run that is about to start, and a graph's input. Call the result when it ends."""
    scope = current.get()
    replay, recorder = scope.replay, scope.recorder
    session = replay if replay and (replay.becomes_recording or recorder) else recorder
    if session is None or attached_run() is not None or (context is None and state is None):
        return lambda: None
    live = LiveContext([Root(VALUE, context)], session)
    before = live.read()
    given = unmarked(LiveContext([graph_state(state)], session).read() or {})
    if before is None or (context is None and not given):
        return lambda: None
    start = before
    if live.roots and base_of(live.roots[0].value) is None:
        start = {CLASS_KEY: layout_of(context).name, **before}
    elif live.roots and live.roots[0].value is not context:
        start = {CLASS_KEY: _NO_CLASS, **before}
    event = recorder.begin(scope, EVENT, name=_NAME) if recorder else Observation("", EVENT, _NAME)
    event.input, event.end_time = given or None, event.start_time
    event.metadata = {} if context is None else as_metadata(start, ())
    if replay:
        replay.keep(event)

    def end() -> None:
        if context is not None:
            event.metadata = as_metadata(start, field_changes(before, live.read() or before))

    return end


class RunContexts:
    """What one attempt gives an attached agent that was passed to the run with no function around it."""

    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self._context: Any = None
        self._last: Observation | None = None
        self._starts = [
            [each for each in turn.observations if each.type == EVENT and each.name == _NAME]
            for turn in replay.recording.traces
        ]

    def _of_turn(self) -> list[Observation]:
        replay = self._replay
        turn = (replay.turn or 0) if replay.clock_turn is None else replay.clock_turn
        return self._starts[turn] if turn < len(self._starts) else []

    def context(self, declared: Any) -> Any:
        """One object lasts the whole case. Between turns it gets only what the application did to it."""
        runs = [each for each in self._of_turn() if context_of(each) is not None]
        if not runs and self._last is None and declared not in (None, type(None), object):
            message = "the agent takes a context, and the recording has none to start it from"
            self._replay.if_crashed.append(not_restored(message))
        if not runs or runs[-1] is self._last:
            return self._context
        try:
            self._start(_fields(runs[0]), declared)
        except CANNOT_BUILD as error:
            self._replay.note(not_restored(f"the recorded context cannot be rebuilt: {error}"))
            self._context = Unrecorded((), "its class")
        self._last = [
            each for each in runs if _fields(each).get(CLASS_KEY) == _fields(runs[0]).get(CLASS_KEY)
        ][-1]
        return self._context

    def _start(self, start: Fields, declared: Any) -> None:
        kind = start.get(CLASS_KEY)
        if kind == _NO_CLASS or (start.get(VALUE) == TOO_BIG and len(unmarked(start)) == 1):
            self._context = built(start[VALUE], declared, ())
        elif self._last is None or _fields(self._last).get(CLASS_KEY) != kind:
            self._context = built(start, declared, ())
        else:
            ended = _without_secrets(with_changes(_fields(self._last), changes_of(self._last) or []))
            live = LiveContext([Root(VALUE, self._context)], self._replay)
            for change in field_changes(ended, start):
                live.apply(change)

    def graph_input(self, channels: Container[str], *, keeps_state: bool) -> Fields:
        """What the application sent beside the messages and, after skipped turns, the state they left."""
        replay = self._replay
        given: Fields = {}
        if keeps_state and replay.turn == replay.start_turn > 0:
            for runs in self._starts[: replay.start_turn]:
                given |= _input(runs)
            given |= _state_found(replay.recording.traces[replay.start_turn :])
        state = {}
        for name, value in _without_secrets(given | _input(self._of_turn())).items():
            with suppress(*CANNOT_BUILD):
                if name in channels and not first_opaque(value):
                    state[name] = built(value, None, (name,))
            if name in channels and name not in state:
                replay.note(not_restored(f"the graph's input {name} cannot be rebuilt from the recording"))
        return state


def run_contexts() -> RunContexts:
    """The running attempt's."""
    return kept_for_replay(RunContexts)


def _fields(run: Observation) -> Fields:
    fields: Fields = _without_secrets(context_of(run) or {})
    return fields


def _input(runs: list[Observation]) -> Fields:
    return next((each.input for each in runs if type(each.input) is dict), {})


def _state_found(turns: list[Turn]) -> Fields:
    """Each field as the first tool that was given it found it, unless a tool's command had set it by then."""
    found: Fields = {}
    for call in (call for turn in turns for call in turn.tool_calls):
        updated = value_at(call.output, ("update",))
        commanded = dict.fromkeys(updated if type(updated) is dict else (), ABSENT)
        found = commanded | (context_of(call) or {}) | found
    return {name: value for name, value in found.items() if value is not ABSENT}


def _without_secrets(value: Any) -> Any:
    return mapped(
        value, lambda _, each: Opaque("a credential") if "secret" in placeholder_kinds(each) else each
    )
