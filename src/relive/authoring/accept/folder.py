"""Writing accepted cases into a suite folder."""

from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from relive.authoring.accept.contract import Amendment
from relive.authoring.accept.plan import Review
from relive.cases.folder import CASE_SUFFIX, SUITE_FILE, read_text
from relive.cases.suite_file import toml_bytes
from relive.formats.fixture import SUFFIX
from relive.formats.journal import ABSENT, fingerprint, finish_replacing, replace_all

_WHY = "set by relive accept"


class SuiteFolder:
    """Make it before the cases are read, so that it can tell an edit that comes after."""

    def __init__(self, folder: Path) -> None:
        finish_replacing(folder)
        self._folder = folder
        paths = (path for end in (SUFFIX, ".toml") for path in folder.glob(f"*{end}"))
        self._seen = {path.name: fingerprint(path) for path in paths}

    def write(self, reviews: list[Review]) -> None:
        files, read = {}, [SUITE_FILE]
        for review in reviews:
            assert review.recording is not None
            recording, case_file = review.case.id + SUFFIX, review.case.id + CASE_SUFFIX
            # The recording goes first: beside its old rules it can only fail, and never pass unchecked.
            files[recording] = review.recording
            if review.amendment:
                files[case_file] = _amended(self._folder / case_file, review.amendment)
            read += [recording, case_file]
        replace_all(self._folder, files, {name: self._seen.get(name, ABSENT) for name in read})


def _amended(path: Path, amendment: Amendment) -> bytes:
    """The case file, with its comments and layout."""
    old = read_text(path) if path.exists() else ""
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    _fill(document, amendment.keys)
    for name, settings in amendment.tools.items():
        tools = document.setdefault("tools", tomlkit.table(is_super_table=True))
        empty = tomlkit.inline_table() if isinstance(tools, InlineTable) else tomlkit.table()
        tools.setdefault(name, empty)
        _fill(tools[name], settings)
    new = document.as_string()
    return toml_bytes(new.replace("\n", "\r\n") if "\r\n" in old else new, path)


def _fill(table: Any, keys: dict[str, Any]) -> None:
    for key, value in keys.items():
        if value is None:
            table.pop(key, None)
            continue
        item: Any = tomlkit.item(value)
        if isinstance(value, list):
            # Rules stay inline, so that no later key ends up inside one.
            item = tomlkit.array()
            item.extend(value)
        if not isinstance(table, InlineTable):
            item.comment(_WHY)
            item.trivia.comment_ws = "  "
        table[key] = item
