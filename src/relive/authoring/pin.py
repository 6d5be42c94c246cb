"""`relive pin`: recordings become cases in a folder."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.authoring.case_file import CaseFile, own_problems
from relive.authoring.learning.proposal import Proposal, Proposals, values_of
from relive.authoring.learning.rules import RuleSurvey
from relive.authoring.learning.session import Session
from relive.authoring.learning.tools import ToolSurvey
from relive.authoring.proposals import as_settings
from relive.cases.folder import CASE_SUFFIX, SUITE_FILE, parse_toml, read_defaults, read_text
from relive.cases.keys import merge, read_case_keys
from relive.cases.snapshot import Stems
from relive.cases.start import turns_to_send
from relive.cases.suite_file import case_file_bytes, with_rules
from relive.formats.files import drafts_folder
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.model.errors import ReliveError, SuiteError
from relive.model.findings import printable
from relive.redaction.redactor import masked_counts, redact_recording
from relive.values.display import show

# Each pooled recording is read for each case that names it, so a huge pool would be quadratic.
LARGEST_POOL = 20
_ALWAYS = ("effects", "expect_tools")


class Pinned(Struct):
    cases: int = 0
    kept_case_files: int = 0
    rules: Proposals = {}
    new_tools: dict[str, Proposals] = {}
    case_rules: Counter[str] = Counter()
    """How many of the new case files have each key."""
    suggested: dict[str, Proposals] = {}
    """Rules that were not written, because the suite is older than this `pin`. The key "" is the suite."""
    masked: Counter[str] = Counter()
    warnings: list[str] = []


class _Staged(Struct):
    stem: str
    name: str
    pool: str | None


def pin(
    recordings: Iterable[Recording], folder: Path, *, also_by: str | None = None, redact: Sequence[str] = ()
) -> Pinned:
    """Nothing in the folder changes until every new file is written.

    The sessions are gone through three times, one at a time: for what the tools are, for the rules that
    they obey, and to play each against its case.
    """
    table = read_defaults(folder) if folder.is_dir() else {}
    defaults = read_case_keys(table, str(folder / SUITE_FILE))
    redact = list(dict.fromkeys([*defaults.redact, *redact]))
    pinned, tool_survey = Pinned(masked=Counter(), case_rules=Counter()), ToolSurvey()
    with _staging(folder) as stage:
        staged = list(_stage_recordings(recordings, folder, stage, tool_survey, pinned, also_by, redact))
        if not staged:
            return pinned
        pools = _pools(staged, also_by)
        # A renamed tool's settings stand under its new name.
        known = {*defaults.tools, *(each.renamed_from for each in defaults.tools.values())}
        pinned.new_tools = {name: each for name, each in tool_survey.proposals().items() if name not in known}
        tools = as_settings(pinned.new_tools) | defaults.tools
        rules = RuleSurvey()
        for case in staged:
            rules.add(Session(load_fixture(stage / (case.stem + SUFFIX)), tools))
        _adopt(rules, tool_survey, table, folder, pinned)
        added = {name: values_of(each) for name, each in pinned.new_tools.items()}
        suite = merge({**values_of(pinned.rules), "tools": added}, table)
        for case in staged:
            session = Session(load_fixture(stage / (case.stem + SUFFIX)), tools)
            pool = [stem + SUFFIX for stem in pools.get(case.pool, ()) if stem != case.stem]
            extras = {"also": pool[:LARGEST_POOL], "redact": redact if redact != defaults.redact else []}
            # What the user set for the whole suite is not overruled, but for the recorded writes.
            own = {
                key: each
                for key, each in rules.for_case(session).items()
                if key in _ALWAYS or key not in table
            }
            name = {"name": Proposal(case.name)} if case.name != case.stem else {}
            file = CaseFile(name | own | {key: Proposal(value) for key, value in extras.items() if value})
            _stage_case(case, session, file, suite, stage, pinned)
        if pinned.new_tools or not (folder / SUITE_FILE).exists():
            _put(stage, SUITE_FILE, with_rules(folder, pinned.rules, pinned.new_tools))
        # A case file with no recording is DRIFT, while a recording with no case file would check nothing.
        for file_name in (SUITE_FILE, *(case.stem + end for case in staged for end in (CASE_SUFFIX, SUFFIX))):
            with suppress(FileNotFoundError):
                (stage / file_name).replace(folder / file_name)
        pinned.cases = len(staged)
    return pinned


def _adopt(
    rules: RuleSurvey, survey: ToolSurvey, table: dict[str, Any], folder: Path, pinned: Pinned
) -> None:
    """A rule is written only where it can change no earlier case, and undo no edit. Others are suggested."""
    is_new = not any(folder.glob(f"*{SUFFIX}")) and not (folder / SUITE_FILE).exists()
    if is_new:
        pinned.rules = rules.for_suite()
    else:
        pinned.suggested[""] = {key: each for key, each in rules.for_suite().items() if key not in table}
    learned, written = rules.for_tools(), table.get("tools", {})
    for name, proposals in survey.proposals().items():
        if name in pinned.new_tools:
            pinned.new_tools[name] |= learned.get(name, {})
        elif name in written:
            found = {key: each for key, each in proposals.items() if key in ("text", "error_when")}
            found |= learned.get(name, {})
            pinned.suggested[name] = {key: each for key, each in found.items() if key not in written[name]}
    pinned.suggested = {name: each for name, each in pinned.suggested.items() if each}
    pinned.warnings += [
        f"{name} gave two of these sessions different answers: delete shared under [tools.{name}]"
        for name in sorted(rules.shared.disagreeing)
        if written.get(name, {}).get("shared")
    ]


def _stage_case(
    case: _Staged, session: Session, file: CaseFile, suite: dict[str, Any], stage: Path, pinned: Pinned
) -> None:
    path, recording = stage.parent / (case.stem + CASE_SUFFIX), session.recording
    if path.exists():
        pinned.kept_case_files += 1
        try:
            problems = own_problems(recording, suite, parse_toml(read_text(path), path))
        except SuiteError as error:
            pinned.warnings.append(f"{path} does not fit the new recording: {error}")
            return
    else:
        problems = own_problems(recording, suite, file.table())
        if broken := file.exempt_from(problems):
            pinned.warnings.append(
                f"{case.name} breaks {' and '.join(broken)}, which {path} switches off for it"
            )
            problems = own_problems(recording, suite, file.table())
        if not session.written and "expect_tools" not in file.keys:
            pinned.warnings.append(
                f"{case.name} would check nothing but that no write is made: "
                f"add says or expect_tools to {path}"
            )
        pinned.case_rules.update(file.keys.keys())
        _put(stage, path.name, case_file_bytes(file.keys, file.tools, path))
    if problems:
        pinned.warnings.append(f"{case.name} does not pass its own case: {problems[0].message}")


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
        yield _Staged(stem, name, None if pool is None else show(pool, 1000))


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
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with drafts_folder(folder) as stage:
            yield stage
    except OSError as error:
        raise ReliveError(
            f"{folder}: cannot write: {error.strerror}; free some space, or choose another folder"
        ) from None
    finally:
        for each in created:
            with suppress(OSError):
                each.rmdir()
