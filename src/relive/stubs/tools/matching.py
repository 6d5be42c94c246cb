"""Finding the recorded calls whose arguments match."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

from relive.data.calls import Arguments, RecordedCall
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.rules import ToolRules
from relive.values.keys import same, value_key
from relive.values.plain import first_opaque


def same_answer(left: RecordedCall, right: RecordedCall) -> bool:
    one, other = left.observation, right.observation
    return one is other or (
        (one.captured, one.error) == (other.captured, other.error) and same(one.output, other.output)
    )


class EqualCalls:
    """One recording's calls with equal arguments, in order."""

    def __init__(self, first: RecordedCall, fields: Arguments) -> None:
        self.calls = [first]
        self.fields = fields
        self.opaque = first_opaque(fields)

    @cached_property
    def has_failure(self) -> bool:
        return any(call.failed for call in self.calls)


class CallIndex:
    """One recording's calls of one tool, by arguments."""

    def __init__(self, rules: ToolRules, calls: list[RecordedCall], live_defaults: Arguments) -> None:
        self._rules = rules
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
                self.groups[key] = EqualCalls(call, fields)

    def alike(self, fields: Arguments) -> Iterator[list[EqualCalls]]:
        """The calls that differ from these arguments only where they hold prose or are masked."""
        plain = self._rules.compared(self._rules.without_prose(fields))
        for masked_names, by_rest in self._loose.items():
            if groups := by_rest.get(_rest_key(plain, masked_names)):
                yield groups

    def bind(self, fields: Arguments, bind: Callable[[Arguments, Arguments], bool]) -> EqualCalls | None:
        """The calls that match once real secrets are read as their placeholders."""
        for groups in self.alike(fields):
            for group in groups:
                if self._rules.binds(group.fields, fields, bind):
                    return group
        return None

    @cached_property
    def _loose(self) -> dict[frozenset[str], dict[Hashable, list[EqualCalls]]]:
        loose: dict[frozenset[str], dict[Hashable, list[EqualCalls]]] = {}
        for group in self.groups.values():
            plain = self._rules.compared(self._rules.without_prose(group.fields))
            names = frozenset(name for name, value in plain.items() if placeholder_kinds(value))
            if names or self._rules.has_prose:
                loose.setdefault(names, {}).setdefault(_rest_key(plain, names), []).append(group)
        return loose


def _rest_key(fields: Arguments, left_out: frozenset[str]) -> Hashable:
    return value_key({name: value for name, value in fields.items() if name not in left_out})
