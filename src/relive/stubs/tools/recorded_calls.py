"""One recording's tool calls under today's tool settings. Cases that read it alike share this."""

from collections.abc import Callable, Collection, Hashable, Iterator

from relive.data.calls import Arguments, RecordedCall
from relive.data.recording import GENERATION, TOOL, Observation, Turn
from relive.formats.recording import Recording
from relive.messages.message import calls_in
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.matching import CallIndex
from relive.stubs.tools.rules import ToolRules
from relive.values.keys import value_key


class RecordedCalls:
    def __init__(
        self, recording: Recording, rules: Callable[[str], ToolRules], run_for_real: Collection[str]
    ) -> None:
        self.calls: list[RecordedCall] = []
        self.by_tool: dict[str, list[RecordedCall]] = {}
        self.writes: list[RecordedCall] = []
        """Those that worked."""
        self._run_for_real = run_for_real
        self._rules = {name: rules(name) for name in {each.name for each in recording.tool_calls()}}
        self._indexes: dict[Hashable, CallIndex] = {}
        for number, turn in enumerate(recording.traces):
            by_id = {observation.id: observation for observation in turn.observations}
            # A write is made when it returns, so the calls inside one that runs for real come before it.
            running: list[RecordedCall] = []
            for observation, batch, hides_write in self._visible_calls(turn, by_id):
                around = {parent.id for parent in _ancestors(observation, by_id)} if running else ()
                while running and running[-1].observation.id not in around:
                    self.writes.append(running.pop())
                call = self._add(observation, number, batch, hides_write)
                if call.writes and not call.failed:
                    (running if call.name in run_for_real else self.writes).append(call)
            self.writes += reversed(running)

    def holds_under(self, rules: Callable[[str], ToolRules], run_for_real: Collection[str]) -> bool:
        """Whether other settings would read the recording in the same way."""
        for name, used in self._rules.items():
            if rules(name).signature != used.signature:
                return False
        return run_for_real == self._run_for_real

    def index(self, rules: ToolRules, live_defaults: Arguments | None, *, own: bool) -> CallIndex:
        if not (calls := self.by_tool.get(rules.name)):
            return CallIndex(rules, [], {})
        key = (rules.name, own, value_key(live_defaults) if live_defaults else None)
        if key not in self._indexes:
            # Each recording numbers its own placeholders, so another's masked person is not known to be ours.
            calls = calls if own else [call for call in calls if placeholder_kinds(call.fields) <= {"secret"}]
            self._indexes[key] = CallIndex(rules, calls, live_defaults or {})
        return self._indexes[key]

    def _add(self, observation: Observation, turn: int, batch: str | None, hides_write: bool) -> RecordedCall:
        rules = self._rules[observation.name]
        arguments = self._arguments(observation)
        fields = rules.fields(arguments or {}, rules.defaults)
        call = RecordedCall(
            rules.name,
            arguments,
            fields,
            rules.key(fields) if arguments is not None else object(),
            observation,
            turn,
            hides_write or rules.writes(arguments),
            observation.error is not None or rules.is_error(observation.output),
            len(self.writes),
            batch,
        )
        self.calls.append(call)
        self.by_tool.setdefault(call.name, []).append(call)
        return call

    def _arguments(self, call: Observation) -> Arguments | None:
        given = call.stored_input
        return self._rules[call.name].renamed(given) if type(given) is dict else None

    def _visible_calls(
        self, turn: Turn, by_id: dict[str, Observation]
    ) -> list[tuple[Observation, str | None, bool]]:
        """The calls that a replay will see. One made inside a stubbed tool never happens again."""
        if not turn.tool_calls:
            return []
        visible: list[tuple[Observation, str | None]] = []
        hiding_writes: set[str] = set()
        asked_by: dict[object, str] = {}
        for each in turn.observations:
            if each.type == GENERATION:
                asked_by |= {call.id: f"{turn.id}/{each.id}" for call in calls_in(each.output) if call.id}
            elif each.type == TOOL and (hidden_by := self._stubbed_ancestors(each, by_id)):
                if self._rules[each.name].writes(self._arguments(each)) and each.error is None:
                    hiding_writes.update(hidden_by)
            elif each.type == TOOL:
                visible.append((each, asked_by.get(each.call_id)))
        return [(call, batch, call.id in hiding_writes) for call, batch in visible]

    def _stubbed_ancestors(self, call: Observation, by_id: dict[str, Observation]) -> list[str]:
        tools = (parent for parent in _ancestors(call, by_id) if parent.type == TOOL)
        return [tool.id for tool in tools if self._rules[tool.name].name not in self._run_for_real]


def _ancestors(call: Observation, by_id: dict[str, Observation]) -> Iterator[Observation]:
    seen = {call.id}
    while call.parent_id and (parent := by_id.get(call.parent_id)) and parent.id not in seen:
        yield parent
        seen.add(parent.id)
        call = parent
