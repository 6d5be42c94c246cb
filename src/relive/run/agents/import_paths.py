"""The user's code, named as `MODULE:NAME`, so that any process can import it."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from relive.capture.framework_tools import is_tool, own_name
from relive.data.errors import SuiteError

_brought: dict[str, set[str]] = {}
"""For each path, the modules that it was the first to import."""


class ImportPath:
    """Stands for a function until the process that runs the agent imports it. Errors name `flag`."""

    def __init__(self, path: str, flag: str) -> None:
        self.__name__ = path
        self.flag = flag

    def imported(self) -> Any:
        return import_object(self.__name__, self.flag)

    def renewably_imported(self) -> tuple[Any, Callable[[], Any]]:
        """Also a function that imports it again, with each of the user's modules that it brought."""
        known = set(sys.modules)
        found, brought = self.imported(), _brought.setdefault(self.__name__, set())
        brought |= sys.modules.keys() - known
        package = _module_of(self.__name__).partition(".")[0]

        def import_anew() -> Any:
            for name in brought:
                if name.partition(".")[0] == package or _is_the_users(sys.modules.get(name)):
                    sys.modules.pop(name, None)
            return self.imported()

        return found, import_anew

    def __call__(self, *arguments: Any) -> Any:
        return self.imported()(*arguments)


def imported(value: Any) -> Any:
    """An option's value with its paths imported. A table of paths gives a table of tools."""
    if isinstance(value, ImportPath):
        return value.imported()
    if isinstance(value, tuple):
        return tuple(map(imported, value))
    if isinstance(value, dict) and isinstance(first := next(iter(value.values()), None), ImportPath):
        return import_tools(value, first.flag)
    return value


def import_tools(paths: Iterable[str], option: str) -> dict[str, Any]:
    """Each path is `MODULE:FUNCTION`, `TOOL=MODULE:FUNCTION`, or `MODULE:DICT` for several tools."""
    tools: dict[str, Any] = {}
    for path in paths:
        name, _, place = path.rpartition("=")
        found = import_object(place, option)
        name = name or own_name(found) or place.rpartition(":")[2]
        named = found if isinstance(found, Mapping) else {name: found}
        if not all(map(is_tool, named.values())):
            raise SuiteError(f"{option} {path}: not a function; name one, or a dict of them")
        tools.update(named)
    return tools


def import_object(path: str, option: str) -> Any:
    """The object at `MODULE:NAME`, with the working directory on the import path."""
    module_name, attribute = _module_of(path), path.rpartition(":")[2]
    if not module_name or not attribute:
        raise SuiteError(f"{option} {path}: write it as MODULE:NAME, like my_app.agent:answer")
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.insert(0, here)
    try:
        found: Any = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        advice = "run from the folder that holds it, or install it" if absent else "mend that error first"
        problem = " ".join(f"{type(error).__name__}: {error}".split())
        raise SuiteError(f"{option} {path}: cannot import {module_name} ({problem}); {advice}") from None
    for name in attribute.split("."):
        if not hasattr(found, name):
            names = [key for key, value in vars(found).items() if inspect.isfunction(value) and key[0] != "_"]
            offer = f"it has {', '.join(names[:8])}" if names else "check the name"
            raise SuiteError(f"{option} {path}: {module_name} has no {attribute}; {offer}")
        found = getattr(found, name)
    return found


def _module_of(path: str) -> str:
    return path.rpartition(":")[0].removesuffix(".py").removeprefix("./").replace("/", ".")


def _is_the_users(module: ModuleType | None) -> bool:
    """It is neither Python's, nor an installed library, nor Relive."""
    file = Path(inspect.getattr_static(module, "__file__", None) or "")
    others = (Path(os.__file__).parent, Path(__file__).parents[2])
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return file.suffix == ".py" and not (is_installed or any(map(file.is_relative_to, others)))
