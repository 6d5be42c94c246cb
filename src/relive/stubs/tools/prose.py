"""Matching a write whose `text` arguments have other words than the recorded ones."""

import re
from collections import deque
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from relive.data.calls import Arguments
from relive.redaction.bindings import Bindings
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.matching import CallIndex, EqualCalls
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.state import WorldState
from relive.values import paths
from relive.values.display import show
from relive.values.text.facts import KnownFacts
from relive.values.text.rewording.changes import FactChanges, compare_facts, essential_kind

# Of many writes that differ only in their prose, the state rules let none but the next few be answered.
_MOST_COMPARED = 10
_PERFECT = (False, False, False, 0)
"""The rank of a write that is due, and has the very same facts."""


class ProseChanges(Struct):
    """How the facts of recorded texts and of new ones compare."""

    wrong: list[str] = []
    """A phrase for each difference that makes the call another write."""
    dropped: list[str] = []
    """A phrase for each fact that is gone, and may be."""
    unclear: list[str] = []
    """A phrase for each difference that may be more than wording."""
    distance: int = 0


class ProseMatch(ProseChanges, kw_only=True):
    """A recorded write that equals a call outside its prose."""

    group: EqualCalls


class ProseMatcher:
    def __init__(self, state: WorldState, inputs: AgentInputs) -> None:
        self._state = state
        self._inputs = inputs
        self._texts = ProseComparer(inputs)
        self._waiting: dict[int, deque[EqualCalls]] = {}

    def match(
        self, rules: ToolRules, index: CallIndex, number: int, fields: Arguments, bindings: Bindings
    ) -> ProseMatch | None:
        """The likeliest write to be meant. If nothing is wrong with it, its placeholders stay bound."""
        bound = len(bindings.real)
        ranked = []
        for group in self._candidates(index, number, fields):
            if found := self._compare(rules, group, fields, bindings):
                due = not found.wrong and self._state.is_due(group, number)
                rank = (not due, self._state.is_used_up(group, number), bool(found.wrong), found.distance)
                ranked.append((rank, found))
            bindings.undo(bound)
            if len(ranked) == _MOST_COMPARED or (ranked and ranked[-1][0] == _PERFECT):
                break
        if not ranked:
            return None
        _, best = min(ranked, key=lambda entry: entry[0])
        return best if best.wrong else self._compare(rules, best.group, fields, bindings)

    def _candidates(self, index: CallIndex, number: int, fields: Arguments) -> Iterator[EqualCalls]:
        for groups in index.alike(fields):
            if (waiting := self._waiting.get(id(groups))) is None:
                waiting = self._waiting[id(groups)] = deque(groups)
            while len(waiting) > _MOST_COMPARED and self._state.is_used_up(waiting[0], number):
                waiting.popleft()
            yield from waiting

    def _compare(
        self, rules: ToolRules, group: EqualCalls, fields: Arguments, bindings: Bindings
    ) -> ProseMatch | None:
        shown = self._inputs.shown
        recorded, given = rules.without_prose(group.fields), rules.without_prose(fields)
        if not rules.binds(recorded, given, partial(bindings.bind, shown=shown)):
            return None
        match = ProseMatch(group=group)
        for place, old, new in rules.prose_pairs(group.fields, fields):
            if not bindings.bind(old, new, shown):
                self._texts.compare(rules, group.fields, place, old, new, bindings, match)
        return match


class ProseComparer:
    def __init__(self, inputs: AgentInputs) -> None:
        self._inputs = inputs

    def compare(
        self,
        rules: ToolRules,
        recorded: Arguments,
        place: paths.Path,
        old: str,
        new: str,
        bindings: Bindings,
        found: ProseChanges,
    ) -> None:
        """Add to `found` how the text at one place of the recorded value has changed."""
        changes = self._changes(old, new, bindings)
        name, may_omit = paths.spell(place), _may_omit(rules, recorded, place)
        wrong = [*self._wrong(changes, recorded)]
        for fact in changes.dropped:
            kind = essential_kind(fact, self._inputs.origins)
            if kind and kind not in may_omit and not rules.settings.optional:
                wrong.append(f"no longer has the {kind} {fact.text}, and may_omit does not allow that")
            elif not kind:
                found.dropped.append(f"{name} no longer has {fact.text}")
        found.wrong += [f"{name} {phrase}" for phrase in wrong]
        found.unclear += [f"{name} has {show(now)} for {show(was)}" for was, now in changes.unclear[:1]]
        found.distance += len([*changes.added, *changes.dropped, *changes.replaced, *changes.unclear])

    def compare_reasoning(
        self, place: paths.Path, old: str, new: str, bindings: Bindings, found: ProseChanges
    ) -> None:
        """Reasons pick other facts in each run. Only one from nowhere in place of a true one is wrong."""
        for was, now in self._changes(old, new, bindings).replaced:
            if self._inputs.unknown([was, now]) == [now]:
                found.wrong.append(f"{paths.spell(place)} has {now.text} in place of {was.text}")

    def _wrong(self, changes: FactChanges, recorded: Arguments) -> Iterator[str]:
        yield from (f"has {text}, as a template with no value does" for text in changes.debris)
        for was, now in changes.replaced:
            if not self._inputs.is_generated_twin(was, now):
                yield f"has {now.text} in place of {was.text}"
        yield from (f"has {show(now)} in place of {show(was)}" for was, now in changes.words[:1])
        own = KnownFacts(recorded)
        for fact in self._inputs.unknown(each for each in changes.added if each not in own):
            yield f"has {fact.text}, which is in no message or tool answer"

    def _changes(self, old: str, new: str, bindings: Bindings) -> FactChanges:
        """With real values read as the placeholders that they stand for."""
        origins = self._inputs.origins
        for was, now in compare_facts(old, _masked(new, bindings), origins).replaced if "[" in old else ():
            if PLACEHOLDER.fullmatch(was.text):
                bindings.bind(was.text, now.text, self._inputs.shown)
        changes = compare_facts(old, _masked(new, bindings), origins)
        self._inputs.doubt_fresh_tokens(changes)
        return changes


def _may_omit(rules: ToolRules, fields: Arguments, place: paths.Path) -> list[str]:
    return [
        kind
        for path, kinds in rules.settings.may_omit.items()
        if any(at == place for at, _ in paths.places(fields, paths.parse(path)))
        for kind in kinds
    ]


def _masked(text: str, bindings: Bindings) -> str:
    for mask, real in bindings.real.items():
        text = re.sub(rf"(?<![\w.]){re.escape(real)}(?!\.?\w)", mask, text)
    return text
