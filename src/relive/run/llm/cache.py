"""Usable answers on disk, one file for each request, so that workers can share them."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from relive.data.errors import ReliveError
from relive.formats.files import write_atomically

CACHE_VARIABLE = "RELIVE_LLM_CACHE"
DEFAULT_FOLDER = ".relive_cache"
_DEPTH = 6
_MOST_VALUES = 20_000

# The function is kept too, so that its id is never used again.
_first_seen: dict[tuple[int, int], tuple[object, str]] = {}


class CachedAnswer:
    """The place of one request's answer. A cache that cannot be read or written is only a slower run."""

    def __init__(self, request: object) -> None:
        folder = os.environ.get(CACHE_VARIABLE) or DEFAULT_FOLDER
        self._path = None if folder == "off" else Path(folder, f"{_digest(request)}.json")

    def read(self) -> str | None:
        with suppress(OSError, ValueError):
            if self._path and type(answer := json.loads(self._path.read_bytes())) is str:
                return answer
        return None

    def write(self, answer: str) -> None:
        if self._path is not None:
            with suppress(OSError, ReliveError):
                if self._path.parent == Path(DEFAULT_FOLDER) and not self._path.parent.exists():
                    write_atomically(self._path.with_name(".gitignore"), b"*\n")
                write_atomically(self._path, json.dumps(answer).encode())


def fingerprint(function: Callable[..., Any]) -> str:
    """Stands for a function in a cache key, so that an edited one never gets its predecessor's answers.

    It covers the code and the values that the code refers to. Lists and whole numbers count as they were when
    the function was first seen, since a function may keep a log or a counter in them.
    """
    key = id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function))
    if key not in _first_seen:
        _first_seen.setdefault(key, (function, _digest(_describe(function, skip=()))))
    return _digest([_first_seen[key][1], _describe(function, skip=(list, set, int))])


def _describe(function: object, skip: tuple[type, ...]) -> list[str]:
    described, seen = [], {}
    pending = [(function, 0)]
    for value, depth in pending:
        if type(value) in skip:
            continue
        if value is None or isinstance(value, str | bytes | int | float):
            described.append(repr(value))
        elif id(value) not in seen and depth < _DEPTH and len(pending) < _MOST_VALUES:
            seen[id(value)] = value
            pending += [(part, depth + 1) for part in _parts(value, skip)]
    return described


def _parts(value: Any, skip: tuple[type, ...]) -> list[Any]:
    if isinstance(value, FunctionType):
        if "site-packages" in value.__code__.co_filename and not value.__closure__:
            return [value.__qualname__]
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # Not yet assigned.
                cells.append(cell.cell_contents)
        used = map(value.__globals__.get, value.__code__.co_names)
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *used]
    if isinstance(value, CodeType):
        return [value.co_code, *value.co_names, *value.co_consts]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, *value.args, value.keywords]
    if isinstance(value, type | ModuleType):
        return [value.__name__]
    if isinstance(value, dict):
        return [part for pair in list(value.items()) if type(pair[1]) not in skip for part in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if hasattr(type(value), "__next__"):
        # What an iterator holds cannot be seen, so this function shares no answer with any other.
        return [] if skip else [os.urandom(16)]
    fields = getattr(value, "__dict__", {})
    # An SDK's client keeps connections and the like in private fields.
    public = {name: item for name, item in list(fields.items()) if callable(value) or name[0] != "_"}
    return [type(value).__qualname__, vars(type(value)).get("__call__"), public]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
