"""The contexts of one replay's calls: how each differs from the recorded one, and the stubs' changes."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from typing import Any

from relive.capture.context.building import CANNOT_BUILD, not_restored
from relive.capture.context.live import LiveContext
from relive.data.calls import Call, Miss, RecordedCall
from relive.data.findings import Finding
from relive.redaction.bindings import Bindings, placeholder_kinds
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.tools.matching import EqualCalls
from relive.stubs.tools.state import Offer, WorldState
from relive.values.context import (
    CONTEXT,
    FieldChange,
    as_shown,
    carried_paths,
    changes_of,
    context_differences,
    context_of,
    ignored_paths,
    is_ignored,
    is_repeated,
)
from relive.values.diff import ABSENT, Difference
from relive.values.keys import same
from relive.values.paths import Path, leaves, mapped, spell
from relive.values.plain import Opaque

# Each call is set beside this many equal ones at most, so that a long poll stays linear.
_MOST_COMPARED = 20

context_lock = threading.RLock()
"""Cases that run side by side may share one object."""


class Contexts:
    def __init__(self, state: WorldState, bindings: Bindings, note: Callable[[Finding], None]) -> None:
        self._state, self._world, self._bindings, self._note = state, state.world, bindings, note
        self._used: dict[RecordedCall, None] = {}
        self._made: dict[Path, list[FieldChange]] = defaultdict(list)
        self._latest: dict[tuple[int, Any], tuple[Call, RecordedCall]] = {}
        """By its holder and key, the call that last changed a place."""
        self.unset: set[Path] = set()
        """Where a recorded tool put what the recording left out, such as a connection or a credential."""

    def offer(self, group: EqualCalls, call: Call) -> Offer:
        """Of equal calls, the next one, unless another was made in a context more like this one."""
        position = self._state.position(group, 0)
        kind, due = offer = self._state.offer(group, 0)
        if kind not in ("next", "again") or len(group.calls) == 1:
            return offer
        kept, is_read = len(self._bindings.real), due.writes is False

        def rank(recorded: RecordedCall) -> tuple[int, bool]:
            found = self._differences(recorded, call)
            self._bindings.undo(kept)
            return len(found), recorded in self._used

        if rank(due) == (0, kind == "again"):
            return offer
        ahead, behind = group.calls[position:][:_MOST_COMPARED], group.calls[:position][-_MOST_COMPARED:]
        others = [
            each
            for each in (*ahead, *behind)
            if (self._state.holds(group, each) if is_read else each not in self._used)
        ]
        # Of those that have answered, the latest.
        others.sort(key=lambda each: -self._order[each] if each in self._used else -len(self._order))
        if (best := min([due, *others] if due not in self._used else [*others, due], key=rank)) is due:
            return offer
        self._state.put_back(group, position)
        return ("next" if self._state.holds(group, best) else "stale"), best

    def compare(self, call: Call) -> None:
        """Note how the context differs. A read whose answer would be untrue in this one becomes a miss."""
        if (source := call.as_recorded or call.source) is None:
            return
        recorded = self._own_like(call) if call.borrowed_from and call.writes else source
        found = call.context_differences = self._differences(recorded, call) if recorded else []
        if call.writes or not (untrue := [each for each in found if self._is_untrue(each, source)]):
            self._used[source] = None
            return
        call.miss, call.context_differences = Miss("other_context"), untrue
        call.source = call.as_recorded = call.borrowed_from = None
        call.failed = False

    def _own_like(self, write: Call) -> RecordedCall | None:
        """Another session may have been another user's, so a borrowed write is held to this one's context."""
        own = self._world.own.by_tool.get(write.name, [])
        return min(own, key=lambda each: each.key != write.key, default=None)

    def _is_untrue(self, difference: Difference, source: RecordedCall) -> bool:
        if difference.new is ABSENT and len(difference.path) > 2:
            # An entry of a cache.
            return False
        is_counted = difference.path[1:] in self._recorded
        answer = [source.observation.output, source.observation.error]
        return is_repeated(difference, answer, source.fields, surely=is_counted)

    def _differences(self, recorded: RecordedCall, call: Call) -> list[Difference]:
        if (fields := context_of(recorded.observation)) is None or call.context is None:
            return []
        carried = {*carried_paths(fields), *carried_paths(call.context)}
        return [
            Difference((CONTEXT, *each.path), as_shown(each.old), as_shown(each.new))
            for each in context_differences(fields, call.context, self._ignored(call))
            if not (
                _within(each.path, self.unset)
                or self._is_masked(each, is_own=recorded in self._order)
                or self._was_racing(each.path, recorded)
                or self._is_left_over(each, recorded, carried)
            )
        ]

    def _is_masked(self, difference: Difference, *, is_own: bool) -> bool:
        old, kinds = difference.old, placeholder_kinds(difference.old)
        # A test has another credential, or none. Each recording numbers its own placeholders.
        if kinds == {"secret"} and type(old) is str and PLACEHOLDER.fullmatch(old):
            return True
        bindings = self._bindings if is_own and kinds != {"secret"} else Bindings()
        return bool(kinds) and bindings.bind(as_shown(old), as_shown(difference.new))

    def _was_racing(self, path: Path, recorded: RecordedCall) -> bool:
        """Another tool changed it while this one ran, so its recorded value is a matter of chance."""
        changing = (each for at in _starts(path) for each in self._near(at, recorded))
        return any(other is not recorded and recorded.ran_beside(other) for other, _ in changing)

    def _near(self, path: Path, recorded: RecordedCall) -> list[tuple[RecordedCall, FieldChange]]:
        at = self._count_before(path, recorded)
        return self._recorded.get(path, [])[max(at - _MOST_COMPARED, 0) : at + _MOST_COMPARED]

    def _is_left_over(self, difference: Difference, recorded: RecordedCall, carried: set[Path]) -> bool:
        """Another session left the value, on either side. So only what these two did to it counts."""
        if (path := _within(difference.path, carried)) is None:
            return False
        if recorded not in self._order:
            return True
        then = [each for _, each in self._recorded.get(path, [])[: self._count_before(path, recorded)]]
        if not same(_outcome(then), _outcome(self._made[path])):
            return False
        # An id that this session never set, and that the answer repeats, is what the call was about.
        is_id = len(path) == 1 and type(difference.old) is str and any(map(str.isdigit, difference.old))
        is_kept = not then and all(other is not recorded for other, _ in self._near(path, recorded))
        return not (
            is_id and is_kept and is_repeated(difference, recorded.observation.output, recorded.fields)
        )

    def _count_before(self, path: Path, recorded: RecordedCall) -> int:
        changes = self._recorded.get(path, [])
        return bisect_left(changes, self._order.get(recorded, 0), key=lambda each: self._order[each[0]])

    @cached_property
    def _order(self) -> dict[RecordedCall, int]:
        return {call: at for at, call in enumerate(self._world.own.calls)}

    @cached_property
    def _recorded(self) -> dict[Path, list[tuple[RecordedCall, FieldChange]]]:
        """By field, the changes of the turns that are replayed."""
        by_field = defaultdict(list)
        for call in self._world.own.calls:
            if call.turn >= self._state.start_turn and not call.fetched:
                for change in changes_of(call.observation) or ():
                    by_field[change.field].append((call, change))
        return dict(by_field)

    def _ignored(self, call: Call) -> list[tuple[str, ...]]:
        return ignored_paths(self._world.rules(call.name).settings.ignore)

    def ran(self, call: Call, changes: list[FieldChange]) -> None:
        """Take in what was done to the context."""
        call.context_changes = changes
        for change in changes:
            self._made[change.field].append(change)

    def change_as_recorded(self, call: Call, context: LiveContext) -> None:
        if (source := call.as_recorded or call.source) is None:
            return
        if (changes := changes_of(source.observation)) is None:
            self._not_made(call, (), "the recording of that is damaged")
        carried = {*carried_paths(context_of(source.observation) or {}), *carried_paths(call.context or {})}
        made = []
        for change in changes or ():
            why = self._make(change, call, source, context)
            if why is None:
                made.append(change)
            elif not (_within(change.path, carried) or is_ignored(change.path, self._ignored(call))):
                self._not_made(call, change.field, why)
        if made:
            context.note([*map(self._unmasked, made)], context.read() or {})
        self.ran(call, made)

    def _make(
        self, change: FieldChange, call: Call, source: RecordedCall, context: LiveContext
    ) -> str | None:
        """Why it could not, if so."""
        if call.borrowed_from and not _holds(change, source, self._differences(source, call)):
            return "its answer is from a session with another context"
        change = self._unmasked(change)
        if type(change.value) is Opaque:
            self.unset.add(change.field)
            return None
        try:
            holder, key, _ = context.holder_of(change.path)
            earlier = self._latest.get((id(holder), key))
            if not (earlier and _was_made(change, earlier, call, source)):
                context.apply(change)
                self._latest[id(holder), key] = call, source
        except CANNOT_BUILD:
            return "today's context has no place or no class for it"
        return None

    def _unmasked(self, change: FieldChange) -> FieldChange:
        """With the real values that are known. A secret's placeholder is never written."""
        real = self._bindings.real

        def unmask(_: Path, value: Any) -> Any:
            text = (
                PLACEHOLDER.sub(lambda mask: real.get(mask[0], mask[0]), value)
                if type(value) is str
                else value
            )
            return Opaque("a credential") if "secret" in placeholder_kinds(text) else text

        if not placeholder_kinds([change.path, change.value]):
            return change
        path, value = mapped(change.path, unmask), mapped(change.value, unmask)
        if Opaque in map(type, path) or "secret" in placeholder_kinds(value):
            return FieldChange(change.path[:1], Opaque("a credential"))
        return change._replace(path=path, value=value)

    def _not_made(self, call: Call, path: Path, why: str) -> None:
        field = spell((CONTEXT, *path))
        fix = f'name {call.name} under local; or, if nothing needs it, add "{field}" to its ignore'
        finding = not_restored(f"the stub of {call.name} could not change {field} as recorded: {why}", fix)
        finding.tool, finding.turn = call.name, None if call.turn is None else call.turn + 1
        self._note(finding)

    def after_crash(self) -> Iterator[Finding]:
        if fields := sorted(spell((CONTEXT, *path)) for path in self.unset):
            message = (
                f"the agent may have needed {', '.join(fields)}, which a tool set and no recording holds"
            )
            yield not_restored(
                message, "name that tool under local, or set the field in the agent's function"
            )


