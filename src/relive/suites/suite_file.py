"""Writing and editing `suite.toml` and case files, with comments and layout kept.

tomlkit is slow, so it only edits a file that has keys. A new one is spelled here, a line for each setting.
"""

import json
import re
from collections.abc import Mapping
from datetime import date, time
from pathlib import Path
from typing import Any

from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.suites.folder import SUITE_FILE, parse_toml, read_text
from relive.suites.keys import merge
from relive.values.tagged import to_json

Commented = Mapping[str, tuple[Any, str]]
"""Keys, each with its value and the comment to write beside it."""
Place = tuple[str, ...]
"""The keys that lead to a setting: `("says",)`, or `("tools", "refund", "writes")`."""

_HEADER = """\
# Settings for every case in this folder. Relive adds to this file, and keeps your edits.
# A comment beside a rule is the evidence for it. Delete any rule that you do not mean.
#
"""
_MEANINGS = {
    "ignore_decisions": "fields of structured replies and outputs that are not compared",
    "decision_fields": "which of those fields are prose, reasoning, exact choices or sets",
    "steering": "calls that only direct the run, and so reach the agent's own code",
    "ignore_in_prompt": "patterns for the parts of a prompt that change by themselves",
    "grounded": 'replies state no "ids", or no "numbers" either, that the agent was not given',
    "grounded_units": "nor a number of one of these units",
    "known_facts": "what the agent may state with no source; check that each is true",
    "max_repeats": "how often an equal read may get an equal answer",
    "max_extra_calls": "how many more calls of one read a turn may make than the recording has",
    "writes": "true if the tool changes the world, false if it only reads",
    "guessed": "writes is a guess; check it, then delete this line to confirm it",
    "sql": "the argument that holds SQL; its statement says whether a call writes",
    "shell": "the argument that holds a command line; a call writes unless each part is known to read",
    "error_when": "an answer that matches is a failed call, which changes nothing",
    "ignore": "arguments, and fields of the context, that are not compared",
    "returns": "a fixed answer",
    "text": "arguments whose wording is free, while their amounts, dates and ids are checked",
    "may_omit": "the kinds of fact that such an argument may leave out",
    "unordered": "lists that match in any order",
    "shared": "any recording in this folder may answer this read",
    "unchanged_by": "writes that change this tool's answers only where the two share a value",
    "after": "tools that must have answered first; of an inner list, any one",
    "confirm": "the agent must name the write, and wait for the user, before it makes it",
}
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|(#[^\r\n]*)''', re.DOTALL
)


def with_rules(folder: Path, keys: Commented, tools: Mapping[str, Commented]) -> bytes:
    """The new text of the folder's `suite.toml`. A new file starts with the meaning of each key in it."""
    path = folder / SUITE_FILE
    used = {"writes", *keys, *(key for settings in tools.values() for key in settings)}
    width = max(len(key) for key in _MEANINGS if key in used)
    legend = "".join(f"# {key:<{width}}  {meaning}\n" for key, meaning in _MEANINGS.items() if key in used)
    old = read_text(path) if path.exists() else f"{_HEADER}{legend}\n"
    return _extended(old, keys, tools, path)


def case_file_bytes(keys: Commented, tools: Mapping[str, Commented], place: Path, old: str = "") -> bytes:
    return _extended(old, keys, tools, place)


def _extended(text: str, keys: Commented, tools: Mapping[str, Commented], place: Path) -> bytes:
    table = table_in(text, place)
    comments: dict[Place, str] = {}
    for tool, added in [(None, keys), *tools.items()]:
        holder = table if tool is None else table.setdefault("tools", {}).setdefault(tool, {})
        for key, (value, comment) in added.items():
            holder[key] = {**holder.get(key, {}), **value} if isinstance(value, dict) else value
            comments[(key,) if tool is None else ("tools", tool, key)] = comment
    return rewritten(text, table, place, comments).encode()


def rewritten(
    text: str, table: Mapping[str, Any], place: str | Path, comments: Mapping[Place, str] | None = None
) -> str:
    """`text` with as few changes as make it say `table`. `comments` go beside the lines that change.

    The comment of a removed line moves to the top.
    """
    had, wanted = _settings(table_in(text, place)), _settings(table)
    if not (changed := _differing(had, wanted)):
        return text
    notes = {at: " ".join(printable(note).split()) for at, note in (comments or {}).items() if note}
    old = text.replace("\r\n", "\n")
    try:
        new = _edited(old, changed, wanted, notes) if had else old + _lines(wanted, notes)
        # Some layouts, such as dotted keys, do not survive an edit.
        if old and not _says(new, wanted):
            new = _lines(wanted, notes)
        new.encode()
    except (TypeError, ValueError) as error:
        raise SuiteError(
            f"{place}: TOML cannot hold one of its values ({printable(str(error))}); change that value"
        ) from None
    new = with_comments(new, comments_in(old)) if old else new
    return new.replace("\n", "\r\n") if "\r\n" in text else new


