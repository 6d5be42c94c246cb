"""Reading a suite folder: `suite.toml`, and `NAME.case.toml` beside `NAME.recording.json`."""

import os
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from relive.data.errors import SuiteError
from relive.data.settings import CaseKeys
from relive.formats.files import finish_replacing
from relive.formats.fixture import SUFFIX, load_fixture
from relive.suites.case import Case, CaseRecordings
from relive.suites.keys import merge, read_case_keys, read_suite_table
from relive.suites.pool import RecordingPool
from relive.suites.sharing import sharing

SUITE_FILE = "suite.toml"
BASELINE_FILE = "baseline.json"
CASE_SUFFIX = ".case.toml"


def read_text(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read().decode("utf-8-sig")
    except OSError as error:
        raise SuiteError(f"{path}: cannot read: {error.strerror}; check the file") from None
    except UnicodeDecodeError:
        raise SuiteError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def parse_toml(text: str, place: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SuiteError(f"{place}: not valid TOML: {error}; correct that line") from None


def read_defaults(folder: Path) -> dict[str, Any]:
    """What `suite.toml` gives every case, as case keys."""
    path = folder / SUITE_FILE
    return read_suite_table(parse_toml(read_text(path), path), str(path)) if path.exists() else {}


def also_path(folder: Path, entry: Any, place: str) -> Path:
    """An entry of `also` is a path from the folder, or another case's file name without its ending."""
    for path in (folder / f"{entry}{SUFFIX}", folder / str(entry)):
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise SuiteError(f"{place}: also names {entry!r}, which is not in {folder}; correct or remove it")


def read_cases(folder: Path) -> list[Case]:
    """The cases in the order of their file names. Recordings are read when a case first needs them."""
    # An `accept` that was killed must not leave a mix of old and new cases.
    finish_replacing(folder)
    try:
        files = {name for name in os.listdir(folder) if not name.startswith(".")}  # noqa: PTH208
    except OSError as error:
        raise SuiteError(f"{folder}: cannot read the folder: {error.strerror}") from None
    stems = {name.removesuffix(end) for name in files for end in (SUFFIX, CASE_SUFFIX) if name.endswith(end)}
    if not stems:
        raise SuiteError(f"{folder}: the suite has no cases; add some with: relive pin SOURCE --to {folder}")
    defaults = read_defaults(folder)
    # Pinned case files are mostly alike, so each text is parsed once.
    keys_by_text: dict[str, CaseKeys] = {}
    cases, prefix, folder_name = [], f"{folder}{os.sep}", str(folder)
    pool = RecordingPool(load_fixture, os.path.getsize)
    for stem in sorted(stems):
        place = prefix + stem + CASE_SUFFIX
        text = read_text(place) if stem + CASE_SUFFIX in files else ""
        if text not in keys_by_text:
            keys_by_text[text] = read_case_keys(merge(defaults, parse_toml(text, place)), place)
        keys = keys_by_text[text]
        also = [
            f"{prefix}{entry}{SUFFIX}"
            if f"{entry}{SUFFIX}" in files
            else str(also_path(folder, entry, place))
            for entry in keys.also
        ]
        own = prefix + stem + SUFFIX if stem + SUFFIX in files else None
        paths = [own, *(path for path in also if path != own)] if own else []
        pool.expect(paths)
        read = partial(_read_fixtures, pool, paths)
        cases.append(Case(keys.name or stem, stem, keys, read, place, folder_name, files=tuple(paths)))
    return sharing(cases)


def _read_fixtures(pool: RecordingPool, paths: list[str]) -> CaseRecordings:
    """The first path is the case's own."""
    if not paths:
        return CaseRecordings(None)
    held = [pool.take(path) for path in paths]
    also = [each.recording for each in held[1:] if each.recording is not None]
    return CaseRecordings(held[0].recording, also, kept=[each.index for each in held])
