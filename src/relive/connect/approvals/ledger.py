"""The pauses of one recording or one attempt, from the question to the call that follows it."""

import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary, ref

from relive.capture.scope import RunningReplay, current
from relive.connect.approvals import recording
from relive.connect.approvals.pause import EVENT, Asked, Decision, Pause, Place
from relive.connect.approvals.replaying import RecordedDecisions
from relive.connect.attached_run import kept_for_replay, running_replay
from relive.data.history import Message
from relive.data.recording import Observation
from relive.values.plain import freeze

_of_recorders: "WeakKeyDictionary[object, Approvals]" = WeakKeyDictionary()


class Approvals:
    """Pauses are known by the id of their call."""

    def __init__(self, replay: RunningReplay | None = None) -> None:
        self._replay = replay
        self._recorded = RecordedDecisions(replay) if replay else None
        self._pauses: dict[str, Pause] = {}
        self._rejected: dict[str, Observation | None] = {}
        self._lock = threading.RLock()
        self.interrupts: dict[Any, Any] = {}
        """Room for an adapter whose framework knows pauses by other ids."""

    def get(self, call_id: str) -> Pause | None:
        return self._pauses.get(call_id)

    def paused(self, call_id: str, name: str, arguments: dict[str, Any], place: Place = "before") -> Pause:
        """Note that the framework has paused. Noting it again changes nothing."""
        with self._lock:
            if (pause := self._pauses.get(call_id)) is None:
                pause = self._pauses[call_id] = Pause(name, arguments, Asked(place), _turn())
                pause.observation = recording.observe(EVENT, pause, call_id)
                recording.save(pause)
                self._rejected.pop(call_id, None)
                if self._recorded:
                    pause.recorded = self._recorded.take(name, arguments)
                    self._recorded.paused(pause)
            return pause

    def tool_asked(
        self, call_id: str, name: str, arguments: dict[str, Any], question: Any, call: Observation | None
    ) -> None:
        """Note that a tool's own code has paused. `call` is what the recorder made of it."""
        with self._lock:
            pause = self._pauses.setdefault(call_id, Pause(name, arguments, Asked("inside"), _turn()))
            if call is not None:
                recording.unmake_call(call)
            pause.observation = pause.observation or call
            if len(pause.asked.questions) <= len(pause.asked.decisions):
                pause.asked.questions.append(freeze(question))
            pause.is_waiting = True
            recording.save(pause)
            if self._recorded:
                self._recorded.paused(pause)

    def questions(self, call_id: str, name: str, arguments: dict[str, Any]) -> list[Any]:
        """What the recorded tool asked before it answered. Its stub must ask the same."""
        with self._lock:
            pause, recorded = self._pauses.get(call_id), self._recorded
            if not pause and recorded and (known := recorded.take(name, arguments, only_inside=True)):
                pause = Pause(name, arguments, Asked("inside"), _turn(), recorded=known)
                self._pauses[call_id] = pause
            return pause.recorded.questions if pause and pause.recorded else []

    def decide(self, call_id: str, given: Decision, *, ends_call: bool, has_acted: bool = False) -> Decision:
        """Note what a paused call is resumed with, and give the decision that holds.

        `ends_call` says that a rejected call does not reach its tool, and `has_acted` that it is too late to
        decide otherwise.
        """
        with self._lock:
            pause = self._pauses.get(call_id)
            if pause is None or not pause.is_waiting:
                return given
            decision = self._recorded.decide(pause, given, has_acted=has_acted) if self._recorded else given
            pause.is_waiting = False
            pause.asked.decisions.append(Decision(decision.approved, freeze(decision.answer)))
            pause.asked.later |= pause.turn != _turn()
            recording.save(pause)
            if self._replay:
                self._replay.resume = None
            if pause.asked.place == "node":
                del self._pauses[call_id]
            elif ends_call and decision.approved is False:
                del self._pauses[call_id]
                self._rejected[call_id] = recording.rejected_call(pause, call_id)
                if (
                    self._replay
                    and pause.recorded
                    and not all(each.approved for each in pause.recorded.decisions)
                ):
                    self._replay.steered(pause.name, pause.arguments)
            return decision

    def found_decided(self, call_id: str, name: str, arguments: dict[str, Any], decision: Decision) -> None:
        """For a decision that may have been taken unseen: by a handler, for good, or in another session."""
        with self._lock:
            if decision.approved or call_id not in self._rejected:
                self.paused(call_id, name, arguments)
                self.decide(call_id, decision, ends_call=True, has_acted=True)

    @contextmanager
    def calling(
        self, call_id: str, name: str, arguments: dict[str, Any], given_id: str | None
    ) -> Iterator[list[Observation]]:
        """Around every call of a tool. The caller puts the call's observation in the list.

        `given_id` is the model's own id for the call, if it has one.
        """
        with self._lock:
            pause = self._pauses.get(call_id)
            if pause is None and self._recorded:
                self._recorded.called_unasked(name, arguments)
        stand_in = recording.stand_in(name, arguments, given_id)
        observed = [stand_in] if stand_in else []
        try:
            yield observed
        finally:
            recording.kept(observed[0] if observed else None)
            if pause is not None and not pause.is_waiting:
                self._pauses.pop(call_id, None)
                verdicts = [each.approved for each in pause.asked.decisions if each.approved is not None]
                if observed and verdicts:
                    recording.mark_call(observed[0], verdicts[-1])

    def shown(self, messages: list[Message]) -> None:
        """Keep what a model request says of each rejected call."""
        for message in reversed(messages) if self._rejected else ():
            if message.get("role") != "tool":
                break
            if call := self._rejected.get(call_id := message.get("tool_call_id", "")):
                # Some servers give a later call the same id.
                self._rejected[call_id] = None
                call.output = freeze(message.get("content"))
                recording.mark_call(call, approved=False)

    def recorded_decisions(self, call_ids: Iterable[str]) -> dict[str, Decision] | None:
        """What to resume these calls with in a replay, if the recording has a decision for every one."""
        known = {each: pause.recorded_decision if (pause := self.get(each)) else None for each in call_ids}
        decided = {call_id: decision for call_id, decision in known.items() if decision}
        return decided if decided and len(decided) == len(known) else None

    def offer(self, call_ids: Iterable[str], resume: Callable[[], Awaitable[Any]]) -> None:
        """Let the runner resume the run, should the agent's function return without doing so."""
        if self._replay and self.recorded_decisions(call_ids):
            self._replay.resume = resume

    def give_up(self) -> None:
        """No code is left that could resume the waiting calls."""
        with self._lock:
            for call_id, pause in list(self._pauses.items()):
                if self._recorded and pause.is_waiting and not pause.recorded_decision:
                    self._recorded.left_waiting(pause)
                del self._pauses[call_id]
            self.interrupts.clear()


def approvals() -> Approvals:
    """Those of the running replay or recording. Elsewhere, nothing is kept."""
    if running_replay() is not None:
        return kept_for_replay(Approvals)
    recorder = current.get().recorder
    if recorder is None:
        return Approvals()
    return _of_recorders.get(recorder) or _of_recorders.setdefault(recorder, Approvals())


def _turn() -> object:
    """Weakly, since a session that ends on a pause must not stay in memory."""
    turn = current.get().turn
    return None if turn is None else ref(turn)
