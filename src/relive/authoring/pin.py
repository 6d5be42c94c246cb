"""`relive pin`: recordings become cases in a folder."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.authoring.baseline_upkeep import publish_with_baseline
from relive.authoring.case_file import (
    ALWAYS,
    EXEMPTION,
    checks_nothing,
    exemptions,
    learned_keys,
    marks_bad,
    own_problems,
    stem_for,
    warn_of_lost_pattern,
    what_would_check,
)
from relive.authoring.learn.proposal import Proposal, Proposals, values_of
from relive.authoring.learn.rules import RuleSurvey
from relive.authoring.learn.session import Session
from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.proposer import as_settings
from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.formats.completeness import holds_conversation
from relive.formats.files import put, staging
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.redactor import masked_counts, redact_recording
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, parse_toml, read_defaults, read_text
from relive.suites.keys import merge, read_case_keys
from relive.suites.snapshot import FileNames
from relive.suites.start import turns_to_send
from relive.suites.suite_file import case_file_bytes, with_rules
from relive.values.display import show

# Each pooled recording is read for each case that names it, so a huge pool would be quadratic.
LARGEST_POOL = 20
# The first sessions stay in memory, so that a suite of the usual size is read once.
_MOST_BYTES_KEPT = 4 * 2**20
_SUGGESTED = ("text", "error_when", "sql", "shell")
_OF_REPLIES = ("decisions", "reply_facts", "output_exact")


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
    notes: list[str] = []
    unmeasured: list[str] = []
    """The pinned cases that the suite's baseline lacks, if it has one."""
    unchecked: dict[str, list[str]] = {}
    """The new cases that an agent which does nothing would pass, by what would make them check something."""


class _Staged(Struct):
    stem: str
    name: str
    pool: str | None
    is_bad: bool
    """It was pinned with --bad before, and its case file is kept."""
    held: Recording | None

    def recording(self, stage: Path) -> Recording:
        return self.held or load_fixture(stage / (self.stem + SUFFIX))


def pin(
    recordings: Iterable[Recording],
    folder: Path,
    *,
    also_by: str | None = None,
    redact: Sequence[str] = (),
    witnesses: Callable[[], Iterable[Recording]] = tuple,
) -> Pinned:
    """Nothing in the folder changes until every new file is written.

    The sessions are gone through three times, one at a time: for what the tools are, for the rules that
    they obey, and to play each against its case. `witnesses` gives sessions that are not pinned, but are
    evidence too: a rule must hold in them as well.
    """
    table = read_defaults(folder) if folder.is_dir() else {}
    defaults = read_case_keys(table, str(folder / SUITE_FILE))
    redact = list(dict.fromkeys([*defaults.redact, *redact]))
    pinned, tool_survey = Pinned(masked=Counter(), case_rules=Counter()), ToolSurvey()
    with staging(folder) as stage:
        staged = list(_stage_recordings(recordings, folder, stage, tool_survey, pinned, also_by, redact))
        if not staged:
            return pinned
        pools = _pools(staged, also_by)
        for witness in witnesses():
            tool_survey.add(redact_recording(witness, redact))
        # A renamed tool's settings stand under its new name.
        known = {*defaults.tools, *(each.renamed_from for each in defaults.tools.values())}
        pinned.new_tools = {name: each for name, each in tool_survey.proposals().items() if name not in known}
        tools = as_settings(pinned.new_tools) | defaults.tools
        rules = RuleSurvey()
        kept: dict[str, Session] = {}
        for case in staged:
            if not case.is_bad:
                rules.add(session := Session(case.recording(stage), tools))
                kept |= {case.stem: session} if case.held else {}
        for witness in witnesses():
            rules.add(Session(redact_recording(witness, redact), tools))
        _adopt(rules, tool_survey, table, folder, pinned)
        added = {name: values_of(each) for name, each in pinned.new_tools.items()}
        suite = merge({**values_of(pinned.rules), "tools": added}, table)
        for case in staged:
            session = kept.get(case.stem) or Session(case.recording(stage), tools)
            pool = [stem + SUFFIX for stem in pools.get(case.pool, ()) if stem != case.stem]
            extras = {"also": pool[:LARGEST_POOL], "redact": redact if redact != defaults.redact else []}
            own = learned_keys(rules, session, table, pinned.suggested.get("", {}))
            name = {"name": Proposal(case.name)} if case.name != case.stem else {}
            keys = name | own | {key: Proposal(value) for key, value in extras.items() if value}
            _stage_case(case, session, keys, suite, stage, pinned)
        if pinned.new_tools or pinned.rules or not (folder / SUITE_FILE).exists():
            put(stage, SUITE_FILE, with_rules(folder, pinned.rules, pinned.new_tools))
        unmeasured = publish_with_baseline(stage)
        pinned.unmeasured = [case.name for case in staged if case.stem in unmeasured]
        pinned.cases = len(staged)
    return pinned


