"""The one registry of process-wide patches.

A patch stays for good, since a thread that a case left running may call it later. Other code can still undo
or cover it, as `mock.patch` does, so `restore_patches` runs whenever a replay or a recording starts.
"""

import threading
from collections.abc import Callable
from functools import partial, wraps
from inspect import iscoroutinefunction
from types import FunctionType, ModuleType
from typing import Any

from relive.capture.imports import when_imported

Wrapper = Callable[..., Any]
"""Called as `wrapper(original, self, ...)` in place of the method. A module's function has no `self`."""
_Key = tuple[type | ModuleType, str, str]
"""The owner, its method, and the module of the wrapper."""

_MARK = "__relive_patch__"
_MOST_LAYERS = 20
_lock = threading.Lock()
_wrappers: dict[_Key, Wrapper] = {}
_last_seen: dict[_Key, Any] = {}
_hidden_by_mocks: list[Callable[[], None]] = []


def patch(owner: type | ModuleType, method: str, wrapper: Wrapper) -> None:
    """Route a method through `wrapper` from now on. Each module's first wrapper of a method counts."""
    key = owner, method, getattr(wrapper, "func", wrapper).__module__
    if key not in _wrappers:
        with _lock:
            _wrappers.setdefault(key, wrapper)
            _apply(key)


def patch_by_name(name: str, wrapper: Wrapper) -> None:
    """Patch `module:Class.method` or `module:function` once it is imported, if its version has it."""
    module, _, path = name.partition(":")
    when_imported(module, partial(_patch_in, path, wrapper))


def _patch_in(path: str, wrapper: Wrapper, module: ModuleType) -> None:
    kind, _, method = path.rpartition(".")
    owner = getattr(module, kind, None) if kind else module
    if owner is None or not hasattr(owner, method):
        return
    if issubclass(type(owner), type | ModuleType):
        patch(owner, method, wrapper)
    else:
        _hidden_by_mocks.append(partial(_patch_in, path, wrapper, module))


def restore_patches() -> None:
    """Wrap again each method that no longer goes through its patch."""
    with _lock:
        hidden, _hidden_by_mocks[:] = _hidden_by_mocks[:], []
        for key, seen in _last_seen.items():
            if key[0].__dict__.get(key[1]) is not seen:
                _apply(key)
    for try_again in hidden:
        try_again()


def _apply(key: _Key) -> None:
    owner, method, _ = key
    declared = next(vars(each)[method] for each in getattr(owner, "__mro__", [owner]) if method in vars(each))
    if not _is_patched(declared, _wrappers[key]):
        setattr(owner, method, _routed(declared, _wrappers[key], is_method=isinstance(owner, type)))
    _last_seen[key] = vars(owner).get(method)


def _is_patched(declared: Any, wrapper: Wrapper) -> bool:
    """Also when another library, such as a tracer, has wrapped the patch in its turn."""
    for _ in range(_MOST_LAYERS):
        if getattr(declared, _MARK, None) == (declared, wrapper):
            return True
        if (declared := getattr(declared, "__wrapped__", None)) is None:
            break
    return False


def _routed(declared: Any, wrapper: Wrapper, *, is_method: bool) -> Any:
    function = declared.__func__ if isinstance(declared, classmethod) else declared
    is_plain = not is_method or type(function) in (FunctionType, staticmethod)
    original = function if is_plain else _called_as_method(function)

    @wraps(original)
    def routed(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    @wraps(original)
    async def arouted(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    patched = arouted if iscoroutinefunction(function) else routed
    setattr(patched, _MARK, (patched, wrapper))
    return classmethod(patched) if isinstance(declared, classmethod) else patched


def _called_as_method(member: Any) -> Wrapper:
    """A tracer's wrapper learns of `self` only by being bound, and a mock is called without it."""
    bind = getattr(type(member), "__get__", lambda *_: member)

    def call(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return bind(member, owner, type(owner))(*args, **kwargs)

    return wraps(member)(call) if hasattr(type(member), "__get__") else call
