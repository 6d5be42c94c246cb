"""How a call differs from the recorded one that it stands for, and which setting would allow that."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from relive.authoring.learn.nonces import is_named_like_nonce
from relive.data.calls import Call, RecordedCall
from relive.stubs.stubs import Stubs
from relive.values.context import CONTEXT, context_differences, context_of
from relive.values.diff import ABSENT, Difference
from relive.values.paths import field_of
from relive.values.text.rewording.changes import compare_facts
from relive.verdict.fixes import reordered
from relive.verdict.nearest import changes, is_fresh, looks_generated, nearest

Field = tuple[str, ...]


class Variation(NamedTuple):
    field: Field
    setting: Literal["text", "unordered", "ignore"] | None
    """None for a changed fact."""


def counterpart(call: Call, stubs: Stubs) -> RecordedCall | None:
    """The call of the case's own recording that this one matched, or is most like."""
    own = [each for each in stubs.world.own.by_tool.get(call.name, ()) if each.turn >= stubs.start_turn]
    if (matched := call.as_recorded or call.source) in own:
        return matched
    made = {each.as_recorded or each.source for each in stubs.log}
    return nearest(call, sorted((each for each in own if not each.fetched), key=made.__contains__))


def variations(recorded: RecordedCall, call: Call) -> Iterator[Variation]:
    found = changes(recorded, call)
    lists = reordered(recorded.fields, call.fields, found)
    yield from (Variation(field_of(path), "unordered") for path in lists)
    for each in found:
        if any(each.path[: len(path)] == path for path in lists):
            continue
        if _is_generated(each, call):
            yield Variation(field_of(each.path), "ignore")
        else:
            is_prose = call.writes and _is_reworded(each.old, each.new)
            yield Variation(field_of(each.path), "text" if is_prose else None)


def context_variations(recorded: RecordedCall, call: Call) -> Iterator[Variation]:
    then, now = context_of(recorded.observation), call.context
    for path, old, new in context_differences(then, now, []) if then and now else ():
        is_generated = _is_generated(Difference(path, old, new), call)
        yield Variation((CONTEXT, *field_of(path)), "ignore" if is_generated else None)


def _is_generated(difference: Difference, call: Call) -> bool:
    """An argument that is new may be, but not one that is gone, nor one item of a list."""
    path, old, new = difference
    if not path or type(name := path[-1]) is not str or new is ABSENT:
        return False
    difference = Difference(path, new if old is ABSENT else old, new)
    if looks_generated(difference):
        return is_fresh(difference, call)
    return is_named_like_nonce(name, difference.old) and is_named_like_nonce(name, new)


def _is_reworded(old: Any, new: Any) -> bool:
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    if any(text.isascii() and " " not in text.strip() for text in (old, new)):
        return False
    changed = compare_facts(old, new)
    return not (changed.replaced or changed.words or changed.unclear or changed.debris)
