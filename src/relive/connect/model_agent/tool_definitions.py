"""Tool definitions of any provider, from a recording or a file, as OpenAI's chat API takes them."""

import logging
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from relive.data.errors import FormatError, SuiteError
from relive.formats.documents import documents
from relive.formats.json_arrays import ArrayItems
from relive.formats.tool_definitions import SCHEMA_KEYS, tool_schemas
from relive.messages.apis.gemini_fields import json_schema
from relive.values.decoding import first_of, items, label, table
from relive.values.plain import freeze

Functions = dict[str, dict[str, Any]]
"""By name, the `function` of each definition, with its schema as it was written."""

_OWN_KINDS = (None, "function", "custom", "namespace")
_WRAPPERS = ("tools", "functions", "result", "toolConfig")
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64


def functions_in(definitions: Any) -> Functions:
    """Without the tools that only their provider can run, such as a web search."""
    functions: Functions = {}
    for definition in map(table, items(definitions)):
        written = table(definition.get("function")) or definition
        kept = {
            key: written[key] for key in ("parameters", "strict") if type(written.get(key)) in (dict, bool)
        }
        for each in () if _is_hosted(definition) else tool_schemas([definition]):
            functions[each["function"]["name"]] = each["function"] | kept
    return functions


def _is_hosted(definition: dict[str, Any]) -> bool:
    has_schema = "function" in definition or first_of(definition, *SCHEMA_KEYS) is not None
    return label(definition.get("type")) not in _OWN_KINDS and not has_schema


def given_definitions(given: Any) -> Functions:
    """A list, a request or a `tools/list` result that holds one, or a file of those. None is lost unsaid."""
    is_file = isinstance(given, str | os.PathLike)
    place = os.fspath(given) if is_file else "tool_definitions"
    found = (
        _documents(Path(given)) if is_file else [freeze(given if isinstance(given, Mapping) else [*given])]
    )
    functions: Functions = {}
    for number, definition in enumerate((each for document in found for each in _listed(document)), 1):
        read, written = functions_in([definition]), table(table(definition).get("function") or definition)
        if _is_hosted(table(definition)):
            hosted = "warning: %s: tool %d is left out, since only its own provider can run it"
            logging.getLogger("relive").warning(hosted, place, number)
        elif not read:
            raise SuiteError(f"{place}: tool {number} is no object with a name; give a list of definitions")
        elif type(first_of(written, *SCHEMA_KEYS)) not in (dict, type(None)):
            raise SuiteError(f"{place}: the parameters of tool {number} are no object; give a JSON Schema")
        elif twice := read.keys() & functions.keys():
            raise SuiteError(f"{place}: {min(twice)} is defined twice; remove one")
        functions |= read
    return functions


def _documents(path: Path) -> list[Any]:
    def refuse(line: int, error: FormatError) -> NoReturn:
        raise FormatError(f"line {line}: {error}")

    try:
        with path.open("rb") as file:
            found = documents(file, path.suffix.lower(), refuse)
            return [[*each] if isinstance(each, ArrayItems) else each for _, each in found]
    except OSError as error:
        raise SuiteError(f"{path}: cannot read: {error.strerror}; check the file") from None
    except FormatError as error:
        problem = str(error).partition("; ")[0]
        raise SuiteError(f"{path}: {problem}; save the tool definitions as a JSON list, in UTF-8") from None


def _listed(document: Any) -> list[Any]:
    while type(document) is dict and "type" not in document:
        if (inner := first_of(document, *_WRAPPERS)) is None:
            break
        document = inner
    return document if type(document) is list else [document]


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """For each tool, a name of its own that the API allows."""
    safe = {name: safe_name(name) for name in names}
    taken = [*safe.values()]
    return {
        name: new
        if new == name or taken.count(new) == 1
        else f"{new[: _LONGEST_NAME - 9]}_{zlib.crc32(ascii(name).encode()):08x}"
        for name, new in safe.items()
    }


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)[:_LONGEST_NAME] or "_"


def sendable(function: dict[str, Any], name: str) -> dict[str, Any]:
    schema = json_schema(table(function.get("parameters")), with_items=True)
    parameters = {"type": "object", "properties": {}} | schema
    return {"type": "function", "function": function | {"name": name, "parameters": parameters}}