def _adopt(
    rules: RuleSurvey, survey: ToolSurvey, table: dict[str, Any], folder: Path, pinned: Pinned
) -> None:
    """A rule is written only where it can change no earlier case, and undo no edit. Others are suggested."""
    pinned.suggested[""] = {key: each for key, each in rules.for_suite().items() if key not in table}
    learned, written = rules.for_tools(), table.get("tools", {})
    for name, proposals in survey.proposals().items():
        if name in pinned.new_tools:
            pinned.new_tools[name] |= learned.get(name, {})
        elif name in written:
            found = {key: each for key, each in proposals.items() if key in _SUGGESTED}
            found |= learned.get(name, {})
            pinned.suggested[name] = {key: each for key, each in found.items() if key not in written[name]}
    if _has_learned_nothing(folder):
        pinned.rules = pinned.suggested.pop("")
        # The rules were learned with the reads and writes that the suite has.
        for each in pinned.suggested.values():
            each.pop("sql", None)
            each.pop("shell", None)
        pinned.new_tools |= {name: each for name, each in pinned.suggested.items() if each}
        pinned.suggested = {}
    pinned.suggested = {name: each for name, each in pinned.suggested.items() if each}
    pinned.warnings += [
        f"[tools.{name}]: {doubt}"
        for name, settings in read_case_keys(table, SUITE_FILE).tools.items()
        for doubt in survey.contradicted(name, settings)
    ]
    pinned.warnings += [
        f"{name} gave two of these sessions different answers: delete shared under [tools.{name}]"
        for name in sorted(rules.shared.disagreeing)
        if written.get(name, {}).get("shared")
    ]


def _has_learned_nothing(folder: Path) -> bool:
    """The suite is new, or holds only bad cases."""
    stems = [path.name.removesuffix(SUFFIX) for path in folder.glob(f"*{SUFFIX}")]
    if not stems:
        return not (folder / SUITE_FILE).exists()
    return all(marks_bad(folder / (stem + CASE_SUFFIX)) for stem in stems)


def _stage_case(
    case: _Staged, session: Session, keys: Proposals, suite: dict[str, Any], stage: Path, pinned: Pinned
) -> None:
    path, recording = stage.parent / (case.stem + CASE_SUFFIX), session.recording
    if path.exists():
        try:
            table = parse_toml(read_text(path), path)
            problems = own_problems(recording, suite, table)
        except SuiteError as error:
            pinned.warnings.append(f"{path} does not fit the new recording: {error}")
            pinned.kept_case_files += 1
            return
        if not case.is_bad and checks_nothing(recording, suite, table):
            _keep_it_checking(case, recording, keys, suite, stage, pinned)
        pinned.kept_case_files += not (stage / path.name).exists()
    else:
        table, tools = values_of(keys), {}
        problems = own_problems(recording, suite, table)
        if problems and (relaxed := exemptions(recording, suite, table)):
            problems = own_problems(recording, suite, table | relaxed)
            tools = {name: _exemptions(each) for name, each in relaxed.pop("tools", {}).items()}
            keys |= _exemptions(relaxed)
            broken = [*relaxed, *(f"{key} of {name}" for name, each in tools.items() for key in each)]
            pinned.warnings.append(
                f"{case.name} breaks {' and '.join(broken)}, which {path} switches off for it"
            )
        if not session.written and "expect_tools" not in keys and checks_nothing(recording, suite, table):
            pinned.unchecked.setdefault(what_would_check(session), []).append(case.name)
        pinned.case_rules.update(keys.keys())
        put(stage, path.name, case_file_bytes(keys, tools, path))
    warn_of_lost_pattern(recording, merge(suite, table), pinned.warnings)
    if problems and not case.is_bad:
        pinned.warnings.append(f"{case.name} does not pass its own case: {problems[0].message}")


