"""Writing `suite.toml` and case files, with comments and layout kept."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.suites.folder import SUITE_FILE, parse_toml, read_text

Commented = Mapping[str, tuple[Any, str]]
"""Keys, each with its value and the comment to write beside it."""

_HEADER = """\
# Settings for every case in this folder. Relive adds to this file, and keeps your edits.
# A comment beside a rule is the evidence for it. Delete any rule that you do not mean.
#
"""
_MEANINGS = {
    "grounded": 'replies state no "ids", or no "numbers" either, that the agent was not given',
    "grounded_units": "nor a number of one of these units",
    "known_facts": "what the agent may state with no source; check that each is true",
    "max_repeats": "how often an equal read may get an equal answer",
    "max_extra_calls": "how many more calls of one read a turn may make than the recording has",
    "writes": "true if the tool changes the world, false if it only reads",
    "guessed": "writes is a guess; check it, then delete this line to confirm it",
    "error_when": "an answer that matches is a failed call, which changes nothing",
    "ignore": "arguments that are left out of matching",
    "returns": "a fixed answer",
    "text": "arguments whose wording is free, while their amounts, dates and ids are checked",
    "unordered": "lists that match in any order",
    "shared": "any recording in this folder may answer this read",
    "after": "tools that must have answered first; of an inner list, any one",
    "confirm": "the agent must name the write, and wait for the user, before it makes it",
}


def with_tool_settings(folder: Path, additions: Mapping[str, Mapping[str, Any]]) -> bytes:
    """The new text of the folder's `suite.toml`."""
    tools = {name: {key: (value, "") for key, value in each.items()} for name, each in additions.items()}
    return with_rules(folder, {}, tools)


def with_rules(folder: Path, keys: Commented, tools: Mapping[str, Commented]) -> bytes:
    """The new text of the folder's `suite.toml`. A new file starts with the meaning of each key in it."""
    path = folder / SUITE_FILE
    used = {"writes", *keys, *(key for settings in tools.values() for key in settings)}
    width = max(len(key) for key in _MEANINGS if key in used)
    legend = "".join(f"# {key:<{width}}  {meaning}\n" for key, meaning in _MEANINGS.items() if key in used)
    old = read_text(path) if path.exists() else _HEADER + legend + "\n" * bool(keys)
    new = _extended(old.replace("\r\n", "\n"), keys, tools, path)
    parse_toml(new, path)
    return toml_bytes(new.replace("\n", "\r\n") if "\r\n" in old else new, path)


def case_file_bytes(keys: Commented, tools: Mapping[str, Commented], place: Path) -> bytes:
    return toml_bytes(_extended("", keys, tools, place), place)


def toml_bytes(content: str | Mapping[str, Any], place: Path) -> bytes:
    with _holding(place):
        return (content if isinstance(content, str) else tomlkit.dumps(content)).encode()


def _extended(text: str, keys: Commented, tools: Mapping[str, Commented], place: Path) -> str:
    document = tomlkit.parse(text)
    with _holding(place):
        _fill(document, keys)
        for name, settings in tools.items():
            tables = document.setdefault("tools", tomlkit.table(is_super_table=True))
            if name not in tables:
                tables[name] = tomlkit.inline_table() if isinstance(tables, InlineTable) else tomlkit.table()
            _fill(tables[name], settings)
        return document.as_string()


def _fill(table: Any, keys: Commented) -> None:
    for key, (value, comment) in keys.items():
        if isinstance(value, dict):
            item: Any = tomlkit.inline_table()
            item.update({**table.get(key, {}), **value})
        else:
            item = tomlkit.string(value, literal=True) if key == "error_when" else tomlkit.item(value)
        if comment and not isinstance(table, InlineTable):
            item.comment(" ".join(printable(comment).split()))
            item.trivia.comment_ws = "  "
        table[key] = item


@contextmanager
def _holding(place: Path) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        problem = printable(str(error))
        raise SuiteError(
            f"{place}: TOML cannot hold one of its values ({problem}); change that value"
        ) from None
