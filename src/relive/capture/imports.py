"""Patching a library once the application has imported it, so that Relive never pays for the import."""

import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Hook = Callable[[Any], None]

_waiting: dict[str, list[Hook]] = {}
_lock = threading.Lock()


def when_imported(name: str, hook: Hook) -> None:
    """Call `hook(module)` now, or as soon as that module has been imported."""
    with _lock:
        _waiting.setdefault(name, []).append(hook)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
    if sys.modules.get(name):
        # It waits for another thread that is in the middle of the import.
        _run_hooks(name, import_module(name))


def _run_hooks(name: str, module: ModuleType) -> None:
    for hook in _waiting.pop(name, ()):
        hook(module)


class _Finder:
    def __init__(self) -> None:
        self._searching = threading.local()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # A tracer's finder of this kind asks all the others in its turn.
        if name not in _waiting or getattr(self._searching, "name", None) == name:
            return None
        self._searching.name = name
        try:
            found = (
                each.find_spec(name, path, target) for each in sys.meta_path if hasattr(each, "find_spec")
            )
            spec = next(filter(None, found), None)
        finally:
            self._searching.name = None
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _run_hooks(self._spec.name, module)


_FINDER = _Finder()
