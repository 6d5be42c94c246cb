"""The plain fields of a live object. All else is `Opaque`: what is lazy, secret, too big, or no data."""

from collections import deque
from collections.abc import Container
from datetime import datetime
from enum import Enum
from pathlib import PurePath
from typing import Any

from relive.capture.context import earlier_sessions
from relive.capture.context.storage import base_of, layout, layout_of, stored
from relive.capture.live_tool import FRAMEWORKS
from relive.data.recording import CLASS_KEY
from relive.redaction.secret_names import is_doubtful_name, is_no_secret, is_secret_name
from relive.values.paths import Path, walk
from relive.values.plain import SCALARS, Opaque, first_opaque, freeze, named

MOST_IN_FIELD = 500
MOST_IN_ALL = 5000
_CHARACTERS_PER_VALUE = 100
_DEEPEST = 10
_SINGLE = (Enum, str, int, float, bytes, PurePath, datetime)

TOO_BIG = Opaque("too big")
_SECRET = Opaque("a credential")
_NOT_LOADED = Opaque("not loaded")
_MESSAGES = Opaque("chat messages")


class _TooBig(Exception):
    pass


class Reader:
    """One look at a context. `packages` are the user's own, even if they are installed."""

    def __init__(self, packages: Container[str | None], session: object) -> None:
        self.carried: list[Path] = []
        self._packages = packages
        self._session = session
        self._ancestors: list[int] = []
        self._spent = 0

    def is_foreign(self, kind: type) -> bool:
        library = layout(kind).library
        return library is not None and library not in self._packages

    def items(self, holder: Any, path: Path) -> dict[Any, Any]:
        """Its live fields. Those that another session left are added to `carried`."""
        items = stored(holder)
        for key in earlier_sessions.of_others(holder, items, self._session):
            self.carried.append(path if key is earlier_sessions.WHOLE else (*path, freeze(key)))
        if base_of(holder):
            return items
        shape = layout_of(holder)
        items = dict.fromkeys(shape.lazy, _NOT_LOADED) | items
        return {name: item for name, item in items.items() if name not in shape.of_framework}

    def field(self, holder: Any, key: Any, value: Any, path: Path, limit: int | None = None) -> Any:
        """Outside any collection there is no `limit` yet, and a field that is too big is left out alone."""
        if type(key) is str and is_secret_name(key) and _may_be_secret(key, value):
            return _SECRET
        # Most values are short, and every call pays for this.
        if (kind := type(value)) is int or (kind is str and len(value) < _CHARACTERS_PER_VALUE):
            return value
        carried = len(self.carried)
        try:
            plain = self._plain(value, path, limit)
        except _TooBig:
            if limit is not None:
                raise
            plain = TOO_BIG
        except Exception:
            plain = Opaque(type(value).__name__)
        # Whether a relation is there depends on who has used it.
        if type(plain) in (dict, list) and key in layout_of(holder).lazy and _holds_object(plain):
            plain = _NOT_LOADED
        if type(plain) is Opaque:
            del self.carried[carried:]
        return plain

    def _plain(self, value: Any, path: Path, limit: int | None) -> Any:
        # Never `isinstance`, which asks a lazy proxy for its class and so wakes it.
        kind = type(value)
        if kind in SCALARS or kind is Opaque or issubclass(kind, _SINGLE):
            value = value if kind in SCALARS else freeze(value)
            if type(value) in (str, bytes) and len(value) >= _CHARACTERS_PER_VALUE:
                self._spend(len(value) // _CHARACTERS_PER_VALUE, limit)
            return value
        if id(value) in self._ancestors or len(self._ancestors) >= _DEEPEST:
            return Opaque("a reference to itself" if id(value) in self._ancestors else "nested too deep")
        self._ancestors.append(id(value))
        try:
            base = base_of(value) or next(
                (each for each in (tuple, frozenset) if issubclass(kind, each)), None
            )
            if base is None:
                return self._object(value, path, limit)
            limit = limit or self._new_limit()
            self._spend(base.__len__(value), limit)
            return self._collection(value, base, path, limit)
        finally:
            self._ancestors.pop()

    def _object(self, value: Any, path: Path, limit: int | None) -> Any:
        kind, shape = type(value), layout_of(value)
        is_foreign = self.is_foreign(kind)
        if shape.is_resource or (is_foreign and (not shape.is_declared or shape.library in FRAMEWORKS)):
            return Opaque(kind.__name__)
        items = self.items(value, path)
        self._spend(len(items), limit)
        fields = {name: self.field(value, name, item, (*path, name), limit) for name, item in items.items()}
        # A library's model that holds more than data is one of its clients.
        if is_foreign and shape.library != "types" and first_opaque(fields):
            return Opaque(kind.__name__)
        return {CLASS_KEY: shape.name, **fields}

    def _collection(self, value: Any, base: Any, path: Path, limit: int) -> Any:
        names = getattr(type(value), "_fields", None) if base is tuple else None
        if base in (tuple, frozenset):
            items = dict(zip(names or range(base.__len__(value)), base.__iter__(value), strict=True))
        else:
            items = self.items(value, path)
        plain = {}
        for key, item in items.items():
            name = key if type(key) in (str, int) else self._plain(key, path, limit)
            if type(name) is Opaque:
                return name
            plain[name] = self.field(value, name, item, (*path, name), limit)
        if issubclass(base, dict) or names:
            return named(zip(names, plain.values(), strict=True)) if names else plain
        members = [*plain.values()]
        # Their number would be compared, and nothing else.
        if left_out := next((each for each in members if type(each) is Opaque), None):
            return left_out
        if any(map(_is_message, members)):
            return _MESSAGES
        return members if base is deque else base(members)

    def _new_limit(self) -> int:
        return min(self._spent + MOST_IN_FIELD, MOST_IN_ALL)

    def _spend(self, values: int, limit: int | None) -> None:
        if self._spent + values > (limit or self._new_limit()):
            raise _TooBig
        self._spent += values


def _may_be_secret(name: str, value: Any) -> bool:
    """A blank counts too, as that is what a test has in its place."""
    kind = type(value)
    if kind is str:
        return not value or not is_no_secret(name, value)
    return kind is not bool and (kind in (type(None), bytes, tuple) or not is_doubtful_name(name))


def _holds_object(plain: Any) -> bool:
    return any(type(each) is dict and CLASS_KEY in each for _, each in walk(plain))


def _is_message(item: Any) -> bool:
    """The conversation is another in each run of a live model."""
    return type(item) is dict and "role" in item and ("content" in item or "parts" in item)
