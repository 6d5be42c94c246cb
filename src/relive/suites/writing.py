"""Writing a suite folder. People edit its TOML files, so one that exists is never replaced."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from relive.formats.files import write_atomically
from relive.formats.fixture import SUFFIX, load_fixture, write_fixture
from relive.model.errors import FormatError, SuiteError
from relive.model.findings import printable
from relive.model.recording import Recording
from relive.model.settings import CaseKeys
from relive.suites.case import ReplayCase
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE
from relive.values.plain import freeze
from relive.values.redaction import Redactor

_LONGEST_STEM = 80
_WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


class Stems:
    """File names that are safe on every system, and unique even where case is ignored."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._next_number: dict[str, int] = {}

    def take(self, name: str) -> str:
        base = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", name))
        base = base.encode()[:_LONGEST_STEM].decode(errors="ignore").strip(".-") or "case"
        base = f"_{base}" if _WINDOWS_DEVICES.match(base) else base
        stem = base
        while stem.casefold() in self._taken:
            self._next_number[base] = self._next_number.get(base, 1) + 1
            stem = f"{base}-{self._next_number[base]}"
        self._taken.add(stem.casefold())
        return stem

    def take_for(self, name: str, recording: Recording, folder: Path) -> str:
        """A stem that is free in `folder`, or that already holds this session."""
        while True:
            stem = self.take(name)
            path = folder / (stem + SUFFIX)
            try:
                if not path.exists() or load_fixture(path).session_id == recording.session_id:
                    return stem
            except FormatError as error:
                raise FormatError(f"{error}; or delete it to have it written anew") from None


def toml_of(table: Mapping[str, Any], place: Path) -> bytes:
    try:
        return tomlkit.dumps(table).encode()
    except (TypeError, ValueError) as error:
        problem = printable(str(error))
        raise SuiteError(
            f"{place}: TOML cannot hold one of its values ({problem}); change that value"
        ) from None


def keys_table(keys: CaseKeys) -> dict[str, Any]:
    """The keys that differ from their defaults, as plain data."""
    plain = msgspec.structs.replace(keys, also=[], prompt=freeze(keys.prompt), expected=freeze(keys.expected))
    table: dict[str, Any] = msgspec.to_builtins(plain, builtin_types=_toml_times())
    return table


def _toml_times() -> tuple[type, ...]:
    from datetime import date, datetime, time

    return date, datetime, time


def snapshot(cases: Iterable[ReplayCase], folder: Path) -> list[Path]:
    """Write a complete suite, and return the paths of the cases' recordings."""
    stems, paths = Stems(), []
    kept = [case for case in cases if not case._loaded().missing and case._loaded().recording.traces]
    first_tools = kept[0]._keys.tools if kept else {}
    shared = {
        name: settings
        for name, settings in first_tools.items()
        if all(case._keys.tools.get(name) == settings for case in kept)
    }
    files: dict[Path, bytes] = {}
    recordings: dict[Path, tuple[Recording, list[str]]] = {}
    for case in kept:
        loaded = case._loaded()
        stem = stems.take_for(case.name, loaded.recording, folder)
        paths.append(folder / (stem + SUFFIX))
        recordings[paths[-1]] = loaded.recording, case._keys.redact
    # A pooled recording is often another case's own.
    written = {path.name: recording for path, (recording, _) in recordings.items()}
    by_session = {recording.session_id: name for name, recording in written.items()}
    for case, path in zip(kept, paths, strict=True):
        stem = path.name.removesuffix(SUFFIX)
        own_tools = {name: each for name, each in case._keys.tools.items() if name not in shared}
        name = None if case.name == stem else case.name
        table = keys_table(msgspec.structs.replace(case._keys, name=name, tools=own_tools))
        for recording in case._loaded().also:
            file = by_session.get(recording.session_id)
            if file is None or written[file] != recording:
                file = by_session[recording.session_id] = f"also/{stems.take(recording.session_id)}{SUFFIX}"
                written[file] = recording
                recordings[folder / file] = recording, case._keys.redact
            table.setdefault("also", []).append(file)
        place = folder / (stem + CASE_SUFFIX)
        files[place] = toml_of(_masked(table, case._keys.redact), place)
    suite_table = _masked(keys_table(CaseKeys(tools=shared)), [])
    for path, text in {folder / SUITE_FILE: toml_of(suite_table, folder / SUITE_FILE), **files}.items():
        if kept and not path.exists():
            write_atomically(path, text)
    for path, (recording, redact) in recordings.items():
        write_fixture(recording, path, redact=redact)
    return paths


def _masked(table: dict[str, Any], redact: list[str]) -> dict[str, Any]:
    """Values that may have come from a session are masked; names and patterns are not."""
    redactor = Redactor(redact)
    for key in table.keys() & {"prompt", "expected"}:
        table[key] = redactor.value(table[key])
    for settings in table.get("tools", {}).values():
        if "returns" in settings:
            settings["returns"] = redactor.value(settings["returns"])
    return table