def table_in(text: str, place: str | Path) -> dict[str, Any]:
    """What the text says, with the keys under `[defaults]` among the others. It is not checked."""
    table = parse_toml(text, place)
    defaults = table.pop("defaults", {})
    return merge(table, defaults)


def comments_in(text: str) -> list[str]:
    """`text` is valid TOML."""
    return [comment.strip() for comment in _STRING_OR_COMMENT.findall(text) if comment]


def comment_beside(text: str, place: Place) -> str | None:
    """None if the text, which is valid TOML, has no such line."""
    import tomlkit

    if place not in _settings(table_in(text, "")):
        return None
    document: Any = tomlkit.parse(text)
    holder = document["defaults"] if place[0] in document.get("defaults", ()) else document
    try:
        for step in place[:-1]:
            holder = holder[step]
        return str(holder.item(place[-1]).trivia.comment).lstrip("# ")
    except (AttributeError, KeyError):
        # A table that is spread over several places is no work of Relive's.
        return ""


def with_comments(text: str, comments: list[str]) -> str:
    """The text, headed by those of the comments that it lacks."""
    present = comments_in(text)
    lost = (each for each in comments if not any(f"{kept};".startswith(f"{each};") for kept in present))
    return "".join(f"{each}\n" for each in dict.fromkeys(lost)) + text


def _settings(table: Mapping[str, Any]) -> dict[Place, Any]:
    """Each setting by its place. A tool that is only named still makes a stub, so it has a place too."""
    settings: dict[Place, Any] = {(key,): value for key, value in table.items() if key != "tools"}
    tools = table.get("tools")
    for tool, own in tools.items() if isinstance(tools, Mapping) else ():
        settings["tools", tool] = {}
        settings |= {("tools", tool, key): own[key] for key in (own if isinstance(own, Mapping) else ())}
    return settings


def _differing(one: dict[Place, Any], other: dict[Place, Any]) -> list[Place]:
    def plain(value: Any) -> str:
        return json.dumps(to_json(value), sort_keys=True)

    return [
        at for at in one | other if at not in one or at not in other or plain(one[at]) != plain(other[at])
    ]


def _says(text: str, wanted: dict[Place, Any]) -> bool:
    try:
        return not _differing(_settings(table_in(text, "")), wanted)
    except SuiteError:
        return False


def _lines(settings: dict[Place, Any], notes: dict[Place, str]) -> str:
    text = ""
    for at, value in settings.items():
        if len(at) == 2:
            text += "\n" * bool(text) + f"[tools.{_key(at[1])}]\n"
        else:
            text += f"{_key(at[-1])} = {_value(value, at)}" + (f"  # {notes[at]}\n" if at in notes else "\n")
    return text


def _edited(text: str, changed: list[Place], wanted: dict[Place, Any], notes: dict[Place, str]) -> str:
    import tomlkit
    from tomlkit.items import InlineTable

    document: Any = tomlkit.parse(text)
    for at in changed:
        holder = document["defaults"] if at[0] in document.get("defaults", ()) else document
        if len(at) > 1:
            holder = holder.setdefault("tools", tomlkit.table(is_super_table=True))
        if len(at) > 2:
            holder = holder.get(at[1], {})
        if at not in wanted:
            holder.pop(at[-1], None)
        elif len(at) == 2:
            holder[at[-1]] = tomlkit.inline_table() if isinstance(holder, InlineTable) else tomlkit.table()
        else:
            item = tomlkit.value(_value(wanted[at], at))
            if at in notes and not isinstance(holder, InlineTable):
                item.comment(notes[at]).trivia.comment_ws = "  "
            holder[at[-1]] = item
    return str(document.as_string())


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any, at: Place = ()) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value)
    if not isinstance(value, str | int):
        raise TypeError(f"it is of the type {type(value).__name__}")
    # A pattern is easier to read without doubled backslashes.
    if at[-1:] == ("error_when",) and isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
