"""Which tools some running code could call. None of that code runs for it.

The application's code is read, and only what it names is followed. A library's code may use all that its
objects hold, so those are followed whole. A tracer or an idle pool holds no tool.
"""

import gc
import os
from collections import deque
from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from sys import modules
from types import CodeType, CoroutineType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from relive.capture.context.storage import library_of, stored
from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.values.names import class_names, word_set
from relive.values.plain import SCALARS

ANY_TOOL = "a tool"
OWN_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = ("site-packages", "dist-packages", "<frozen", str(Path(os.__file__).parent))
_CONTAINERS = (dict, list, tuple, set, deque, partial, staticmethod, classmethod)
_NO_BEHAVIOUR = ("builtins", "abc", "typing", "relive")
# They lead to all the work of the process, and the agent's share of that is followed apart.
_HUBS = word_set(
    "asyncio.AbstractEventLoop _asyncio.Task threading.Thread _contextvars.Context logging.Filterer "
    "builtins.traceback builtins.BaseException"
)
_NAME_COMPUTERS = word_set("getattr globals vars methodcaller")
_MOST_VALUES = 10_000
# So that one long list does not use them up.
_MOST_PARTS = 200


def is_application(file: str, module: Any) -> bool:
    is_library = any(place in file for place in _LIBRARIES)
    return not file.startswith(OWN_FOLDER) and (not is_library or _declares_tools(module))


def runs_application(frame: FrameType) -> bool:
    return is_application(frame.f_code.co_filename, frame.f_globals.get("__name__"))


def _declares_tools(module: Any) -> bool:
    """An application may be installed like a library."""
    package = str(module).partition(".")[0]
    declaring = (name for each in tuple(decorated_tools.values()) for name in tuple(each))
    return any(str(name).partition(".")[0] == package for name in declaring)


class Reach:
    """`roots` are frames, coroutines, functions and their arguments.

    `stubs` is behind the registry. A function with one of the `recorded` names is a tool with no decorator.
    """

    def __init__(self, roots: Iterable[Any], stubs: object, recorded: Container[str]) -> None:
        self.tools: set[str] = set()
        self._stubs, self._recorded = stubs, recorded
        self._names = {"__call__"}
        self._texts: set[str] = set()
        """Code that computes a name may use any of them."""
        self._tables: dict[int, Any] = {}
        """The globals and attributes that were met, of which only what the code names is followed."""
        self._of_libraries: list[Any] = []
        """What a library holds. There may be much of it, so it waits until all that is named is done."""
        seen: dict[int, Any] = {}
        pending = deque(roots)
        while pending and len(seen) < _MOST_VALUES:
            if id(value := pending.popleft()) not in seen:
                seen[id(value)] = value
                pending += islice(filter(self._has_parts, self._parts(value)), _MOST_PARTS)
            if not pending:
                pending += (each for each in self._named() if id(each) not in seen)
            if not pending:
                pending, self._of_libraries = deque(self._of_libraries), []

    def _has_parts(self, value: Any) -> bool:
        if type(value) is str and len(value) < 100:
            self._texts.add(value)
        return type(value) not in SCALARS

    def _named(self) -> Iterator[Any]:
        names = self._names if self._names.isdisjoint(_NAME_COMPUTERS) else self._names | self._texts
        return (table.get(name) for table in self._tables.values() for name in names.intersection(table))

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
        elif issubclass(kind, _CONTAINERS):
            return gc.get_referents(value)
        elif kind is ModuleType:
            if is_application(vars(value).get("__file__") or "<frozen", vars(value).get("__name__")):
                self._tables[id(vars(value))] = vars(value)
        elif issubclass(kind, type):
            self._tables |= {id(each): vars(each) for each in value.__mro__ if each.__module__ != "builtins"}
        else:
            return self._in_object(value)
        return ()

    def _in_object(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        yield kind
        self._tables[id(value)] = fields = stored(value)
        if hasattr(kind, "__relive_agent__"):
            self.tools.add(ANY_TOOL)
        bases = [each for each in kind.__mro__ if library_of(each) and not _declares_tools(each.__module__)]
        if not _HUBS.isdisjoint(class_names(kind)) or kind.__module__.startswith("relive."):
            return
        if kind in bases:
            self._of_libraries += filter(self._has_parts, gc.get_referents(value)[:_MOST_PARTS])
        elif bases := [each for each in bases if library_of(each) not in _NO_BEHAVIOUR]:
            # The library calls the methods that the application's class overrides.
            names = {name for each in bases for name in vars(each) if not name.startswith("__")}
            own = (vars(each) for each in kind.__mro__ if each not in bases)
            self._of_libraries += [fields, *(each[name] for each in own for name in names.intersection(each))]

    def _in_function(self, function: FunctionType) -> Iterator[Any]:
        if is_application(function.__code__.co_filename, function.__globals__.get("__name__")):
            if function.__name__ in self._recorded:
                self.tools.add(function.__name__)
            yield from self._read(function.__code__, function.__globals__)
        # A library's decorator holds the application's function here.
        yield from gc.get_referents(*function.__closure__ or ())
        yield function.__defaults__

    def _in_frame(self, frame: FrameType) -> Iterable[Any]:
        held = tuple(frame.f_locals.values())
        if runs_application(frame):
            return (*self._read(frame.f_code, frame.f_globals), *held)
        if not frame.f_code.co_filename.startswith(OWN_FOLDER):
            self._of_libraries += held
        return [each for each in held if type(each) in (CoroutineType, LiveTool)]

    def _read(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        """Note the names in it, and give its texts and the modules that it may import."""
        self._tables[id(namespace)] = namespace
        self._names.update(code.co_names)
        yield from map(modules.get, code.co_names)
        for inner in code.co_consts:
            yield from self._read(inner, namespace) if type(inner) is CodeType else [inner]
