"""The context of one call: its fields now, what the tool did to them, and doing that again."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property
from typing import Any

from relive.capture.context import earlier_sessions
from relive.capture.context.building import Unrecorded, built, item_hint
from relive.capture.context.reading import MOST_IN_FIELD, TOO_BIG, Reader
from relive.capture.context.roots import Root, roots_of
from relive.capture.context.storage import base_of, layout_of, store, stored
from relive.capture.live_tool import FRAMEWORKS
from relive.data.recording import CARRIED_KEY
from relive.values.context import VALUE, FieldChange, Fields, carried_paths, field_changes, value_at
from relive.values.diff import ABSENT
from relive.values.paths import Path, leaves
from relive.values.plain import first_opaque, freeze
from relive.values.signatures import field_types


class LiveContext:
    """The fields of all its roots make one table. `session` is the replay or the recorder."""

    def __init__(self, given: Iterable[Any], session: object, module: str | None = None) -> None:
        self._given = given
        self._session = session
        self._packages = {str(module).partition(".")[0]} - {*FRAMEWORKS}
        self._places: dict[Any, tuple[Root, Any]] = {}

    @cached_property
    def roots(self) -> list[Root]:
        """A value with no fields to read, such as a user's id or a client, is put in a table of its own."""
        reader = Reader(self._packages, self._session)
        roots: dict[int, Root] = {}
        for root in (root for each in self._given for root in roots_of(each) if root.value is not None):
            kind = type(root.value)
            is_object = base_of(root.value) is None and not issubclass(
                kind, tuple | str | int | Enum | Unrecorded
            )
            if issubclass(kind, dict) or (
                is_object and (layout_of(root.value).is_declared or not reader.is_foreign(kind))
            ):
                roots.setdefault(id(root.value), root)
            elif root.name == VALUE:
                roots.setdefault(id(root.value), Root(root.name, {root.name: root.value}))
        return [*roots.values()]

    def read(self) -> Fields | None:
        """It never raises. None if the context cannot be reached."""
        with suppress(Exception):
            return self._read()
        return None

    def _read(self) -> Fields:
        reader, fields, carried = Reader(self._packages, self._session), {}, []
        for root in self.roots:
            items = reader.items(root.value, ())
            left, reader.carried = reader.carried, []
            if len(items) > MOST_IN_FIELD:
                fields[root.name] = TOO_BIG
                continue
            for key in (key for key in items if key not in root.hidden):
                name = f"{root.name}_{key}" if key in fields else freeze(key)
                fields[name] = reader.field(root.value, key, items[key], (name,))
                self._places[name] = root, key
            carried += [list(path) for path in (*left, *reader.carried)]
            reader.carried = []
        return fields | {CARRIED_KEY: carried} if carried else fields

    def has_nothing(self, fields: Fields) -> bool:
        """An empty dict is a context all the same, since it may hold more in a replay."""
        return not fields and not any(base_of(root.value) for root in self.roots)

    def changes_since(self, before: Fields, named: Any = None) -> list[FieldChange]:
        """What real code did. It never raises.

        Setting a field to what another session left there shows no change. It counts if the call `named` it.
        """
        with suppress(Exception):
            after = self._read()
            changes = [*field_changes(before, after)]
            if left := [path[0] for path in carried_paths(after) if len(path) == 1]:
                texts = [value for _, value in leaves(named, opening=True) if type(value) is str]
                kept = (name for name in left if before.get(name) == after.get(name) in texts)
                changes += [FieldChange((name,), after[name]) for name in kept]
            self.note(changes, after)
            return changes
        return []

    def holder_of(self, path: Path) -> tuple[Any, Any, Any]:
        """What holds a place, its key there and its annotation. Raises LookupError if nothing does."""
        root, key = self._place(path[0])
        holder, hint = root.value, None
        for step in path[1:]:
            holder, key, hint = stored(holder)[key], step, _hint(holder, key, hint)
        if base_of(holder) is None and (layout_of(holder).is_resource and holder is not root.value):
            raise LookupError(key)
        return holder, key, _hint(holder, key, hint)

    def _place(self, name: Any) -> tuple[Root, Any]:
        declaring = (
            each for each in self.roots if base_of(each.value) or hasattr(type(each.value), str(name))
        )
        return self._places.get(name) or (next(declaring, self.roots[-1]), name)

    def apply(self, change: FieldChange) -> None:
        """Raises one of `CANNOT_BUILD` if the context has no such place, or the value no class."""
        holder, key, hint = self.holder_of(change.path)
        old = ABSENT if change.is_appended else stored(holder).get(key, ABSENT)
        new = change.value if change.value is ABSENT else built(change.value, hint or type(old), change.path)
        base = base_of(old)
        if change.is_appended:
            base_of(holder).append(holder, new)
        elif base in (list, deque, set) and type(change.value) is (set if base is set else list):
            # In place, since others may hold it too.
            base.clear(old)
            (set.update if base is set else base.extend)(old, new)
        else:
            store(holder, key, new)
        root, name = self._place(change.path[0])
        if root.commit:
            root.commit(name, stored(root.value).get(name, ABSENT))

    def note(self, changes: list[FieldChange], after: Fields) -> None:
        """Remember that this session left these values."""
        for path in dict.fromkeys(each.field for each in changes):
            with suppress(LookupError):
                holder, key, _ = self.holder_of(path)
                value = stored(holder).get(key, ABSENT)
                if base_of(value) in (list, deque, set) and not first_opaque(value_at(after, path)):
                    earlier_sessions.note(value, earlier_sessions.WHOLE, None, self._session, is_plain=True)
                else:
                    is_plain = not first_opaque(value_at(after, path[:-1]))
                    earlier_sessions.note(holder, key, value, self._session, is_plain=is_plain)


def _hint(holder: Any, key: Any, own: Any) -> Any:
    return item_hint(own) if base_of(holder) else field_types(type(holder)).get(key)
