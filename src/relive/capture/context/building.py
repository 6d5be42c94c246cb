"""Live values from recorded ones, in their own classes. No `__init__`, validator or setter runs for it."""

import sys
import types
from collections import deque
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, NoReturn, Union, get_args, get_origin

from relive.capture.context.storage import classes_seen, empty, layout, library_of, store
from relive.capture.scope import current
from relive.data.errors import StubMissError
from relive.data.findings import Finding
from relive.data.recording import CLASS_KEY
from relive.values.context import CONTEXT, unmarked
from relive.values.paths import Path, spell
from relive.values.plain import Named, Opaque, field_names
from relive.values.signatures import field_types

OWN_CONTEXT = "give the run a function that builds the context and calls the agent"
CANNOT_BUILD = (TypeError, ValueError, LookupError, AttributeError)


def not_restored(what: str, fix: str = OWN_CONTEXT) -> Finding:
    return Finding("drift", "context_not_restored", what, fix=fix)


class Unrecorded:
    """Stands in for a field that the recording left out. To use it is drift."""

    def __init__(self, path: Path, what: str) -> None:
        self.__message = f"the agent used {spell((CONTEXT, *path))}, which is not in the recording ({what})"

    def __refuse(self, *_: Any, **__: Any) -> NoReturn:
        if (replay := current.get().replay) is not None:
            replay.note(not_restored(self.__message))
        raise StubMissError(self.__message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith(("__", "_Unrecorded")):
            raise AttributeError(name)
        self.__refuse()

    __call__ = __bool__ = __str__ = __format__ = __iter__ = __len__ = __getitem__ = __setitem__ = __refuse
    __enter__ = __exit__ = __aenter__ = __aexit__ = __add__ = __radd__ = __lt__ = __gt__ = __refuse


def built(value: Any, hint: Any, path: Path) -> Any:
    """Raises one of `CANNOT_BUILD` if a class is unknown, or no longer takes the value."""
    kind, options = type(value), _options(hint)
    if kind is Opaque:
        return Unrecorded(path, value.description)
    if kind is dict and CLASS_KEY in value:
        return _instance(_class_of(str(value[CLASS_KEY]), [each for each, _ in options]), value, path)
    wanted, parameters = next((each for each in options if _takes(each[0], value)), (None, ()))
    if kind is dict:
        hints = field_types(wanted) if wanted and hasattr(wanted, "__total__") else {}
        of_keys, of_items = parameters if len(parameters) == 2 else (None, None)
        return {
            built(key, of_keys, path): built(item, hints.get(key, of_items), (*path, key))
            for key, item in unmarked(value).items()
        }
    if kind in (list, tuple, set, frozenset) or issubclass(kind, Named):
        each = parameters[0] if len(parameters) == 1 or Ellipsis in parameters else None
        items = [built(item, each, (*path, at)) for at, item in enumerate(value)]
        return deque(items) if wanted is deque else kind(items)
    return wanted(value) if wanted and issubclass(wanted, Enum | PurePath) else value


def item_hint(hint: Any) -> Any:
    """That of the items of a list, or of the values of a dict."""
    return next((parameters[-1] for _, parameters in _options(hint) if parameters), None)


def _options(hint: Any) -> list[tuple[Any, tuple[Any, ...]]]:
    """Each class that an annotation allows, with its parameters."""
    origin, parameters = get_origin(hint), get_args(hint)
    if origin in (Annotated, Union, types.UnionType):
        return [
            each for inner in parameters[: 1 if origin is Annotated else None] for each in _options(inner)
        ]
    return [(kind, parameters)] if isinstance(kind := origin or hint, type) else []


def _takes(kind: type, value: Any) -> bool:
    if issubclass(kind, Enum):
        return any(member.value == value for member in kind)
    if issubclass(kind, PurePath):
        return type(value) is str
    return kind is type(value) or (type(value) in (dict, list, tuple, set) and hasattr(kind, "__iter__"))


def _class_of(name: str, declared: list[type]) -> type:
    """One that is loaded already, since a fixture must not be able to import code."""
    module, _, qualified = name.partition(":")
    found = {kind for kind in declared if kind.__qualname__ == qualified} or _loaded(module, qualified)
    # It may have been renamed.
    classes = found or {kind for kind in declared if field_names(kind) is not None}
    if len(classes) != 1:
        raise LookupError(f"its class {qualified} of {module} is not loaded")
    [kind] = classes
    if hasattr(kind, "__del__") or (library_of(kind) and layout(kind).is_resource):
        raise TypeError(f"its class {qualified} holds more than data")
    return kind


def _loaded(module: str, qualified: str) -> set[type]:
    if (seen := classes_seen.get(f"{module}:{qualified}")) is not None:
        return {seen}
    # A script is `__main__` when it records, and has a module name when it is replayed.
    owners: list[Any] = [*sys.modules.values()] if module == "__main__" else [sys.modules.get(module)]
    for step in qualified.split("."):
        owners = [_names_in(each).get(step) for each in owners]
    classes = {each for each in owners if issubclass(type(each), type)}
    return {kind for kind in classes if module != "__main__" or not library_of(kind)}


def _names_in(owner: Any) -> Any:
    """A lazy module would load if it were asked."""
    return vars(owner) if type(owner) is types.ModuleType or issubclass(type(owner), type) else {}


def _instance(kind: type, fields: dict[Any, Any], path: Path) -> Any:
    instance, hints = empty(kind), field_types(kind)
    added = dict.fromkeys(field_names(kind) or (), Opaque("a new field"))
    defaults = {name for name in added if hasattr(kind, name) and name not in layout(kind).slots}
    for name, item in (added | unmarked(fields)).items():
        if name in fields or name not in defaults:
            store(instance, name, built(item, hints.get(name), (*path, name)))
    return instance
