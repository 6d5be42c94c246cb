"""Storing a tool's exception, and raising it again."""

import sys
from contextlib import suppress
from typing import Any

from relive.data.errors import RecordedToolError
from relive.data.recording import Raised
from relive.values.plain import first_opaque, freeze, fresh


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return type(error).__name__


def describe(error: BaseException) -> Raised:
    kind = type(error)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    fields = {name: value for name, value in vars(error).items() if not name.startswith("__")}
    if isinstance(error, OSError) and error.filename is not None:
        fields["filename"] = error.filename
    return Raised(module + kind.__qualname__, freeze(list(error.args)), freeze(fields))


def find_class(name: str) -> type[Exception] | None:
    """An exception class that is already loaded. A fixture must not be able to import code."""
    if "." not in name or "<locals>" in name or name.startswith("__main__."):
        return _among_loaded_classes(name)
    parts = name.split(".")
    for split in range(len(parts) - 1, 0, -1):
        found: Any = sys.modules.get(".".join(parts[:split]))
        for part in parts[split:]:
            found = getattr(found, "__dict__", {}).get(part)
        if isinstance(found, type) and issubclass(found, Exception):
            return found
    return None


def _among_loaded_classes(name: str) -> type[Exception] | None:
    # A script is `__main__` when it records and has a module name when it is replayed.
    bare = name.removeprefix("__main__.")
    pending, matches = [Exception], []
    while pending:
        kind = pending.pop(0)
        if bare in (kind.__qualname__, f"{kind.__module__}.{kind.__qualname__}"):
            if kind.__module__ == "builtins":
                return kind
            matches.append(kind)
        pending += type.__subclasses__(kind)
    return matches[-1] if matches else None


def rebuild(message: str, raised: Raised | None) -> Exception:
    kind = find_class(raised.type) if raised else None
    if raised is None or kind is None:
        return RecordedToolError(message)
    args = fresh(raised.args) or ([message] if message else [])
    with suppress(Exception):
        error = _with_attributes(kind(*args), raised)
        if str(error) == message:
            return error
    try:
        # The constructor wants other arguments than it stored, so go around it.
        overrides = {"__init__": Exception.__init__, "__str__": lambda _: message}
        twin = type(kind.__name__, (kind,), {**overrides, "__module__": kind.__module__})
        return _with_attributes(twin(*args), raised)
    except Exception:
        return RecordedToolError(message)


def _with_attributes(error: Exception, raised: Raised) -> Exception:
    for name, value in raised.attributes.items():
        if not name.startswith("__") and not (name in vars(error) and first_opaque(value)):
            with suppress(AttributeError):
                setattr(error, name, fresh(value))
    return error
