"""A case's recordings under today's tool settings. It never changes, so every replay can share it."""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

from msgspec import Struct, structs

from relive.capture.live_tool import schema_defaults
from relive.data.calls import Arguments, RecordedCall
from relive.data.resolving import current_names as current_names
from relive.data.resolving import resolved_tools
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.stubs.tools.matching import CallIndex, EqualCalls, same_answer
from relive.stubs.tools.mentions import Records
from relive.stubs.tools.recorded_calls import RecordedCalls
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.shared import SharedAnswers
from relive.stubs.tools.write_log import WriteLog
from relive.stubs.tools.writes import Probe, Write
from relive.values.keys import value_key

# A few answers show what a record is linked to; all of a busy record's would be quadratic.
_MOST_LINKED = 20
_UNDECLARED = ToolSettings()


class KeptIndex(Struct):
    """Room for the index of a recording that several cases use, so that it is made once."""

    calls: RecordedCalls | None = None


class Source:
    """One recording's calls, as one case sees them."""

    def __init__(self, world: "RecordedWorld", recorded: RecordedCalls) -> None:
        self.recorded = recorded
        self.calls = recorded.calls
        self.by_tool = recorded.by_tool
        self._world = world
        self._probes: dict[RecordedCall, Probe] = {}
        self._blind: dict[EqualCalls, bool] = {}

    @cached_property
    def writes(self) -> WriteLog:
        return WriteLog([Write(self._world, call) for call in self.recorded.writes])

    def probe(self, group: EqualCalls, call: RecordedCall) -> Probe:
        if call not in self._probes:
            if group not in self._blind:
                self._blind[group] = self._world.strict or self._changed_unexplained(group)
            self._probes[call] = Probe(call, self._world, touched_by_all=self._blind[group])
        return self._probes[call]

    def _changed_unexplained(self, group: EqualCalls) -> bool:
        """A read's answer changed across writes that seem unrelated, so the rule is blind for this call."""
        return not group.calls[0].writes and any(
            before.writes_before < after.writes_before
            and not same_answer(before, after)
            and not self.writes.touching(
                Probe(before, self._world), before.writes_before, after.writes_before
            )
            for before, after in pairwise(group.calls)
        )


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
        kept: Sequence[KeptIndex] = (),
        shared: SharedAnswers | None = None,
        known_facts: Sequence[str] = (),
    ) -> None:
        """`kept` has an entry for the recording and for each of `also`, or none."""
        self.recording = recording
        self.strict = strict
        self.settings = resolved_tools(tools or {}, [recording, *also])
        self.shared = shared
        self.known_facts = known_facts
        self.renames = current_names(tools or {})
        self.has_prose = any(each.text for each in self.settings.values())
        self.has_live = any(each.live for each in self.settings.values())
        self._recordings = [recording, *also]
        self.sandboxed = sandboxed
        self._local = local
        self._run_for_real = {*local, *sandboxed}
        self._rules: dict[str, ToolRules] = {}
        self._indexes: dict[Hashable, CallIndex] = {}
        kept = kept or [KeptIndex() for _ in self._recordings]
        self.sources = [self._read(*each) for each in zip(self._recordings, kept, strict=True)]
        self.own = self.sources[0]
        """The calls of the case's own recording."""
        self.names = dict.fromkeys(chain.from_iterable(source.by_tool for source in self.sources))

    def rules(self, name: str) -> ToolRules:
        """The rules of the tool that has, or once had, this name."""
        if name not in self._rules:
            self._rules[name] = self._make_rules(self.renames.get(name, name))
        return self._rules[name]

    def index(self, rules: ToolRules, live_defaults: Arguments | None, number: int = 0) -> CallIndex:
        """A tool's calls in one recording. The case's own is the first."""
        key = (rules.name, value_key(live_defaults), number) if live_defaults or number else rules.name
        if key not in self._indexes:
            self._indexes[key] = self.sources[number].recorded.index(rules, live_defaults, own=not number)
        return self._indexes[key]

    def knows(self, name: str) -> bool:
        return name in self.names

    def calls_of(self, name: str) -> list[RecordedCall]:
        return [call for source in self.sources for call in source.by_tool.get(name, ())]

    def answers_about(self, records: Records) -> list[Any]:
        """What recordings say of the records that a write names: the best guess at its reach."""
        about: set[RecordedCall] = set()
        for subject in records.subjects:
            calls = chain.from_iterable(each.recorded.by_record.get(subject, ()) for each in self.sources)
            about.update(islice(calls, _MOST_LINKED))
        return [call.observation.output for call in about]

    @cached_property
    def asked(self) -> set[str]:
        """The values that recorded reads took as arguments."""
        return set().union(*(source.recorded.asked for source in self.sources))

    def _read(self, recording: Recording, kept: KeptIndex) -> Source:
        calls = kept.calls
        if calls is None or not calls.holds_under(self.rules, self._run_for_real):
            calls = kept.calls = RecordedCalls(recording, self.rules, self._run_for_real)
        return Source(self, calls)

    def _make_rules(self, name: str) -> ToolRules:
        settings = self.settings.get(name, _UNDECLARED)
        if settings.guessed and name in self._local:
            # The user runs it for real, which says more than its name did.
            settings = structs.replace(settings, writes=None)
        names = self.known_as(name)
        info = next((each.tools[n] for each in self._recordings for n in names if n in each.tools), None)
        return ToolRules(
            name, settings, schema_defaults(info.parameters) if info else {}, settings.renamed_args
        )

    def known_as(self, name: str) -> list[str]:
        return [name, *(old for old, new in self.renames.items() if new == name)]
