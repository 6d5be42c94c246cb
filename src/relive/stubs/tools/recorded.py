"""A case's recordings under today's tool settings. It never changes, so every replay can share it."""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

from msgspec import Struct, structs

from relive.capture.live_tool import schema_defaults
from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.recording import CONTEXT_KEY
from relive.data.resolving import current_names as current_names
from relive.data.resolving import resolved_tools
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.stubs.tools.matching import CallIndex, EqualCalls, same_answer
from relive.stubs.tools.recorded_calls import RecordedCalls
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.shared import SharedAnswers
from relive.stubs.tools.touching import EVERY_WRITE, Link, links_of
from relive.stubs.tools.writes import Write, WriteLog
from relive.values.keys import value_key
from relive.values.text.facts import KnownFacts, find_facts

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
        self._links: dict[tuple[RecordedCall, bool], list[Link]] = {}
        self._unexplained: dict[EqualCalls, bool] = {}

    @cached_property
    def writes(self) -> WriteLog:
        return WriteLog(Write(self._world.rules(call.name), call) for call in self.recorded.writes)

    def links(self, call: RecordedCall, *, strict: bool | None = None) -> list[Link]:
        """What touches one of its calls, under the case's `state` unless `strict` says otherwise."""
        key = (call, self._world.strict if strict is None else strict)
        if key not in self._links:
            self._links[key] = self._world.links(call, strict=key[1])
        return self._links[key]

    def links_in(self, group: EqualCalls, call: RecordedCall, *, strict: bool | None = None) -> list[Link]:
        """The same, unless the recording shows that they are too few."""
        links = self.links(call, strict=strict)
        return EVERY_WRITE if links is EVERY_WRITE or self.changed_unexplained(group) else links

    def changed_unexplained(self, group: EqualCalls) -> bool:
        """A read's answer changed across writes of which none seems to touch it."""
        if group not in self._unexplained:
            self._unexplained[group] = not group.calls[0].writes and any(
                before.writes_before < after.writes_before
                and not same_answer(before, after)
                and not self._is_touched(before, after.writes_before)
                for before, after in pairwise(group.calls)
            )
        return self._unexplained[group]

    def _is_touched(self, call: RecordedCall, stop: int) -> bool:
        return next(self.writes.touching(self.links(call), call.writes_before, stop), None) is not None


class RecordedWorld:
    def __init__(
        self,
        recording: Recording,
        also: Sequence[Recording] = (),
        tools: dict[str, ToolSettings] | None = None,
        *,
        strict: bool = True,
        local: Collection[str] = (),
        sandboxed: Collection[str] = (),
        kept: Sequence[KeptIndex] = (),
        shared: SharedAnswers | None = None,
        known_facts: Sequence[str] = (),
        steering: Collection[str] = (),
        ignore_in_prompt: Sequence[str] = (),
    ) -> None:
        """`kept` has an entry for the recording and for each of `also`, or none."""
        self.recording = recording
        self.strict = strict
        self.settings = resolved_tools(tools or {}, [recording, *also])
        self.shared = shared
        self.known_facts = known_facts
        self.steering = steering
        self.ignore_in_prompt = ignore_in_prompt
        self.renames = current_names(tools or {})
        self.has_prose = any(each.text for each in self.settings.values())
        self._optional = [name for name, each in self.settings.items() if each.optional]
        self.recordings = [recording, *also]
        self.sandboxed = sandboxed
        self._local = local
        self._run_for_real = {*local, *sandboxed}
        self._rules: dict[str, ToolRules] = {}
        self._indexes: dict[Hashable, CallIndex] = {}
        kept = kept or [KeptIndex() for _ in self.recordings]
        self.sources = [self._read(*each) for each in zip(self.recordings, kept, strict=True)]
        self.own = self.sources[0]
        """The calls of the case's own recording."""
        self.names = dict.fromkeys(chain.from_iterable(source.by_tool for source in self.sources))

    @cached_property
    def has_context(self) -> bool:
        """A recording with none, such as an imported one, has nothing to compare."""
        return any(CONTEXT_KEY in each.metadata for each in self.recording.select())

    def rules(self, name: str) -> ToolRules:
        """The rules of the tool that has, or once had, this name."""
        if name not in self._rules:
            self._rules[name] = self._make_rules(self.renames.get(name, name))
        return self._rules[name]

    def index(self, rules: ToolRules, live_defaults: Arguments | None, number: int = 0) -> CallIndex:
        """A tool's calls in one recording. The case's own is the first."""
        key = (rules.name, value_key(live_defaults), number) if live_defaults or number else rules.name
        if (index := self._indexes.get(key)) is None:
            recorded = self.sources[number].recorded
            index = self._indexes[key] = recorded.index(rules, live_defaults, own=not number)
        return index

    def knows(self, name: str) -> bool:
        return name in self.names

    def calls_of(self, name: str) -> list[RecordedCall]:
        return [call for source in self.sources for call in source.by_tool.get(name, ())]

    def links(self, call: RecordedCall | Call, *, strict: bool | None = None) -> list[Link]:
        """What touches a call, under the case's `state` unless `strict` says otherwise."""
        answer = call.answer if isinstance(call, Call) else [call.observation.output, call.observation.error]
        strict = self.strict if strict is None else strict
        links = links_of(self.rules(call.name), call.fields or {}, answer, strict=strict)
        free = [*self._optional, *(() if call.name in self.sandboxed else self.sandboxed)]
        if free and _is_receipt(call, answer):
            # An e-mail is sent just the same after a note, and however a sandbox reached its state.
            return [Link(link.mark, link.exempt.union(free)) for link in links]
        return links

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
        if self._optional:
            exempt = dict.fromkeys([*settings.unchanged_by, *self._optional])
            settings = structs.replace(settings, unchanged_by=list(exempt))
        names = self.known_as(name)
        info = next((each.tools[n] for each in self.recordings for n in names if n in each.tools), None)
        return ToolRules(
            name, settings, schema_defaults(info.parameters) if info else {}, settings.renamed_args
        )

    def known_as(self, name: str) -> list[str]:
        return [name, *(old for old, new in self.renames.items() if new == name)]


def _is_receipt(call: RecordedCall | Call, answer: Any) -> bool:
    """A write that worked, and whose answer has no number, such as a balance, that it was not given."""
    if not call.writes or call.failed:
        return False
    given = KnownFacts(call.fields)
    return all(fact in given for fact in find_facts(answer) if fact.kind == "number")
