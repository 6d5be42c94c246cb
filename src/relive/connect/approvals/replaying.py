"""Finding the recorded decision for a pause, and saying where a replay pauses otherwise."""

from typing import Any

from msgspec import structs

from relive.capture.scope import RunningReplay
from relive.connect.approvals.pause import Asked, Decision, Pause, RecordedPause, recorded_pauses
from relive.data.findings import Finding, Kind
from relive.messages.message import calls_in
from relive.stubs.models.recorded import RUN_ACCEPT

_UNDECIDED_FIX = f"resume the run in your agent function and {RUN_ACCEPT}, or pin a session with the decision"


class RecordedDecisions:
    """Each recorded pause answers once."""

    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self._unused = recorded_pauses(replay.recording, replay.start_turn)
        self._undecided: dict[Pause, Finding] = {}

    def take(self, name: str, arguments: dict[str, Any], *, only_inside: bool = False) -> Asked | None:
        named = [each for each in self._unused if each.name == name]
        named = [each for each in named if each.asked.place == "inside" or not only_inside]
        if equal := next((each for each in named if self._is_same(each, arguments)), None):
            self._unused.remove(equal)
            return equal.asked
        # A call with other values goes on to the stubs, so that the verdict can say how they differ.
        similar = next((each for each in named if _is_approved(each.asked)), None)
        if similar is None or any(
            call.name == name and self._is_same(call, arguments)
            for call in self._replay.recording.tool_calls()
        ):
            return None
        self._unused.remove(similar)
        # Arguments that the person put in would hide the change.
        is_edit = any(isinstance(each.answer, dict) for each in similar.asked.decisions)
        if is_edit and (similar.asked.place == "before" or not similar.asked.questions):
            return structs.replace(similar.asked, decisions=[Decision(True)])
        return similar.asked

    def paused(self, pause: Pause) -> None:
        known = pause.recorded
        was_asked = known and len(pause.asked.questions) <= max(len(known.questions), 1)
        if not was_asked and not self._never_ran(pause):
            self.left_waiting(pause)

    def left_waiting(self, pause: Pause) -> None:
        if pause not in self._undecided:
            message = (
                f"{pause.name} paused for approval, and this turn of the recording has no decision for it"
            )
            self._undecided[pause] = self._note(
                "drift", "approval_missing", pause.name, message, _UNDECIDED_FIX
            )

    def decide(self, pause: Pause, given: Decision, *, has_acted: bool) -> Decision:
        """The decision that holds, where the agent's own code has given one."""
        name, recorded = pause.name, pause.recorded_decision
        if finding := self._undecided.pop(pause, None):
            finding.kind, finding.fix = "warning", None
            finding.message = finding.cause = f"{name} paused for approval, and the agent's own code decided"
        if recorded is not None and not has_acted:
            if recorded.approved != given.approved:
                message = f"the agent's code decided otherwise on {name}; the recorded decision was used"
                self._note("warning", "approval_differs", name, message)
            return recorded
        if given.approved and pause.recorded and _is_rejected(pause.recorded):
            self._note(
                "violation", "approval_differs", name, f"{name} was approved, but the person rejected it"
            )
        return given

    def called_unasked(self, name: str, arguments: dict[str, Any]) -> None:
        """For a call that reached its tool with no pause."""
        for each in self._unused:
            if (
                each.name == name
                and self._replay.turn in (None, each.turn)
                and self._is_same(each, arguments)
            ):
                self._unused.remove(each)
                message = f"{name} was called with no pause for approval"
                if each.asked.place == "unknown":
                    # The tool's own code may ask, and it does not run.
                    if _is_rejected(each.asked):
                        self._note(
                            "warning", "approval_skipped", name, f"{message}, and got the recorded rejection"
                        )
                elif _is_approved(each.asked):
                    fix = f"if it needs none any more, {RUN_ACCEPT} with --case"
                    self._note("drift", "approval_skipped", name, f"{message}; the recording has one", fix)
                else:
                    self._note(
                        "violation", "approval_skipped", name, f"{message}; nobody approved the recorded call"
                    )
                return

    def _is_same(self, recorded: RecordedPause | Any, arguments: dict[str, Any]) -> bool:
        old = recorded.arguments if isinstance(recorded, RecordedPause) else recorded.input
        key, name = self._replay.recorded_key, recorded.name
        return type(old) is dict and (
            key(name, old) == key(name, arguments) or self._replay.bind_secrets(old, arguments)
        )

    def _never_ran(self, pause: Pause) -> bool:
        """Whether the recorded model asked for this call as well, and no call came of it."""
        recording = self._replay.recording
        made = {call.call_id for call in recording.tool_calls()}
        return None not in made and any(
            call.id not in made and call.qualified_name == pause.name and call.input == pause.arguments
            for generation in recording.generations()
            for call in calls_in(generation.output)
        )

    def _note(self, kind: Kind, code: str, name: str, message: str, fix: str | None = None) -> Finding:
        turn = None if self._replay.turn is None else self._replay.turn + 1
        self._replay.note(finding := Finding(kind, code, message, turn, tool=name, fix=fix, cause=message))
        return finding


def _is_approved(asked: Asked) -> bool:
    return bool(asked.decisions) and all(each.approved for each in asked.decisions)


def _is_rejected(asked: Asked) -> bool:
    return any(each.approved is False for each in asked.decisions)
