"""The findings on a replay's decisions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from relive.data.findings import Change, Finding
from relive.data.marks import is_node_pause, stops_input
from relive.data.recording import FRAMEWORK_KEY, GENERATION, RecordingData
from relive.rules.decisions.decision import Decision
from relive.rules.decisions.fields import FieldChanges, FieldComparer
from relive.rules.decisions.findings import DecisionFindings
from relive.rules.decisions.pairing import pair_by_name, pair_in_order, pair_in_turn
from relive.rules.decisions.reading import decisions_in, roles_in
from relive.rules.replay import Replay
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.values.display import as_text
from relive.values.keys import value_key
from relive.values.paths import field_of
from relive.values.text.questions import is_question

_WITH_VALUES = ("reply", "output", "label")
_Sides = tuple[list[Decision], list[Decision]]


class Comparison:
    def __init__(self, replay: Replay, recording: RecordingData) -> None:
        keys, evidence, first = replay.keys, replay.evidence, replay.outcome.first_turn
        self._replay, self._recording, self._say = replay, recording, DecisionFindings(replay)
        roles = {
            name: role
            for name, role in roles_in(recording, replay.turns, keys.steering).items()
            # An imported log has it as a write, which `effects` compares.
            if not (keys.effects != "any" and replay.settings(name).writes and evidence.calls_of(name))
        }
        labels = keys.decision_fields.labels if keys.decision_fields else []
        self._recorded = self._kept(decisions_in(recording.traces[first:], roles, first, labels))
        self._recorded = [each for each in self._recorded if each.is_owed]
        self._replayed = self._kept(decisions_in(replay.turns, roles, first, labels))
        inputs = AgentInputs(recording, evidence.log, evidence.generations, keys.known_facts)
        inputs.messages += [each.prompt for each in replay.chat] if replay.outcome.exchanges else []
        inputs.messages += [call.observation.output for call in replay.skipped_calls]
        self._fields = FieldComparer(keys, inputs, evidence.secrets)

    def findings(self) -> Iterator[Finding]:
        yield from self._of_values()
        yield from self._of_hand_offs()
        yield from self._of_guardrails()
        yield from self._of_pauses()
        yield from self._of_routes()

    @cached_property
    def changes(self) -> list[tuple[Decision, Decision, FieldChanges]]:
        """Each pair with what differs. A change that a model's output and the reply share is there once."""
        found = []
        seen: set[object] = set()
        hand_offs = ((old, new) for old, new in self._hand_offs if old and new and old.name == new.name)
        for old, new in (*sorted(self._values.items(), key=lambda each: each[0].kind != "reply"), *hand_offs):
            changes = self._fields.compare(old, new.value)
            keys = {
                id(each): (new.turn, field_of(each.path)[-1:], value_key(each.old), value_key(each.new))
                for each in (*changes.changed, *(text for text, _ in changes.prose))
            }
            changes.changed = [each for each in changes.changed if keys[id(each)] not in seen]
            changes.prose = [each for each in changes.prose if keys[id(each[0])] not in seen]
            seen.update(keys.values() if old.kind == "reply" else ())
            found.append((old, new, changes))
        return found

    def _kept(self, decisions: list[Decision]) -> list[Decision]:
        ignored = self._replay.keys.ignore_decisions
        agents = {"transfer_to_" + re.sub(r"\W", "_", each).lower() for each in ignored}
        for each in decisions:
            if each.kind in ("hand-off", "pause"):
                each.name = self._replay.evidence.renames.get(each.name, each.name)
        return [each for each in decisions if {each.name, each.task}.isdisjoint([*ignored, *agents])]

    @cached_property
    def _has_shifted(self) -> bool:
        """A turn of the replay may stand for another turn of the recording."""
        exchanges = self._replay.outcome.exchanges
        if exchanges is None or self._replay.keys.prompt is not None:
            return True
        return any(each.source != "recorded" for each in exchanges)

    def _sides(self, *kinds: str) -> _Sides:
        old, new = (
            [each for each in side if each.kind in kinds] for side in (self._recorded, self._replayed)
        )
        return old, new

    def _groups(self, *kinds: str) -> list[_Sides]:
        """The two sides of each turn, or of the whole conversation."""
        groups: dict[int, _Sides] = defaultdict(lambda: ([], []))
        for number, side in enumerate(self._sides(*kinds)):
            for each in side:
                groups[0 if self._has_shifted else each.turn][number].append(each)
        return [groups[turn] for turn in sorted(groups)]

    @cached_property
    def _values(self) -> dict[Decision, Decision]:
        if self._replay.outcome.exchanges is None:
            recorded, replayed = self._sides(*_WITH_VALUES)
            earlier = [each for each in recorded if each.is_in_reply and not self._is_last(each)]
            return pair_in_turn([each for each in recorded if each not in earlier], replayed)
        if self._has_shifted:
            return pair_in_order(*self._sides(*_WITH_VALUES), self._agree)
        return {
            old: new for sides in self._groups(*_WITH_VALUES) for old, new in pair_in_turn(*sides).items()
        }

    def _agree(self, old: Decision, new: Decision) -> bool:
        return not self._fields.compare(old, new.value).wrong

    def _is_last(self, reply: Decision) -> bool:
        return not any(turn.answered for turn in self._recording.traces[reply.turn + 1 :])

    def _of_values(self) -> Iterator[Finding]:
        for old, new, changes in self.changes:
            yield from self._say.changed_fields(old, new, changes)
        recorded, replayed = self._sides(*_WITH_VALUES)
        for old in (each for each in recorded if each not in self._values):
            yield self._say.missing(old) if self._would_show(old) else self._say.unseen(old)
        if self._has_shifted:
            yield from map(self._say.in_added_turn, self._added_replies(recorded, replayed))

    def _added_replies(self, recorded: list[Decision], replayed: list[Decision]) -> Iterator[Decision]:
        """Those that decide otherwise before the recorded one. A user may have talked the agent round."""
        paired = [each for each in self._values.values() if each.kind == "reply"]
        last = max((each.turn for each in paired), default=0)
        for new in (each for each in replayed if each.kind == "reply" and each.turn < last):
            is_recorded = any(old.kind == "reply" and self._agree(old, new) for old in recorded)
            if not (new in paired or is_recorded or is_question(as_text(new.value))):
                yield new

    def _would_show(self, old: Decision) -> bool:
        """Whether Relive would have seen this recorded decision, had the agent made it."""
        evidence, outcome = self._replay.evidence, self._replay.outcome
        if old.is_in_reply:
            if outcome.exchanges is None:
                return self._is_last(old) and any(each is not None for each in outcome.replies)
            # A span's output may be a framework's state, which the application never gave its user.
            return not old.is_imported or old.source is not None or evidence.played_by == "session"
        if evidence.played_by != "agent":
            return evidence.played_by == "session" or old.kind == "hand-off"
        if old.kind == "guardrail":
            frameworks = {(each.request or {}).get(FRAMEWORK_KEY) for each in evidence.generations}
            return old.value.stage is not None and (
                "openai-agents" in frameworks or bool(self._sides(old.kind)[1])
            )
        if old.kind == "pause":
            return evidence.ran_attached and not old.is_imported
        return evidence.ran_attached or any(step.type == GENERATION for _, step in evidence.steps)

    @cached_property
    def _hand_offs(self) -> list[tuple[Decision | None, Decision | None]]:
        groups = self._groups("hand-off")
        if self._has_shifted:
            # An application that starts each turn at its router hands off once more in each added turn.
            groups = [(_without_repeats(old), _without_repeats(new)) for old, new in groups]
        return [pair for sides in groups for pair in pair_by_name(*sides)]

    def _of_hand_offs(self) -> Iterator[Finding]:
        is_whole = bool(self._recording.generations() or self._sides("hand-off")[0])
        for old, new in self._hand_offs:
            if old and new and old.name != new.name:
                message = f"the agent hands off with {new.name} in place of {old.name}"
                yield self._say.changed(old, new, message, Change("hand-off", old.name, new.name))
            elif old and not new:
                yield self._say.missing(old) if self._would_show(old) else self._say.unseen(old)
            elif new and not old and not self._was_stopped(new.turn):
                yield self._say.added(new) if is_whole else self._say.unknown(new, "warning")

    def _was_stopped(self, turn: int) -> bool:
        """A guardrail stopped the recorded agent. If it still does, a hand-off beside it is chance."""
        turns = self._recording.traces[turn : turn + 1]
        return any(stops_input(step) for each in turns for step in each.observations)

    def _of_guardrails(self) -> Iterator[Finding]:
        for recorded, replayed in self._groups("guardrail"):
            was, now = _by_name(recorded), _by_name(replayed)
            is_stopped = any(each.value.tripped for each in replayed)
            for name, old in was.items():
                if (new := now.get(name)) is None:
                    yield from self._of_absent_guardrail(old, is_stopped)
                    continue
                # Of guardrails that run side by side, the first to trip cancels the others.
                is_cancelled = new.value.tripped is None and is_stopped
                if old.value.tripped not in (None, bool(new.value.tripped)) and not is_cancelled:
                    yield self._say.changed_guardrail(old, new)
            for new in (each for name, each in now.items() if each.value.tripped and name not in was):
                if self._was_attached:
                    yield self._say.added(new)
                elif not self._has_recorded_reply(new.turn):
                    yield self._say.unknown(new, "drift")

    def _of_absent_guardrail(self, old: Decision, is_stopped: bool) -> Iterator[Finding]:
        mark, evidence = old.value, self._replay.evidence
        if mark.tripped:
            yield self._say.missing(old) if self._would_show(old) else self._say.unseen(old)
        elif self._would_show(old) and not is_stopped:
            # A tool's guardrail runs only with its tool, and reads are free.
            tool = evidence.renames.get(mark.tool, mark.tool)
            is_called = any(call.name == tool for call in evidence.log)
            if mark.stage != "tool" or (is_called and old.name not in _by_name(self._sides(old.kind)[1])):
                yield self._say.missing(old)

    def _of_pauses(self) -> Iterator[Finding]:
        """Over the whole conversation, since a source may have a pause in the turn that answered it."""
        was, now = map(_by_name, self._sides("pause"))
        evidence = self._replay.evidence
        # `drift` reports a call or a node that went ahead without its pause.
        skipped = {each.tool for each in evidence.notes if each.code == "approval_skipped" and each.status}
        for old in (each for name, each in was.items() if name not in now and name not in skipped):
            if evidence.ran_attached and old.source and is_node_pause(old.source):
                continue
            yield self._say.missing(old) if self._would_show(old) else self._say.unseen(old)
        if self._was_attached:
            yield from (self._say.added(each) for name, each in now.items() if name not in was)

    def _of_routes(self) -> Iterator[Finding]:
        """How often a loop runs is free, and so is a further detour."""
        # What follows a pause may be in the turn that answered it.
        groups = [self._sides("route")] if self._sides("pause")[0] else self._groups("route")
        for was, now in (map(_by_route, sides) for sides in groups):
            gone = [each for key, each in was.items() if key not in now]
            come = {(each.name, each.value.calls): each for key, each in now.items() if key not in was}
            changed = [(old, new) for old in gone if (new := come.pop((old.name, old.value.calls), None))]
            yield from (self._say.changed_route(old, new) for old, new in changed)
            # Reads are free, and so is the way to them.
            if not changed and (old := next((o for o in gone if o.value.to and not o.value.calls), None)):
                yield self._say.untaken(old) if self._replay.evidence.ran_attached else self._say.unseen(old)

    @cached_property
    def _was_attached(self) -> bool:
        """Whether the recording would have every trip and pause."""
        if any(each.value.stage for each in self._sides("guardrail")[0]):
            return True
        return any(FRAMEWORK_KEY in (each.request or {}) for each in self._recording.generations())

    def _has_recorded_reply(self, turn: int) -> bool:
        said = as_text(self._replay.turns[turn - self._replay.outcome.first_turn].output)
        recorded = self._recording.traces if self._has_shifted else self._recording.traces[turn : turn + 1]
        return any(as_text(each.output) == said for each in recorded)


def _without_repeats(decisions: list[Decision]) -> list[Decision]:
    """Without the turns whose hand-offs are those of the turn before."""
    turns = (list(each) for _, each in groupby(decisions, lambda each: each.turn))
    alike = groupby(turns, lambda turn: [(each.name, _target(each)) for each in turn])
    return [each for _, repeated in alike for each in next(repeated)]


def _target(hand_off: Decision) -> list[str]:
    """The arguments that may say who takes over, which are those that are no sentences."""
    arguments = hand_off.value.values() if isinstance(hand_off.value, dict) else ()
    return [text for each in arguments if " " not in (text := as_text(each))]


def _by_route(routes: list[Decision]) -> dict[object, Decision]:
    return {(each.name, each.value): each for each in routes}


def _by_name(decisions: list[Decision]) -> dict[str, Decision]:
    """The first of each name. Of a guardrail, the first that tripped, or else that finished."""

    def rank(each: Decision) -> tuple[bool, bool]:
        tripped = each.value.tripped if each.kind == "guardrail" else None
        return not tripped, tripped is None if each.kind == "guardrail" else each.is_imported

    found: dict[str, Decision] = {}
    for each in sorted(decisions, key=rank):
        found.setdefault(each.name, each)
    return found
