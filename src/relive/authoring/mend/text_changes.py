"""What changed in the texts of changed writes. Each sort of difference is a cause of its own."""

from collections.abc import Iterator
from itertools import takewhile

from relive.authoring.mend.causes import LONGEST_SHOWN, Cause, TextChange, field_in, made_calls
from relive.data.calls import Arguments
from relive.data.findings import Finding
from relive.formats.recording import Recording
from relive.stubs.tools.agent_inputs import AgentInputs
from relive.stubs.tools.rules import ToolRules
from relive.stubs.watched import WatchedStubs
from relive.values.diff import differences
from relive.values.display import show
from relive.values.paths import spell
from relive.values.text.facts import Fact, KnownFacts
from relive.values.text.negations import count_negations
from relive.values.text.rewording.changes import FactChanges, compare_facts, essential_kind

_SHORTEST_SENTENCE = 3


def text_changes(stubs: WatchedStubs, new: Recording, failures: list[Finding]) -> list[TextChange]:
    """A verdict stops at the first argument that differs, so the two masked recordings are compared."""
    changed = {each.tool for each in failures if each.code in ("changed_write", "rewording_unclear")}
    changed.update(stubs.world.sandboxed if any(each.code == "other_state" for each in failures) else ())
    dropping = {each.tool for each in failures if each.code == "dropped_fact"} - changed
    before, after = (made_calls(each.traces[stubs.start_turn :]) for each in (stubs.recording, new))
    found: list[TextChange] = []
    for id, call in after.items():
        rules = stubs.world.rules(call.name)
        given = [each.input for each in (before.get(id), call) if each and isinstance(each.input, dict)]
        if rules.name in changed | dropping and len(given) == 2 and _either_may_write(rules, given):
            was, now = (rules.fields(rules.renamed(each), {}) for each in given)
            found += _of_call(rules, was, now, stubs.inputs)
    for change in found:
        if change.tool in dropping:
            change.causes = [each for each in change.causes if each.code == "dropped_fact"]
    return found


def _either_may_write(rules: ToolRules, calls: list[Arguments]) -> bool:
    """One statement in two spellings is no change."""
    was, now = (rules.renamed(each) for each in calls)
    may_write = rules.writes(was) is not False or rules.writes(now) is not False
    return may_write and rules.compared(was) != rules.compared(now)


def _of_call(rules: ToolRules, was: Arguments, now: Arguments, inputs: AgentInputs) -> Iterator[TextChange]:
    free = {path: (old, new) for path, old, new in rules.prose_pairs(was, now) if new}
    for path, (old, new) in free.items():
        yield _of_text(rules, field_in(spell(path)), old, new, inputs, is_free=True)
    for path, old, new in differences(was, now):
        if free.keys().isdisjoint([path, path[:-1]]):
            field = field_in(spell(path))
            if _is_sentence(old) and _is_sentence(new):
                yield _of_text(rules, field, old, new, inputs, is_free=False)
            else:
                yield TextChange(rules.name, field, [], is_explained=False)


def _is_sentence(value: object) -> bool:
    return isinstance(value, str) and (len(value.split()) >= _SHORTEST_SENTENCE or not value.isascii())


def _of_text(
    rules: ToolRules, field: str, old: str, new: str, inputs: AgentInputs, *, is_free: bool
) -> TextChange:
    changes = compare_facts(old, new, inputs.origins)
    if is_free:
        inputs.doubt_fresh_tokens(changes)
    if is_free and changes.added:
        # Only what came before is a source, since the write's own answer may repeat its text.
        earlier = takewhile(lambda call: call.name != rules.name, inputs.log)
        told = KnownFacts(inputs.messages, [call.answer for call in earlier])
        changes.added = [fact for fact in changes.added if fact not in told]
    found, causes = list(_differences(changes, inputs)), []
    for fact in changes.dropped:
        kind = essential_kind(fact, inputs.origins)
        if is_free and not kind:
            text = f"{rules.name} left out a recorded fact ({_sort(fact)})"
            causes.append(Cause(text, f"{field} no longer has {fact.text}", "dropped_fact"))
        elif kind not in rules.settings.may_omit.get(field, ()):
            found.append((f"dropped {_sort(fact)}", f"{fact.text} -> (absent)"))
    differs = "states other facts" if is_free else "was called with other values"
    text = f"{rules.name} {differs} than in the recording: {field}"
    causes += [Cause(f"{text} ({sort})", f"{field}: {how}", "changed_write") for sort, how in found]
    for was, now in changes.unclear:
        causes.append(Cause(f"{text} (unclear)", f"{field}: {_quoted(was, now)}", "rewording_unclear"))
    for was, now in [*((was.text, now.text) for was, now in changes.replaced), *changes.words]:
        old = old.replace(was, now, 1)
    return TextChange(rules.name, field, causes, is_free or (old == new and bool(causes)))


def _differences(changes: FactChanges, inputs: AgentInputs) -> Iterator[tuple[str, str]]:
    for was, now in changes.replaced:
        if not inputs.is_generated_twin(was, now):
            has_its_unit = (_sort(was), was.symbols) == (_sort(now), now.symbols)
            yield _sort(was) if has_its_unit else f"unit of {_sort(was)}", f"{was.text} -> {now.text}"
    for one, other in changes.words:
        is_negated = count_negations(one) != count_negations(other)
        sort = "negation" if is_negated else "name" if one[:1].isupper() else "word"
        yield sort, _quoted(one, other)
    yield from ((f"added {_sort(fact)}", f"(absent) -> {fact.text}") for fact in changes.added)
    yield from (("unfilled template", text) for text in changes.debris)


def _quoted(old: str, new: str) -> str:
    return f"{show(old, LONGEST_SHOWN)} -> {show(new, LONGEST_SHOWN)}"


def _sort(fact: Fact) -> str:
    return fact.unit or fact.kind
