"""Pairing one replay's calls with recorded ones, and following the writes that they make."""

from collections import defaultdict
from time import time_ns
from typing import Any

from relive.intercept.live_tool import LiveTool
from relive.model.calls import Arguments, Call, Miss
from relive.redaction.bindings import Bindings
from relive.world.tools.matching import EqualCalls, ToolRules
from relive.world.tools.recorded import RecordedWorld
from relive.world.tools.state import WorldState
from relive.world.tools.writes import Write


class Resolver:
    def __init__(self, world: RecordedWorld, start_turn: int) -> None:
        self._world = world
        self.state = WorldState(world, start_turn)
        self.bindings: dict[int, Bindings] = defaultdict(Bindings)
        """By recording, as each numbers its own placeholders."""
        self.messages: list[Any] = []

    def secrets(self) -> dict[str, str]:
        """The placeholder for each real secret. The case's own recording has the last word."""
        numbers = sorted(self.bindings, reverse=True)
        return {real: mask for number in numbers for mask, real in self.bindings[number].real.items()}

    def resolve(
        self, rules: ToolRules, arguments: Arguments, tool: LiveTool | None, turn: int | None
    ) -> Call:
        """The call, with its `source` or its `miss`. It uses up the answer that it gets."""
        world, name = self._world, rules.name
        live_defaults = tool.defaults if tool else None
        defaults = {**rules.defaults, **live_defaults} if live_defaults else rules.defaults
        fields = rules.fields(arguments, defaults) if defaults or rules.ignored else arguments
        key = rules.key(fields)
        call = Call(name, arguments, turn, fields, defaults, key, rules.settings.writes, time_ns())
        if tool:
            call.intercepted = True
            if tool.info.writes is not None and (call.writes is None or not world.knows(name)):
                call.writes = tool.info.writes or bool(call.writes)
        groups: list[EqualCalls | None] = []
        equals = None
        for index in world.indexes(name, live_defaults):
            group = index.groups.get(key) or index.bind(fields, self.bindings[len(groups)])
            groups.append(group)
            equals = equals or group
        if equals is None:
            call.miss = Miss("other_arguments" if world.knows(name) else "unknown_tool")
            return call
        # Keys are compared with the case's own recording, so one of its calls lends the key if it can.
        first = equals.calls[0]
        call.key, call.fields, call.writes = first.key, equals.fields, first.writes or call.writes
        found = self.state.answer(groups)
        if isinstance(found, Miss):
            call.miss = found
        else:
            call.source, call.failed, call.opaque = found, found.failed, equals.opaque
            if len(groups) == 1 or not groups[0]:
                call.key = found.key
        return call

    def apply(self, write: Call) -> None:
        """Let a write change the world, unless it failed."""
        world = self._world
        if write.failed:
            return
        if known := write.source or (write.miss and write.miss.unanswered):
            if known.writes:
                self.state.apply(Write(known.fields, world.answers_about, known, write))
        elif world.rules(write.name).settings.writes or not world.knows(write.name):
            # No recording knows what this write did, but the real world would have changed.
            self.state.apply(Write(write.fields or {}, world.answers_about, attempt=write))
