"""The one registry of process-wide patches.

A patch stays for good, since a thread that a case left running may call it later. Other code can still undo
or cover it, as `mock.patch` does, so `restore_patches` runs whenever a replay or a recording starts.
"""

import threading
from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

Wrapper = Callable[..., Any]
"""Called as `wrapper(original, self, ...)` in place of the method."""

_MARK = "__relive_patch__"
_MOST_LAYERS = 20
_lock = threading.Lock()
_wrappers: dict[tuple[type, str], Wrapper] = {}
_last_seen: dict[tuple[type, str], Any] = {}


def patch(owner: type, method: str, wrapper: Wrapper) -> None:
    """Route a method through `wrapper` from now on. Asking again for the same method changes nothing."""
    if (owner, method) not in _wrappers:
        with _lock:
            _wrappers.setdefault((owner, method), wrapper)
            _apply(owner, method)


def restore_patches() -> None:
    """Wrap again each method that no longer goes through its patch."""
    with _lock:
        for (owner, method), seen in _last_seen.items():
            if vars(owner).get(method) is not seen:
                _apply(owner, method)


def _apply(owner: type, method: str) -> None:
    declared = next(vars(kind)[method] for kind in owner.__mro__ if method in vars(kind))
    if not _is_patched(declared):
        setattr(owner, method, _routed(declared, _wrappers[owner, method]))
    _last_seen[owner, method] = vars(owner).get(method)


def _is_patched(declared: Any) -> bool:
    """Also when another library, such as a tracer, has wrapped the patch in its turn."""
    for _ in range(_MOST_LAYERS):
        if getattr(declared, _MARK, None) is declared:
            return True
        if (declared := getattr(declared, "__wrapped__", None)) is None:
            break
    return False


def _routed(declared: Any, wrapper: Wrapper) -> Any:
    function = declared.__func__ if isinstance(declared, classmethod) else declared
    # A mock that stands in for a method is called without `self`.
    original = function if hasattr(type(function), "__get__") else lambda _, *a, **k: function(*a, **k)

    @wraps(original)
    def routed(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    @wraps(original)
    async def arouted(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    patched = arouted if iscoroutinefunction(function) else routed
    setattr(patched, _MARK, patched)
    return classmethod(patched) if isinstance(declared, classmethod) else patched
