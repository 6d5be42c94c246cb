"""The setting that would let a changed call match, where the change looks harmless."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from relive.data.calls import Call, RecordedCall
from relive.data.settings import ToolSettings
from relive.values.diff import Difference
from relive.values.keys import are_reordered, same
from relive.values.paths import Path, field_of, spell
from relive.values.statements.arguments import statements_in
from relive.values.text.facts import find_facts
from relive.values.text.rewording.changes import compare_facts, only_days_differ
from relive.verdict.nearest import changes
from relive.verdict.wording import setting_fix

ACCEPT = "if the change is meant, take it with: relive accept"
MEND = f"mend the agent; {ACCEPT}"
MOVED_DATE = "differs from the recorded call only by a moved date"
USE_NOW = "if the agent reads the clock, let it ask relive.now(), which gives the recorded time in a replay"


def only_a_date_moved(found: Sequence[Difference]) -> bool:
    return bool(found) and all(map(_is_moved_date, found))


def context_fix(tool: str, found: Sequence[Difference], settings: ToolSettings) -> str:
    # A key further in may be a record's id, which is another in each case.
    fields = [spell(each.path[: 2 if each.is_name else None]) for each in found]
    ignore = [*dict.fromkeys([*settings.ignore, *(each.partition("[")[0] for each in fields)])]
    return f"if {tool} does not depend on that, set {setting_fix(tool, {'ignore': ignore})}"


def harmless_change_fix(recorded: RecordedCall, call: Call, settings: ToolSettings) -> str | None:
    """A finding's fix, if other words or another order are all that differs."""
    found = changes(recorded, call)
    if only_a_date_moved(found):
        return USE_NOW
    lists = reordered(recorded.fields, call.fields, found)
    rest = [each for each in found if not any(each.path[: len(path)] == path for path in lists)]
    if not found or not all(map(_is_reworded, rest)) or (call.miss and call.miss.wrong_facts):
        return None
    if rest and not call.writes:
        confirm = {} if settings.writes is False or settings.statement else {"writes": False}
        fix = f"if it is safe to run for real, set {setting_fix(call.name, {**confirm, 'live': True})}"
        return f"{fix} and delete its guessed line" if settings.guessed and not settings.statement else fix
    if (
        not statements_in(call.fields or {}, settings)
        .keys()
        .isdisjoint(place for each in rest for place in (each.path, each.path[:-1]))
    ):
        return None
    wider = {
        "text": _names(settings.text, [each.path for each in rest]),
        "unordered": _names(settings.unordered, lists),
    }
    wider = {key: names for key, names in wider.items() if names != getattr(settings, key)}
    free = " and ".join({"text": "the wording", "unordered": "the order"}[key] for key in wider)
    return f"if {free} may vary, set {setting_fix(call.name, wider)}" if wider else None


def _names(listed: list[str], paths: list[Path]) -> list[str]:
    added = (spell(field_of(path)) for path in paths)
    return list(dict.fromkeys([*listed, *added]))


def _is_moved_date(difference: Difference) -> bool:
    old, new = difference.old, difference.new
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        return all(
            same(*pair) or _is_moved_date(Difference((), *pair)) for pair in zip(old, new, strict=True)
        )
    return (
        isinstance(old, str | date) and isinstance(new, str | date) and only_days_differ(str(old), str(new))
    )


def _is_reworded(difference: Difference) -> bool:
    old, new = difference.old, difference.new
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    return _has_words(old) and _has_words(new) and not compare_facts(old, new).replaced


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text)) and [fact.text for fact in find_facts(text)] != [text]


def reordered(old: Any, new: Any, found: Sequence[Difference]) -> list[Path]:
    """The outermost lists that hold a difference, and have the same items in another order."""
    lists: dict[Path, bool] = {}
    for difference in found:
        one, other = old, new
        for depth, step in enumerate(difference.path, 1):
            try:
                one, other = one[step], other[step]
            except (LookupError, TypeError):
                break
            if isinstance(one, list | tuple) and isinstance(other, list | tuple):
                if (path := difference.path[:depth]) not in lists:
                    lists[path] = are_reordered(one, other)
                if lists[path]:
                    break
    return [path for path, reordered in lists.items() if reordered]
