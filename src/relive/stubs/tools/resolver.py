"""Pairing one replay's calls with recorded ones, and following the writes that they make."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from time import time_ns

from msgspec import structs

from relive.capture.live_tool import LiveTool
from relive.data.calls import Arguments, Call, Miss, RecordedCall
from relive.data.findings import Finding
from relive.redaction.bindings import Bindings, placeholder_kinds
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.contexts import Contexts
from relive.stubs.tools.gaps import agreed_answer, shared_answer, usual_answer
from relive.stubs.tools.matching import EqualCalls
from relive.stubs.tools.prose import ProseMatcher
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rewording import Rewording, repeats, reworded
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.state import Offer, WorldState
from relive.stubs.tools.writes import Write
from relive.values.context import Fields
from relive.values.diff import differences
from relive.values.paths import spell
from relive.values.text.facts import texts_in

# A short answer cannot repeat many writes, and all of a busy record's would be quadratic.
_MOST_ECHOED = 50


class Resolver:
    def __init__(
        self, world: RecordedWorld, start_turn: int, inputs: AgentInputs, note: Callable[[Finding], None]
    ) -> None:
        self._world = world
        self._inputs = inputs
        self._note = note
        self.state = WorldState(world, start_turn)
        self.bindings: dict[int, Bindings] = defaultdict(Bindings)
        """By recording, as each numbers its own placeholders."""
        self._answered_alone: dict[Hashable, list[Call]] = {}
        """The calls that the case's own recording answered, and that the others were not asked."""
        self._any_reworded = False

    def secrets(self) -> dict[str, str]:
        """The placeholder for each real secret. The case's own recording has the last word."""
        numbers = sorted(self.bindings, reverse=True)
        return {real: mask for number in numbers for mask, real in self.bindings[number].real.items()}

    def resolve(
        self,
        rules: ToolRules,
        arguments: Arguments,
        tool: LiveTool | None,
        turn: int | None,
        context: Fields | None = None,
    ) -> Call:
        """The call, with its `source` or its `miss`. It uses up the answer that it gets."""
        world, name, state = self._world, rules.name, self.state
        live_defaults = tool.defaults if tool else None
        if rules.renames:
            arguments = rules.renamed(arguments, is_replayed=True)
            live_defaults = live_defaults and rules.renamed(live_defaults, is_replayed=True)
        defaults = {**rules.defaults, **live_defaults} if live_defaults else rules.defaults
        fields = rules.fields(arguments, defaults) if defaults or rules.reshapes else arguments
        key = rules.key(fields)
        writes = rules.writes(arguments, defaults)
        call = Call(name, arguments, turn, fields, defaults, key, writes, time_ns(), state.writes_made)
        if tool:
            call.intercepted = True
            declared = None if rules.settings.statement else tool.info.writes
            if declared is not None and (call.writes is None or not world.knows(name)):
                call.writes = declared or bool(call.writes)
        own = world.index(rules, live_defaults).groups.get(key)
        if own is None or rules.has_prose:
            own = self._equals(call, rules, live_defaults, 0)
        if context is None:
            offer = state.offer(own, 0) if own else None
        else:
            call.context = context
            offer = self.contexts.offer(own, call) if own else None
        if own and offer and offer[0] in ("next", "again") and offer[1].observation.captured:
            if len(world.sources) > 1:
                self._answered_alone.setdefault(key, []).append(call)
            found = call.source = offer[1]
            call.key, call.fields, call.writes = found.key, own.fields, own.calls[0].writes or call.writes
            call.failed, call.opaque = found.failed, own.opaque
            if self._any_reworded:
                self._reword(call, own, 0)
        else:
            self._fill_gap(call, rules, live_defaults, own, offer)
            if rules.settings.optional and call.writes:
                self._answer_optional(call)
        if context is not None:
            self.contexts.compare(call)
        return call

    def apply(self, write: Call) -> None:
        """Let a write change the world, unless it failed."""
        rules = self._world.rules(write.name)
        if write.failed:
            return
        if known := write.as_recorded or write.source or (write.miss and write.miss.unanswered):
            if known.writes:
                self.state.apply(Write(rules, known, write))
        elif rules.writes(write.arguments, write.defaults) or not self._world.knows(write.name):
            # No recording knows what this write did, but the real world would have changed.
            self.state.apply(Write(rules, None, write))

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.state, self.bindings[0], self._note)

    @cached_property
    def _prose(self) -> ProseMatcher:
        return ProseMatcher(self.state, self._inputs)

    def _equals(
        self, call: Call, rules: ToolRules, live_defaults: Arguments | None, number: int
    ) -> EqualCalls | None:
        """One recording's calls that match, be it through placeholders or in other words."""
        index, fields = self._world.index(rules, live_defaults, number), call.fields or {}
        group = index.groups.get(call.key)
        if not index.groups or (group and (not rules.has_prose or self.state.is_due(group, number))):
            return group
        if not rules.has_prose:
            group = index.bind(fields, partial(self.bindings[number].bind, shown=self._inputs.shown))
        elif (match := self._prose.match(rules, index, number, fields, self.bindings[number])) is None:
            return group
        elif match.wrong:
            if not group and not call.miss:
                call.miss = Miss("other_arguments", nearest=match.group.calls[0], wrong_facts=match.wrong)
            return group
        elif group and not self.state.is_due(match.group, number):
            return group
        else:
            group, call.reworded, self._any_reworded = match.group, True, True
            if match.unclear and not number:
                message = f"in {call.name}, {'; '.join(match.unclear)}, which may say something else"
                turn = None if call.turn is None else call.turn + 1
                fix = "read both texts; if the new one is right, take it with: relive accept"
                self._note(Finding("drift", "rewording_unclear", message, turn, tool=call.name, fix=fix))
            if match.dropped and not number:
                self._warn(
                    "dropped_fact",
                    call,
                    f"in {call.name}, {'; '.join(match.dropped)}",
                    f"{call.name} left out a recorded fact",
                    None,
                )
        if group and call.writes and not number:
            self._warn_of_masks(call, group)
        return group

    def _fill_gap(
        self,
        call: Call,
        rules: ToolRules,
        live_defaults: Arguments | None,
        own: EqualCalls | None,
        offer: Offer | None,
    ) -> None:
        """Ask the recordings under `also`, and then the rest of the suite."""
        world, state, key = self._world, self.state, call.key
        groups, offers = [own], {0: offer} if offer else {}
        earlier = self._answered_alone.pop(key, [])
        for number in range(1, len(world.sources)):
            groups.append(group := self._equals(call, rules, live_defaults, number))
            if group:
                # Every recording moves on with each call, so that a gap gets the answer of the same rank.
                since = state.unchanged_since(group, number) if earlier else 0
                for _ in range(1 + sum(each.writes_before >= since for each in earlier)):
                    offers[number] = state.offer(group, number)
        if equals := next(filter(None, groups), None):
            # Keys are compared with the case's own recording, so one of its calls gives the key if it can.
            first = equals.calls[0]
            call.key, call.fields, call.writes = first.key, equals.fields, first.writes or call.writes
            found = agreed_answer(state, groups, offers)
            if isinstance(found, Miss):
                call.miss = found if own else call.miss or found
            else:
                number, call.source = found
                call.failed, call.opaque = call.source.failed, equals.opaque
                call.borrowed_from = "also" if number else None
                call.key = call.key if own else call.source.key
                if world.has_prose and (group := groups[number]):
                    self._reword(call, group, number)
                return
        call.miss = call.miss or Miss("other_arguments" if world.knows(call.name) else "unknown_tool")
        call.shown = self._inputs.shown
        if rules.settings.shared and not call.writes and call.miss.reason not in ("used_up", "disagree"):
            shared = shared_answer(world, state, rules, call.defaults or {}, key)
            if isinstance(shared, RecordedCall):
                call.source, call.miss, call.failed, call.borrowed_from = (
                    shared,
                    None,
                    shared.failed,
                    "shared",
                )
            elif shared:
                call.miss = shared

    def _answer_optional(self, write: Call) -> None:
        """Not a write that is made too often, nor the case's own recorded one with a wrong fact."""
        miss = write.miss
        if write.source or not miss or miss.reason == "used_up" or miss.nearest in self._world.own.calls:
            return
        if usual := usual_answer(self._world, write):
            write.source, write.miss, write.borrowed_from = usual, None, "shared"

    def _reword(self, call: Call, group: EqualCalls, number: int) -> None:
        """Let the answer repeat this replay's words, of this call and of the writes that touch it."""
        source = call.source
        assert source is not None
        answer = source.observation.output
        rewordings: list[Rewording] = []
        if source.writes is not None:
            said = "\n".join(texts_in(answer))
            most = max(_MOST_ECHOED, len(said))
            for then, now in self.state.echoed_writes(group, source, number, most):
                if then.recorded and any(repeats(said, text) for text in then.texts):
                    before = None if source.writes else _answer_before(group, then.recorded)
                    rewordings += [
                        structs.replace(each, before=before) for each in then.rewordings(now.wording)
                    ]
        if (rules := self._world.rules(call.name)).has_prose:
            rewordings += Write(rules, source).rewordings(Write(rules, source, call).wording)
        if rewordings and (new := reworded(answer, rewordings)) is not answer:
            call.as_recorded = source
            call.source = structs.replace(source, observation=structs.replace(source.observation, output=new))

    def _warn_of_masks(self, call: Call, group: EqualCalls) -> None:
        real = self.bindings[0].real
        places = [
            spell(each.path)
            for each in differences(group.fields, call.fields)
            if placeholder_kinds(each.old) and any(value in str(each.new) for value in real.values())
        ]
        if places:
            message = f"in {call.name}, {', '.join(places)} is masked, so its value was not checked"
            self._warn(
                "masked_argument", call, message, message, "if the value matters, check it in an assertion"
            )

    def _warn(self, code: str, call: Call, message: str, cause: str, fix: str | None) -> None:
        turn = None if call.turn is None else call.turn + 1
        self._note(Finding("warning", code, message, turn, tool=call.name, cause=cause, fix=fix))


def _answer_before(group: EqualCalls, write: RecordedCall) -> object:
    at = bisect_right(group.calls, write.writes_before, key=lambda call: call.writes_before)
    return group.calls[at - 1].observation.output if at else None
