"""A case's recordings under today's tool settings. It never changes, so every replay can share it."""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import Any

from msgspec import structs

from relive.formats.recording import Recording
from relive.intercept.live_tool import schema_defaults
from relive.messages.message import calls_in
from relive.model.calls import Arguments, RecordedCall
from relive.model.recording import GENERATION, TOOL, Observation, Turn
from relive.model.settings import ToolSettings
from relive.redaction.bindings import placeholder_kinds
from relive.values.keys import value_key
from relive.world.tools.matching import CallIndex, ToolRules
from relive.world.tools.mentions import record_names, subjects
from relive.world.tools.writes import Write, WriteLog

# A few answers show what a record is linked to; all of a busy record's would be quadratic.
_MOST_LINKED = 20
_UNDECLARED = ToolSettings()


class Source:
    """One recording's calls."""

    def __init__(self) -> None:
        self.calls: list[RecordedCall] = []
        self.by_tool: dict[str, list[RecordedCall]] = {}
        self.writes = WriteLog()


class RecordedWorld:
    def __init__(
        self,
        recording: Recording,
        also: Sequence[Recording] = (),
        tools: dict[str, ToolSettings] | None = None,
        *,
        strict: bool = False,
        local: Collection[str] = (),
        sandboxed: Collection[str] = (),
    ) -> None:
        self.recording = recording
        self.strict = strict
        self.settings = tools or {}
        self.renames = current_names(self.settings)
        self._recordings = [recording, *also]
        self._local = local
        self._run_for_real = {*local, *sandboxed}
        self._rules: dict[str, ToolRules] = {}
        self._indexes: dict[Hashable, list[CallIndex]] = {}
        self.sources = [self._read(each) for each in self._recordings]
        self.names = dict.fromkeys(name for source in self.sources for name in source.by_tool)

    def rules(self, name: str) -> ToolRules:
        """The rules of the tool that has, or once had, this name."""
        if name not in self._rules:
            self._rules[name] = self._make_rules(self.renames.get(name, name))
        return self._rules[name]

    def indexes(self, name: str, live_defaults: Arguments | None) -> list[CallIndex]:
        """One index for each recording."""
        key = (name, value_key(live_defaults)) if live_defaults else name
        if key not in self._indexes:
            rules = self.rules(name)
            self._indexes[key] = [
                CallIndex(rules, self._answering(source, name), source.writes, live_defaults or {})
                for source in self.sources
            ]
        return self._indexes[key]

    def knows(self, name: str) -> bool:
        return name in self.names

    def calls_of(self, name: str) -> list[RecordedCall]:
        return [call for source in self.sources for call in source.by_tool.get(name, ())]

    def answers_about(self, fields: Arguments) -> list[Any]:
        """What recordings say of the records that a write names: the best guess at its reach."""
        about = {
            call
            for subject in subjects(fields)
            for call in self._calls_by_record.get(subject, [])[:_MOST_LINKED]
        }
        return [call.observation.output for call in about]

    @cached_property
    def _calls_by_record(self) -> dict[str, list[RecordedCall]]:
        found: dict[str, list[RecordedCall]] = {}
        for source in self.sources:
            for call in source.calls:
                if call.observation.captured and not call.failed:
                    for name in record_names(call.fields, of_write=bool(call.writes)):
                        found.setdefault(name, []).append(call)
        return found

    def _answering(self, source: Source, name: str) -> list[RecordedCall]:
        calls = source.by_tool.get(name, [])
        if source is self.sources[0]:
            return calls
        # Each recording numbers its own placeholders, so another's masked person is not known to be ours.
        return [call for call in calls if placeholder_kinds(call.fields) <= {"secret"}]

    def _make_rules(self, name: str) -> ToolRules:
        names = [name, *(old for old, new in self.renames.items() if new == name)]
        settings = self.settings.get(name, _UNDECLARED)
        for old in names[1:]:
            settings = _inherit(settings, self.settings.get(old, _UNDECLARED))
        infos = [each.tools[known] for each in self._recordings for known in names if known in each.tools]
        declared = next((info.writes for info in infos if info.writes is not None), None)
        if settings.writes is None and declared is not None:
            settings = structs.replace(settings, writes=declared)
        if settings.guessed and name in self._local:
            # The user runs it for real, which says more than its name did.
            settings = structs.replace(settings, writes=None)
        defaults = schema_defaults(infos[0].parameters) if infos else {}
        return ToolRules(name, settings, defaults, self._argument_renames(names, settings))

    def _argument_renames(self, names: list[str], settings: ToolSettings) -> dict[str, str]:
        """Old name to new. A pair that is written the other way round can only mean the same."""
        if not settings.renamed_args:
            return {}
        recorded = {
            argument
            for each in self._recordings
            for call in each.tool_calls()
            if call.name in names and isinstance(call.input, dict)
            for argument in call.input
        }
        return dict(
            (new, old) if new in recorded and old not in recorded else (old, new)
            for old, new in settings.renamed_args.items()
        )

    def _read(self, recording: Recording) -> Source:
        source = Source()
        for number, turn in enumerate(recording.traces):
            for observation, batch, hides_write in self._visible_calls(turn):
                rules = self.rules(observation.name)
                given = observation.stored_input
                arguments = rules.renamed(given) if type(given) is dict else None
                fields = rules.fields(arguments or {}, rules.defaults)
                call = RecordedCall(
                    rules.name,
                    arguments,
                    fields,
                    rules.key(fields) if arguments is not None else object(),
                    observation,
                    number,
                    hides_write or rules.settings.writes,
                    observation.error is not None or rules.is_error(observation.output),
                    len(source.writes.writes),
                    batch,
                )
                source.calls.append(call)
                source.by_tool.setdefault(call.name, []).append(call)
                if call.writes and not call.failed:
                    source.writes.writes.append(Write(fields, self.answers_about, call))
        return source

    def _visible_calls(self, turn: Turn) -> list[tuple[Observation, str | None, bool]]:
        """The calls that a replay will see. One made inside a stubbed tool never happens again."""
        if not turn.tool_calls:
            return []
        by_id = {observation.id: observation for observation in turn.observations}
        visible: list[tuple[Observation, str | None]] = []
        hiding_writes: set[str] = set()
        asked_by: dict[Any, str] = {}
        for each in turn.observations:
            if each.type == GENERATION:
                asked_by |= {call.id: f"{turn.id}/{each.id}" for call in calls_in(each.output) if call.id}
            elif each.type == TOOL and (hidden_by := self._stubbed_ancestors(each, by_id)):
                if self.rules(each.name).settings.writes and each.error is None:
                    hiding_writes.update(hidden_by)
            elif each.type == TOOL:
                visible.append((each, asked_by.get(each.call_id)))
        return [(call, batch, call.id in hiding_writes) for call, batch in visible]

    def _stubbed_ancestors(self, call: Observation, by_id: dict[str, Observation]) -> list[str]:
        found, seen = [], {call.id}
        while (parent := by_id.get(call.parent_id or "")) and parent.id not in seen:
            if parent.type == TOOL and self.renames.get(parent.name, parent.name) not in self._run_for_real:
                found.append(parent.id)
            seen.add(parent.id)
            call = parent
        return found


def current_names(settings: dict[str, ToolSettings]) -> dict[str, str]:
    """Today's name for each old one, through any number of renames."""
    newer = {tool.renamed_from: name for name, tool in settings.items() if tool.renamed_from}
    current = {}
    for old in newer:
        name, seen = old, set()
        while name in newer and name not in seen:
            seen.add(name)
            name = newer[name]
        if name != old:
            current[old] = name
    return current


def _inherit(new: ToolSettings, old: ToolSettings) -> ToolSettings:
    writer = old if new.writes is None else new
    return structs.replace(
        new,
        writes=writer.writes,
        guessed=writer.guessed,
        ignore=[*old.ignore, *new.ignore],
        error_when=new.error_when or old.error_when,
        renamed_args={**old.renamed_args, **new.renamed_args},
    )
