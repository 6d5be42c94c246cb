"""`relive pin`: recordings become cases in a folder."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from relive.authoring.case_file import (
    ALWAYS,
    EXEMPTION,
    checks_nothing,
    exemptions,
    learned_keys,
    marks_bad,
    own_problems,
    what_would_check,
)
from relive.authoring.learn.proposal import Proposal, Proposals, values_of
from relive.authoring.learn.rules import RuleSurvey
from relive.authoring.learn.session import Session
from relive.authoring.learn.tools import ToolSurvey
from relive.authoring.pinning import Pinned, Pinning
from relive.data.errors import SuiteError
from relive.data.findings import printable
from relive.data.settings import ToolSettings
from relive.formats.completeness import holds_conversation
from relive.formats.files import put, staging
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.messages.asked.recording import guessed_final_answers
from relive.rules.rule import Table
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, parse_toml, read_text
from relive.suites.keys import merge
from relive.suites.start import turns_to_send
from relive.suites.suite_file import case_file_bytes
from relive.values.display import show

# Each pooled recording is read for each case that names it, so a huge pool would be quadratic.
LARGEST_POOL = 20
# The first sessions stay in memory, so that a suite of the usual size is read once.
_MOST_BYTES_KEPT = 4 * 2**20
_OF_REPLIES = ("decisions", "reply_facts", "output_exact")

_Pools = dict[str | None, list[str]]
"""By the value of `--also-by`, the names of its cases' files."""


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

    `witnesses` gives sessions that are not pinned, but are evidence too: a rule must hold in them as well.
    """
    with staging(folder) as stage:
        pinning = _GoodSessions(stage, redact)
        if staged := list(pinning.stage_recordings(recordings, also_by)):
            pinning.finish(staged, _pools(staged, also_by), witnesses)
    return pinning.pinned


class _GoodSessions(Pinning):
    """The sessions are gone through three times, one at a time: for what the tools are, for the rules that
    they obey, and to play each against its case.
    """

    def __init__(self, stage: Path, redact: Sequence[str]) -> None:
        super().__init__(stage, redact)
        self._tools, self._rules = ToolSurvey(), RuleSurvey()
        self._final_answers: set[str] = set()

    def stage_recordings(self, recordings: Iterable[Recording], also_by: str | None) -> Iterator[_Staged]:
        digests, size = set(), 0
        for recording in map(self._masked, recordings):
            name = printable(recording.session_id)
            if not turns_to_send(recording, 0) or not holds_conversation(recording):
                self._warn(f"{name} was left out: it has no answered message, so nothing to replay")
                continue
            data = to_bytes(recording)
            if (digest := hashlib.sha256(data).digest()) in digests:
                continue
            digests.add(digest)
            stem = self._stage_recording(recording, data)
            if not (is_bad := marks_bad(self._folder / (stem + CASE_SUFFIX))):
                self._tools.add(recording)
            self._final_answers |= guessed_final_answers(recording)
            pool = recording.metadata.get(also_by) if also_by and not is_bad else None
            held = recording if (size := size + len(data)) < _MOST_BYTES_KEPT else None
            yield _Staged(stem, name, None if pool is None else show(pool, 1000), is_bad, held)

    def finish(
        self, staged: list[_Staged], pools: _Pools, witnesses: Callable[[], Iterable[Recording]]
    ) -> None:
        pinned = self.pinned
        for witness in map(self._masked, witnesses()):
            self._tools.add(witness)
        proposed = self._tools.proposals()
        pinned.new_tools = self._new_tools(proposed)
        tools = {name: ToolSettings(**values_of(each)) for name, each in pinned.new_tools.items()}
        tools |= self._defaults.tools
        kept: dict[str, Session] = {}
        for case in staged:
            if not case.is_bad:
                self._rules.add(session := Session(case.recording(self._stage), tools))
                kept |= {case.stem: session} if case.held else {}
        for witness in map(self._masked, witnesses()):
            self._rules.add(Session(witness, tools))
        self._adopt(proposed)
        self._warn_of_contradictions()
        for name in sorted(self._final_answers - {*self._defaults.tools, *self._defaults.steering}):
            self._warn(
                f"{name} looks like the form of the reply, so what the agent does with it runs for real; "
                f"if it is a tool that changes something, set writes = true under [tools.{name}]"
            )
        suite = self._suite()
        for case in staged:
            session = kept.get(case.stem) or Session(case.recording(self._stage), tools)
            self._stage_case(case, session, self._keys_for(case, session, pools), suite)
        unmeasured = self._publish()
        pinned.unmeasured = [case.name for case in staged if case.stem in unmeasured]

    def _adopt(self, proposed: dict[str, Proposals]) -> None:
        """A rule that could change an earlier case, or undo an edit, is only suggested."""
        pinned, is_first = self.pinned, _has_learned_nothing(self._folder)
        learned, written = self._rules.for_tools(), self._table.get("tools", {})
        # The rules were learned with the reads and writes that the suite has, so `sql` cannot join them.
        wanted = ("text", "error_when") if is_first else ("text", "error_when", "sql", "shell")
        unwritten: dict[str, Proposals] = {}
        for name, proposals in proposed.items():
            if name in pinned.new_tools:
                pinned.new_tools[name] |= learned.get(name, {})
            elif name in written:
                found = {key: each for key, each in proposals.items() if key in wanted} | learned.get(
                    name, {}
                )
                if found := {key: each for key, each in found.items() if key not in written[name]}:
                    unwritten[name] = found
        for_suite = {key: each for key, each in self._rules.for_suite().items() if key not in self._table}
        if is_first:
            pinned.rules = for_suite
            pinned.new_tools |= unwritten
        else:
            pinned.suggested = ({"": for_suite} if for_suite else {}) | unwritten

    def _warn_of_contradictions(self) -> None:
        for name, settings in self._defaults.tools.items():
            for doubt in self._tools.contradicted(name, settings):
                self._warn(f"[tools.{name}]: {doubt}")
            if settings.shared and name in self._rules.shared.disagreeing:
                self._warn(
                    f"{name} gave two of these sessions different answers: delete shared under [tools.{name}]"
                )

    def _keys_for(self, case: _Staged, session: Session, pools: _Pools) -> Proposals:
        keys = {"name": Proposal(case.name)} if case.name != case.stem else {}
        keys |= learned_keys(self._rules, session, self._table, self.pinned.suggested.get("", {}))
        if pool := [stem + SUFFIX for stem in pools.get(case.pool, ()) if stem != case.stem]:
            keys["also"] = Proposal(pool[:LARGEST_POOL])
        return keys | _proposals(self._own_redact())

    def _stage_case(self, case: _Staged, session: Session, keys: Proposals, suite: Table) -> None:
        pinned, path, recording = self.pinned, self._folder / (case.stem + CASE_SUFFIX), session.recording
        if path.exists():
            try:
                table = parse_toml(read_text(path), path)
                problems = own_problems(recording, suite, table)
            except SuiteError as error:
                self._warn(f"{path} does not fit the new recording: {error}")
                pinned.kept_case_files += 1
                return
            if not case.is_bad and checks_nothing(recording, suite, table):
                self._keep_it_checking(case, recording, keys, suite)
            pinned.kept_case_files += not (self._stage / path.name).exists()
        else:
            table, tools = values_of(keys), {}
            problems = own_problems(recording, suite, table)
            if problems and (relaxed := exemptions(recording, suite, table)):
                problems = own_problems(recording, suite, table | relaxed)
                tools = {name: _proposals(each, EXEMPTION) for name, each in relaxed.pop("tools", {}).items()}
                keys |= _proposals(relaxed, EXEMPTION)
                broken = [*relaxed, *(f"{key} of {name}" for name, each in tools.items() for key in each)]
                self._warn(f"{case.name} breaks {' and '.join(broken)}, which {path} switches off for it")
            if not session.written and "expect_tools" not in keys and checks_nothing(recording, suite, table):
                pinned.unchecked.setdefault(what_would_check(session), []).append(case.name)
            pinned.case_rules.update(keys.keys())
            put(self._stage, path.name, case_file_bytes(keys, tools, path))
        self._warn_of_lost_pattern(recording, merge(suite, table))
        if problems and not case.is_bad:
            self._warn(f"{case.name} does not pass its own case: {problems[0].message}")

    def _keep_it_checking(self, case: _Staged, recording: Recording, keys: Proposals, suite: Table) -> None:
        """A kept file with which an idle agent passes gains what a new one has, unless that was so before."""
        path, held = (self._folder / (case.stem + suffix) for suffix in (CASE_SUFFIX, SUFFIX))
        table = parse_toml(text := read_text(path), path)
        problem = f"an agent that does nothing passes {case.name}; add says or expect_tools to {path}"
        with suppress(SuiteError):
            if held.exists() and checks_nothing(load_fixture(held), suite, table):
                self._warn(problem)
                return
        added = {key: keys[key] for key in (*ALWAYS, *_OF_REPLIES) if key in keys and key not in table}
        if checks_nothing(recording, suite, table | values_of(added)):
            raise SuiteError(f"with its new recording, {problem}. Nothing was pinned")
        put(self._stage, path.name, case_file_bytes(added, {}, path, text))
        self._warn(f"{path} gains {' and '.join(added)}, or an agent that does nothing would pass")


def _has_learned_nothing(folder: Path) -> bool:
    """The suite is new, or holds only bad cases."""
    stems = [path.name.removesuffix(SUFFIX) for path in folder.glob(f"*{SUFFIX}")]
    if not stems:
        return not (folder / SUITE_FILE).exists()
    return all(marks_bad(folder / (stem + CASE_SUFFIX)) for stem in stems)


def _proposals(table: Table, evidence: str = "") -> Proposals:
    return {key: Proposal(value, evidence) for key, value in table.items()}


def _pools(staged: list[_Staged], also_by: str | None) -> _Pools:
    pools: _Pools = {}
    for case in staged:
        if case.pool is not None and len(pool := pools.setdefault(case.pool, [])) <= LARGEST_POOL:
            pool.append(case.stem)
    if also_by and not pools:
        raise SuiteError(f"--also-by: no session has the metadata key {also_by!r}; see them with relive show")
    return pools