def _keep_it_checking(
    case: _Staged, recording: Recording, keys: Proposals, suite: dict[str, Any], stage: Path, pinned: Pinned
) -> None:
    """A kept file with which an idle agent passes gains what a new one has, unless that was so before."""
    path, held = (stage.parent / (case.stem + suffix) for suffix in (CASE_SUFFIX, SUFFIX))
    table = parse_toml(text := read_text(path), path)
    problem = f"an agent that does nothing passes {case.name}; add says or expect_tools to {path}"
    with suppress(SuiteError):
        if held.exists() and checks_nothing(load_fixture(held), suite, table):
            pinned.warnings.append(problem)
            return
    added = {key: keys[key] for key in (*ALWAYS, *_OF_REPLIES) if key in keys and key not in table}
    if checks_nothing(recording, suite, table | values_of(added)):
        raise SuiteError(f"with its new recording, {problem}. Nothing was pinned")
    put(stage, path.name, case_file_bytes(added, {}, path, text))
    pinned.warnings.append(f"{path} gains {' and '.join(added)}, or an agent that does nothing would pass")


def _exemptions(table: dict[str, Any]) -> Proposals:
    return {key: Proposal(value, EXEMPTION) for key, value in table.items()}


def _stage_recordings(
    recordings: Iterable[Recording],
    folder: Path,
    stage: Path,
    survey: ToolSurvey,
    pinned: Pinned,
    also_by: str | None,
    redact: Sequence[str],
) -> Iterator[_Staged]:
    stems, digests, size = FileNames(), set(), 0
    for source in recordings:
        recording = redact_recording(source, redact)
        name = printable(recording.session_id)
        if not turns_to_send(recording, 0) or not holds_conversation(recording):
            pinned.warnings.append(f"{name} was left out: it has no answered message, so nothing to replay")
            continue
        data = to_bytes(recording)
        if (digest := hashlib.sha256(data).digest()) in digests:
            continue
        digests.add(digest)
        stem = stem_for(recording, folder, stems, pinned.warnings)
        put(stage, stem + SUFFIX, data)
        if not (is_bad := marks_bad(folder / (stem + CASE_SUFFIX))):
            survey.add(recording)
        pinned.masked.update(masked_counts(recording))
        pinned.warnings += [f"{name}: {warning}" for warning in recording.warnings]
        pool = recording.metadata.get(also_by) if also_by and not is_bad else None
        held = recording if (size := size + len(data)) < _MOST_BYTES_KEPT else None
        yield _Staged(stem, name, None if pool is None else show(pool, 1000), is_bad, held)


def _pools(staged: list[_Staged], also_by: str | None) -> dict[str | None, list[str]]:
    pools: dict[str | None, list[str]] = {}
    for case in staged:
        if case.pool is not None and len(pool := pools.setdefault(case.pool, [])) <= LARGEST_POOL:
            pool.append(case.stem)
    if also_by and not pools:
        raise SuiteError(f"--also-by: no session has the metadata key {also_by!r}; see them with relive show")
    return pools