def _starts(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path) + 1))


def _within(path: Path, paths: Container[Path]) -> Path | None:
    return next((start for start in _starts(path) if start in paths), None)


def _outcome(changes: list[FieldChange]) -> list[Any]:
    """The last value that was set, and the items that were appended since."""
    start = max((at for at, each in enumerate(changes) if not each.is_appended), default=0)
    return [each.value for each in changes[start:]]


def _holds(change: FieldChange, source: RecordedCall, differing: list[Difference]) -> bool:
    """Another session's change holds if its context was this one, or if its call shows the value."""
    if placeholder_kinds([change.path, change.value]):
        return False
    shown = [source.fields, source.observation.output]
    values = (Difference(change.path + at, each, ABSENT) for at, each in leaves(as_shown(change.value)))
    return not differing or all(is_repeated(each, shown, None) for each in values)


def _was_made(
    change: FieldChange, earlier: tuple[Call, RecordedCall], call: Call, source: RecordedCall
) -> bool:
    """Tools that ran side by side each saw the other's changes, and one list may be reached by two paths."""
    other_call, other = earlier
    if other_call is call:
        return True
    is_later = (other.observation.end_time or "") > (source.observation.end_time or "")
    return other is not source and source.ran_beside(other) and (change.is_appended or is_later)
