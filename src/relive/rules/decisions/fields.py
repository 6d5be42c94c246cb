"""Comparing two structured values as a write's arguments are compared."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from relive.data.settings import CaseKeys, DecisionFields, ToolSettings
from relive.redaction.bindings import Bindings
from relive.rules.decisions.decision import Decision
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.prose import ProseChanges, ProseComparer
from relive.stubs.tools.rules import ToolRules
from relive.values.diff import Difference, differences
from relive.values.display import show
from relive.values.paths import Path, field_of, leaves, parse, places, spell
from relive.values.text.facts import find_facts, texts_in
from relive.values.text.kinds import reads_as_prose
from relive.values.text.rewording.replaced_words import replaced_words
from relive.values.text.tokens import stems_in


class FieldChanges(Struct):
    changed: list[Difference] = []
    prose: list[tuple[Difference, ProseChanges]] = []
    """Each text that has other words, with what those changed."""
    reasoning: set[Path] = set()

    @property
    def wrong(self) -> list[Difference]:
        return [*self.changed, *(text for text, found in self.prose if found.wrong)]


class FieldComparer:
    def __init__(self, keys: CaseKeys, inputs: AgentInputs, secrets: dict[str, str]) -> None:
        self._settings, self._ignored = keys.decision_fields or DecisionFields(), keys.ignore_decisions
        self._inputs, self._prose = inputs, ProseComparer(inputs)
        self._bindings = Bindings()
        for real, mask in secrets.items():
            self._bindings.bind(mask, real)

    def compare(self, recorded: Decision, given: Any) -> FieldChanges:
        found = FieldChanges()
        if recorded.kind == "hand-off" and (recorded.value is None or given is None):
            return found
        rules, bindings = self._rules(recorded), self._bindings
        old, new = rules.fields(recorded.value, {}), rules.fields(given, {})
        kept = len(bindings.real)
        plain = rules.without_prose(old), rules.without_prose(new)
        texts = {place: Difference(place, *pair) for place, *pair in rules.prose_pairs(old, new)}
        if not rules.binds(*plain, bindings.bind):
            shown = {each.path: each for each in differences(old, new)}
            found.changed = [shown.get(each.path, each) for each in differences(*plain) if self._counts(each)]
        for text in texts.values():
            if text.new and not bindings.bind(text.old, text.new):
                found.prose.append((text, self._compare_text(rules, old, text, found)))
        bindings.undo(kept)
        return found

    def _compare_text(
        self, rules: ToolRules, old: Any, text: Difference, found: FieldChanges
    ) -> ProseChanges:
        changes = ProseChanges()
        if _is_under(text.path, self._settings.reasoning, old):
            found.reasoning.add(text.path)
            self._prose.compare_reasoning(*text, self._bindings, changes)
        else:
            self._prose.compare(rules, old, *text, self._bindings, changes)
            if not changes.unclear and _has_lost_content(text.old, text.new, self._given):
                changes.unclear.append(f"{spell(text.path)} has {show(text.new)} for {show(text.old)}")
        return changes

    @cached_property
    def _given(self) -> str:
        recording = self._inputs.recording
        given = [turn.input for turn in recording.traces] + [call.output for call in recording.tool_calls()]
        return "\n".join(texts_in(given)).casefold()

    def _rules(self, recorded: Decision) -> ToolRules:
        settings, prefix = self._settings, f"{recorded.name}."
        ignored = [each.removeprefix(prefix) for each in self._ignored]
        text = [*settings.text, *settings.reasoning, *self._sentences(recorded.value)]
        tool = ToolSettings(
            ignore=ignored, text=text, may_omit=settings.may_omit, unordered=settings.unordered
        )
        return ToolRules(recorded.name, tool, {}, {})

    def _sentences(self, value: Any) -> Iterator[str]:
        """The fields that no setting names, and whose every recorded value is a sentence."""
        by_field: dict[tuple[str, ...], list[tuple[Path, Any]]] = {}
        for path, each in leaves(value):
            by_field.setdefault(field_of(path), []).append((path, each))
        for field, values in by_field.items():
            is_prose = all(isinstance(each, str) and reads_as_prose(each) for _, each in values)
            if is_prose and not _is_under(values[0][0], self._settings.exact, value):
                yield spell(field) or "*"

    def _counts(self, change: Difference) -> bool:
        """Not if a secret is in place of its mask, or an id of a sandbox in place of the recorded one."""
        if self._bindings.bind(change.old, change.new):
            return False
        if not all(type(each) in (str, int) for each in change[1:]):
            return True
        old, new = ([*find_facts(str(each))] for each in change[1:])
        is_one_id = [each.text for each in (*old, *new)] == [str(change.old), str(change.new)]
        return not (is_one_id and len(old) == 1 and self._inputs.is_generated_twin(old[0], new[0]))


def _has_lost_content(old: str, new: str, given: str) -> bool:
    """A decision's text may be all that was decided, so having no wrong fact does not make it the same."""
    was, now = stems_in([old]), stems_in([new])
    if old.casefold().strip(" .") in given:
        return not was <= now
    # A write's `text` is spared this: there, real models turn a user's "broken item" into "damaged item".
    if any(each.old.stem in stems_in([given]) for each in replaced_words(old, new)):
        return True
    took, takes = (any(stem in given for stem in stems) for stems in (was, now))
    return bool(was) and (was.isdisjoint(now) or (took and not takes))


def _is_under(place: Path, paths: list[str], value: Any) -> bool:
    return any(place[: len(at)] == at for path in paths for at, _ in places(value, parse(path)))
