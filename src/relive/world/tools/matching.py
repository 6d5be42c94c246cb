"""Finding the recorded calls whose arguments match."""

import re
from collections.abc import Hashable
from functools import cached_property
from itertools import pairwise
from typing import Any

from relive.model.calls import Arguments, RecordedCall
from relive.model.settings import ToolSettings
from relive.redaction.bindings import Bindings, placeholder_kinds
from relive.values import paths
from relive.values.keys import value_key
from relive.values.plain import first_opaque
from relive.world.tools.answers import fixed_answer
from relive.world.tools.writes import Probe, WriteLog, same_answer


class ToolRules:
    """How one tool's calls are read and compared."""

    def __init__(
        self, name: str, settings: ToolSettings, defaults: Arguments, renames: dict[str, str]
    ) -> None:
        self.name = name
        self.settings = settings
        self.renames = renames
        self.defaults = self.renamed(defaults)
        self.fixed = fixed_answer(settings)
        self.ignored = [paths.parse(path) for path in settings.ignore]

    def renamed(self, arguments: Arguments) -> Arguments:
        if not self.renames:
            return arguments
        return {self.renames.get(name, name): value for name, value in arguments.items()}

    def fields(self, arguments: Arguments, defaults: Arguments) -> Arguments:
        fields = {**defaults, **arguments} if defaults else arguments
        for path in self.ignored:
            fields = paths.without(fields, path)
        return fields

    def key(self, fields: Arguments) -> Hashable:
        return (self.name, value_key(fields))

    def is_error(self, answer: Any) -> bool:
        pattern = self.settings.error_when
        return pattern is not None and isinstance(answer, str) and re.search(pattern, answer) is not None


class EqualCalls:
    """One recording's calls with equal arguments, in order."""

    def __init__(self, first: RecordedCall, fields: Arguments, writes: WriteLog) -> None:
        self.calls = [first]
        self.fields = fields
        self.opaque = first_opaque(fields)
        self._writes = writes
        self._probes: dict[RecordedCall, Probe] = {}

    def probe(self, call: RecordedCall, strict: bool) -> Probe:
        if call not in self._probes:
            self._probes[call] = Probe(call, touched_by_all=strict or self._changed_unexplained)
        return self._probes[call]

    @cached_property
    def _changed_unexplained(self) -> bool:
        """A read's answer changed across writes that seem unrelated, so the rule is blind for this call."""
        return not self.calls[0].writes and any(
            before.writes_before < after.writes_before
            and not same_answer(before, after)
            and not self._writes.touching(Probe(before), before.writes_before, after.writes_before)
            for before, after in pairwise(self.calls)
        )


class CallIndex:
    """One recording's calls of one tool, by arguments."""

    def __init__(
        self, rules: ToolRules, calls: list[RecordedCall], writes: WriteLog, live_defaults: Arguments
    ) -> None:
        self.groups: dict[Hashable, EqualCalls] = {}
        # Today's default stands in for a recorded one only where the recording has none.
        added = {name: value for name, value in live_defaults.items() if name not in rules.defaults}
        for call in calls:
            if call.arguments is None:
                continue
            fields = rules.fields(call.fields, added) if added else call.fields
            key = rules.key(fields) if added else call.key
            if key in self.groups:
                self.groups[key].calls.append(call)
            else:
                self.groups[key] = EqualCalls(call, fields, writes)

    def bind(self, fields: Arguments, bindings: Bindings) -> EqualCalls | None:
        """The calls that match once real secrets are read as their placeholders."""
        for masked_names, by_rest in self._masked.items():
            for group in by_rest.get(_rest_key(fields, masked_names), ()):
                if bindings.bind(group.fields, fields):
                    return group
        return None

    @cached_property
    def _masked(self) -> dict[frozenset[str], dict[Hashable, list[EqualCalls]]]:
        masked: dict[frozenset[str], dict[Hashable, list[EqualCalls]]] = {}
        for group in self.groups.values():
            if names := frozenset(name for name, value in group.fields.items() if placeholder_kinds(value)):
                masked.setdefault(names, {}).setdefault(_rest_key(group.fields, names), []).append(group)
        return masked


def _rest_key(fields: Arguments, left_out: frozenset[str]) -> Hashable:
    return value_key({name: value for name, value in fields.items() if name not in left_out})
