"""`relive pin`: recordings become cases in a folder."""

import hashlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.authoring.proposals import (
    CallSummary,
    ToolSurvey,
    propose_contract,
    settings_table,
    summarise_calls,
)
from relive.cases.folder import CASE_SUFFIX, SUITE_FILE, read_defaults
from relive.cases.keys import read_case_keys
from relive.cases.snapshot import Stems
from relive.cases.start import turns_to_send
from relive.cases.suite_file import toml_bytes, with_tool_settings
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.model.errors import ReliveError, SuiteError
from relive.model.findings import printable
from relive.model.settings import ToolSettings
from relive.redaction.redactor import masked_counts, redact_recording
from relive.values.display import show

# Each pooled recording is read for each case that names it, so a huge pool would be quadratic.
LARGEST_POOL = 20


class Pinned(Struct):
    cases: int = 0
    kept_case_files: int = 0
    new_tools: dict[str, ToolSettings] = {}
    masked: Counter[str] = Counter()
    warnings: list[str] = []


class _Staged(Struct):
    stem: str
    name: str
    calls: CallSummary
    pool: str | None


def pin(
    recordings: Iterable[Recording], folder: Path, *, also_by: str | None = None, redact: Sequence[str] = ()
) -> Pinned:
    """Nothing in the folder changes until every new file is written."""
    defaults = read_case_keys(read_defaults(folder) if folder.is_dir() else {}, str(folder / SUITE_FILE))
    redact = list(dict.fromkeys([*defaults.redact, *redact]))
    pinned, survey = Pinned(masked=Counter()), ToolSurvey()
    with _staging(folder) as stage:
        staged = list(_stage_recordings(recordings, folder, stage, survey, pinned, also_by, redact))
        if not staged:
            return pinned
        pools = _pools(staged, also_by)
        # A renamed tool's settings stand under its new name.
        known = {**defaults.tools, **{each.renamed_from or "": each for each in defaults.tools.values()}}
        pinned.new_tools = {name: each for name, each in survey.settings().items() if name not in known}
        tools = {**pinned.new_tools, **known}
        for case in staged:
            if (folder / (case.stem + CASE_SUFFIX)).exists():
                pinned.kept_case_files += 1
                continue
            keys: dict[str, Any] = {"name": case.name} if case.name != case.stem else {}
            keys |= propose_contract(case.calls, tools)
            if keys.get("expect_tools") == []:
                pinned.warnings.append(
                    f"{case.name} would check nothing but that no write is made: add says or expect_tools "
                    f"to {folder / (case.stem + CASE_SUFFIX)}"
                )
            pool = [stem + SUFFIX for stem in pools.get(case.pool, ()) if stem != case.stem]
            extras = {"also": pool[:LARGEST_POOL], "redact": redact if redact != defaults.redact else []}
            table = {key: value for key, value in {**keys, **extras}.items() if value}
            _put(stage, case.stem + CASE_SUFFIX, toml_bytes(table, folder / case.stem))
        if pinned.new_tools or not (folder / SUITE_FILE).exists():
            additions = {name: settings_table(each) for name, each in pinned.new_tools.items()}
            _put(stage, SUITE_FILE, with_tool_settings(folder, additions))
        # A case file with no recording is DRIFT, while a recording with no case file would check nothing.
        for name in (SUITE_FILE, *(case.stem + end for case in staged for end in (CASE_SUFFIX, SUFFIX))):
            with suppress(FileNotFoundError):
                (stage / name).replace(folder / name)
        pinned.cases = len(staged)
    return pinned


def _stage_recordings(
    recordings: Iterable[Recording],
    folder: Path,
    stage: Path,
    survey: ToolSurvey,
    pinned: Pinned,
    also_by: str | None,
    redact: Sequence[str],
) -> Iterator[_Staged]:
    stems, digests = Stems(), set()
    for source in recordings:
        recording = redact_recording(source, redact)
        name = printable(recording.session_id)
        if not turns_to_send(recording, 0):
            pinned.warnings.append(f"{name} was left out: it has no answered message, so nothing to replay")
            continue
        data = to_bytes(recording)
        if (digest := hashlib.sha256(data).digest()) in digests:
            continue
        digests.add(digest)
        stem = stems.take_for(name, recording, folder)
        _put(stage, stem + SUFFIX, data)
        survey.add(recording)
        pinned.masked.update(masked_counts(recording))
        pinned.warnings += [f"{name}: {warning}" for warning in recording.warnings]
        pool = recording.metadata.get(also_by) if also_by else None
        yield _Staged(stem, name, summarise_calls(recording), None if pool is None else show(pool, 1000))


def _put(stage: Path, name: str, data: bytes) -> None:
    with (stage / name).open("wb") as file:
        file.write(data)
        # Syncing is half of the time, so it is kept for files that will replace something.
        if (stage.parent / name).exists():
            file.flush()
            os.fsync(file.fileno())


def _pools(staged: list[_Staged], also_by: str | None) -> dict[str | None, list[str]]:
    pools: dict[str | None, list[str]] = {}
    for case in staged:
        if case.pool is not None and len(pool := pools.setdefault(case.pool, [])) <= LARGEST_POOL:
            pool.append(case.stem)
    if also_by and not pools:
        raise SuiteError(f"--also-by: no session has the metadata key {also_by!r}; see them with relive show")
    return pools


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder inside the suite, so that files reach their places by renaming."""
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    stage = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".pin-", dir=folder))
        yield stage
    except OSError as error:
        raise ReliveError(
            f"{folder}: cannot write: {error.strerror}; free some space, or choose another folder"
        ) from None
    finally:
        if stage is not None:
            shutil.rmtree(stage, ignore_errors=True)
        for each in created:
            with suppress(OSError):
                each.rmdir()
