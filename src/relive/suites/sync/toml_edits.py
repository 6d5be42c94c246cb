"""Changing some settings of a TOML text, and leaving its comments and layout alone."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from relive.data.errors import SuiteError
from relive.suites.folder import parse_toml
from relive.suites.keys import merge
from relive.suites.suite_file import toml_bytes
from relive.suites.sync.merging import Parts, differences, keys_of, parts_of

_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|(#[^\r\n]*)''', re.DOTALL
)


def comments_in(text: str) -> list[str]:
    """`text` is valid TOML."""
    return [comment.strip() for comment in _STRING_OR_COMMENT.findall(text) if comment]


def with_comments(text: str, comments: list[str]) -> str:
    """The text, headed by those of the comments that it lacks."""
    present = set(comments_in(text))
    return "".join(f"{each}\n" for each in dict.fromkeys(comments) if each not in present) + text


def rewritten(text: str, table: Mapping[str, Any], place: str | Path) -> str:
    """`text` with as few changes as make it say `table`. The comment of a removed line moves to the top."""
    had, wanted = parts_of(table_in(text, place)), parts_of(table)
    if not (changed := differences(had, wanted)):
        return text
    new = toml_bytes(table, Path(place)).decode()
    if text.strip():
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        for path in changed:
            _change(document, path, wanted, table.get("tools", {}))
        # Some layouts, such as dotted keys, do not survive an edit.
        if _says(edited := document.as_string(), wanted):
            new = edited
    new = with_comments(new, comments_in(text))
    return new.replace("\n", "\r\n") if "\r\n" in text else new


def table_in(text: str, place: str | Path) -> dict[str, Any]:
    """What the text says, with the keys under `[defaults]` among the others. It is not checked."""
    table = parse_toml(text, place)
    defaults = table.pop("defaults", {})
    return merge(table, defaults)


def _says(text: str, wanted: Parts) -> bool:
    try:
        return not differences(parts_of(table_in(text, "")), wanted)
    except SuiteError:
        return False


def _change(document: Any, path: str, wanted: Parts, tools: Mapping[str, Any]) -> None:
    *within, key = keys_of(path)
    holder = document["defaults"] if (within or [key])[0] in document.get("defaults", ()) else document
    if within:
        tool, holder = within[1], holder.setdefault("tools", tomlkit.table(is_super_table=True))
        if tool not in tools:
            holder.pop(tool, None)
            return
        holder = holder.setdefault(tool, {})
    if path not in wanted:
        holder.pop(key, None)
    elif key:
        holder[key] = _inline(wanted[path])


def _inline(value: Any) -> Any:
    """A value that stays on its key's line, where tomlkit would start a `[table]`."""
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
