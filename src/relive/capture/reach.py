"""Which tools some running code could call, as far as the names in it and the values that it holds show.

It runs none of that code. A library's code is not read, so a tracer or an idle pool reaches nothing.
"""

import gc
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Queue, SimpleQueue
from types import CodeType, CoroutineType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.values.plain import SCALARS

ANY_TOOL = "a tool"
_LIBRARIES = ("site-packages", "dist-packages", "<frozen", str(Path(os.__file__).parent))
_RELIVE = f"{Path(__file__).parents[1]}{os.sep}"
_MOST_VALUES = 5000
# So that one long list does not use them up.
_MOST_PARTS = 200


class Reach:
    """`roots` are frames, coroutines, functions and their arguments. `stubs` is behind the registry."""

    def __init__(self, roots: Iterable[Any], stubs: object) -> None:
        self.tools: set[str] = set()
        self.queues: list[Any] = []
        self._stubs = stubs
        self._names = {"queue", "_queue", "__call__"}
        self._tables: list[Any] = []
        """The globals and attributes that were met. Only what the code names is followed."""
        # An application may be installed like a library.
        modules = (module for each in tuple(decorated_tools.values()) for module in tuple(each))
        self._packages = {module.partition(".")[0] for module in modules if module}
        seen: dict[int, Any] = {}
        pending = deque(roots)
        while pending and len(seen) < _MOST_VALUES:
            if id(value := pending.popleft()) not in seen:
                seen[id(value)] = value
                pending += islice(
                    (each for each in self._parts(value) if type(each) not in SCALARS), _MOST_PARTS
                )
            if not pending:
                named = (table.get(name) for table in self._tables for name in self._names)
                pending += (each for each in named if id(each) not in seen)

    def _is_application(self, file: str, module: Any) -> bool:
        is_library = any(place in file for place in _LIBRARIES)
        return not file.startswith(_RELIVE) and (
            not is_library or str(module).partition(".")[0] in self._packages
        )

    def _parts(self, value: Any) -> Iterable[Any]:
        # Never `isinstance`, which would wake a lazy proxy.
        kind = type(value)
        if kind is LiveTool:
            self.tools.add(value.name)
        elif kind is FunctionType:
            return [vars(value)[DECLARED]] if DECLARED in vars(value) else self._in_function(value)
        elif kind is FrameType:
            return self._in_frame(value)
        elif kind is CoroutineType:
            return value.cr_frame, value.cr_await
        elif kind is MethodType:
            if value.__self__ is self._stubs and value.__name__ == "call":
                self.tools.add(ANY_TOOL)
            return value.__func__, value.__self__
        elif kind in (staticmethod, classmethod):
            return [value.__func__]
        elif kind is partial:
            return value.func, value.args, value.keywords
        elif kind in (list, tuple, set, deque):
            return tuple(value)
        elif issubclass(kind, dict):
            return (*dict.values(value), *_attributes(value).values())
        else:
            self._meet(value)
        return ()

    def _meet(self, value: Any) -> None:
        kind, attributes = type(value), _attributes(value)
        if issubclass(kind, Queue | SimpleQueue) or kind.__module__ == "asyncio.queues":
            self.queues.append(value)
        if hasattr(kind, "__relive_agent__"):
            self.tools.add(ANY_TOOL)
        if kind is ModuleType:
            if self._is_application(attributes.get("__file__") or "<frozen", attributes.get("__name__")):
                self._tables.append(attributes)
        elif issubclass(kind, type):
            self._tables += map(vars, value.__mro__)
        elif kind.__module__ != "builtins":
            self._tables += [attributes, *map(vars, kind.__mro__)]

    def _in_function(self, function: FunctionType) -> Iterator[Any]:
        yield from self._read(function.__code__, function.__globals__)
        # A library's decorator holds the application's function here.
        yield from gc.get_referents(*function.__closure__ or ())
        yield function.__defaults__

    def _in_frame(self, frame: FrameType) -> Iterable[Any]:
        held = tuple(frame.f_locals.values())
        if self._is_application(frame.f_code.co_filename, frame.f_globals.get("__name__")):
            return (*self._read(frame.f_code, frame.f_globals), *held)
        return [each for each in held if type(each) in (CoroutineType, LiveTool)]

    def _read(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        """Note the names in it, and give the modules that it may import."""
        if self._is_application(code.co_filename, namespace.get("__name__")):
            self._tables.append(namespace)
            self._names.update(code.co_names)
            yield from map(sys.modules.get, code.co_names)
            for inner in code.co_consts:
                yield from self._read(inner, namespace) if type(inner) is CodeType else ()


def _attributes(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
