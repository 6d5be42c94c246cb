"""Adding tool settings to `suite.toml` with its comments and layout kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from relive.cases.folder import SUITE_FILE, parse_toml, read_text
from relive.model.errors import SuiteError
from relive.model.findings import printable

_HEADER = """\
# Settings for every case in this folder. Relive adds to this file, and keeps your edits.
#
# writes      true if the tool changes the world, false if it only reads
# guessed     writes was guessed from the name; check it, then delete this line to confirm it
# error_when  a text answer that matches is a failed call, which changes nothing
# ignore      arguments that are left out of matching
"""


def with_tool_settings(folder: Path, additions: Mapping[str, Mapping[str, Any]]) -> bytes:
    """The new text of the folder's `suite.toml`."""
    path = folder / SUITE_FILE
    old = read_text(path) if path.exists() else _HEADER
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    for name, settings in additions.items():
        tools = document.setdefault("tools", tomlkit.table(is_super_table=True))
        if name not in tools:
            tools[name] = tomlkit.inline_table() if isinstance(tools, InlineTable) else tomlkit.table()
        for key, value in settings.items():
            if isinstance(value, dict):
                pairs = tomlkit.inline_table()
                pairs.update({**tools[name].get(key, {}), **value})
                value = pairs
            elif key == "error_when":
                value = tomlkit.string(value, literal=True)
            tools[name][key] = value
    new = document.as_string()
    parse_toml(new, path)
    return toml_bytes(new.replace("\n", "\r\n") if "\r\n" in old else new, path)


def toml_bytes(content: str | Mapping[str, Any], place: Path) -> bytes:
    try:
        return (content if isinstance(content, str) else tomlkit.dumps(content)).encode()
    except (TypeError, ValueError) as error:
        problem = printable(str(error))
        raise SuiteError(
            f"{place}: TOML cannot hold one of its values ({problem}); change that value"
        ) from None
