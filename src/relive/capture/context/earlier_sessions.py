"""What the tools of each session left in an object that outlives it, such as a counter or a cache.

The next session finds those values there. They say nothing about its agent.
"""

import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from relive.values.diff import ABSENT
from relive.values.plain import SCALARS

WHOLE = object()
"""In place of a key: a list or a set, to which each session adds."""
_MOST = 1000


class _Left(Struct):
    holder: Callable[[], Any]
    by_key: OrderedDict[Any, tuple[Callable[[], Any], Any]]
    """The session that left a value, and the value or its identity."""


_left: OrderedDict[int, _Left] = OrderedDict()


def note(holder: Any, key: Any, value: Any, session: object, *, is_plain: bool) -> None:
    """A dict or a list takes no weak reference, so it is followed only if it `is_plain` and may be held."""
    if (left := _of(holder)) is None:
        try:
            left = _Left(weakref.ref(holder), OrderedDict())
        except TypeError:
            if not is_plain:
                return
            left = _Left(lambda: holder, OrderedDict())
    earlier = left.by_key.get(key)
    # A list to which two sessions have added is neither's.
    is_shared = key is WHOLE and earlier and earlier[0]() is not session
    _put(left.by_key, key, ((lambda: None) if is_shared else weakref.ref(session), _mark(value)))
    _put(_left, id(holder), left)


def of_others(holder: Any, items: dict[Any, Any], session: object) -> list[Any]:
    """The keys under which the holder still has what another session left."""
    if (left := _of(holder)) is None:
        return []
    return [
        key
        for key, (owner, mark) in left.by_key.copy().items()
        if owner() is not session and (key is WHOLE or _mark(items.get(key, ABSENT)) == mark)
    ]


def _of(holder: Any) -> _Left | None:
    left = _left.get(id(holder))
    return left if left and left.holder() is holder else None


def _mark(value: Any) -> Any:
    return (value,) if type(value) in SCALARS else id(value)


def _put(latest: OrderedDict[Any, Any], key: Any, value: Any) -> None:
    latest[key] = value
    # Another thread may have dropped it.
    with suppress(KeyError):
        latest.move_to_end(key)
        if len(latest) > _MOST:
            latest.popitem(last=False)
