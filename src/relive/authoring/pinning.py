"""What `pin` and `pin --bad` share: the suite as it is, and the files that wait to go in it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from relive.authoring.baseline_upkeep import publish_with_baseline
from relive.authoring.learn.proposal import Proposals, values_of
from relive.data.findings import printable
from relive.formats.file_names import FileNames
from relive.formats.files import fingerprint, put
from relive.formats.fixture import SUFFIX, load_fixture
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.environment import environment_secrets
from relive.redaction.notes import lacks_pattern, masked_counts
from relive.redaction.redactor import redact_recording
from relive.rules.rule import Table
from relive.suites.folder import SUITE_FILE, read_defaults
from relive.suites.keys import merge, read_case_keys
from relive.suites.suite_file import with_rules

_LOST_PATTERN = (
    "a session was masked with a regular expression that its case lacks, so reports would show what it hid; "
    "add it to redact in suite.toml or the case file"
)


class Pinned(Struct):
    cases: int = 0
    kept_case_files: int = 0
    rules: Proposals = {}
    new_tools: dict[str, Proposals] = {}
    case_rules: Counter[str] = field(default_factory=Counter)
    """How many of the new case files have each key."""
    suggested: dict[str, Proposals] = {}
    """Rules that were not written, because the suite is older than this `pin`. The key "" is the suite."""
    masked: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = []
    notes: list[str] = []
    unmeasured: list[str] = []
    """The pinned cases that the suite's baseline lacks, if it has one."""
    unchecked: dict[str, list[str]] = {}
    """The new cases that an agent which does nothing would pass, by what would make them check something."""


class Pinning:
    """It reads the suite once `staging` has completed what a killed command left half written."""

    def __init__(self, stage: Path, redact: Sequence[str]) -> None:
        self.pinned = Pinned()
        self._stage, self._folder, self._stems = stage, stage.parent, FileNames()
        self._seen = {SUITE_FILE: fingerprint(self._folder / SUITE_FILE)}
        self._table = read_defaults(self._folder)
        self._defaults = read_case_keys(self._table, str(self._folder / SUITE_FILE))
        self._redact = list(dict.fromkeys([*self._defaults.redact, *redact]))

    def _warn(self, warning: str) -> None:
        self.pinned.warnings.append(warning)

    def _masked(self, recording: Recording) -> Recording:
        return redact_recording(recording, self._redact, environment_secrets())

    def _stage_recording(self, recording: Recording, data: bytes) -> str:
        """Gives the name of its files. Logs reuse ids, so only the same conversation replaces a recording."""
        name, folder, warnings = printable(recording.session_id), self._folder, self.pinned.warnings
        while (path := folder / ((stem := self._stems.take_for(name, recording, folder)) + SUFFIX)).exists():
            held = load_fixture(path)
            if held.user_messages()[:1] == recording.user_messages()[:1]:
                if to_bytes(held) != data:
                    warnings.append(f"{name} replaces the recording in {path}, which had the same id")
                break
            warnings.append(f"{path} stays: it has the id {name} too, but is another conversation")
        put(self._stage, path.name, data)
        warnings += [f"{name}: {warning}" for warning in recording.warnings]
        self.pinned.masked.update(masked_counts(recording))
        self.pinned.cases += 1
        return stem

    def _new_tools(self, proposed: dict[str, Proposals]) -> dict[str, Proposals]:
        """A renamed tool's settings stand under its new name."""
        known = {*self._defaults.tools, *(each.renamed_from for each in self._defaults.tools.values())}
        return {name: each for name, each in proposed.items() if name not in known}

    def _suite(self) -> Table:
        """The defaults as they will be."""
        added = {name: values_of(each) for name, each in self.pinned.new_tools.items()}
        return merge({**values_of(self.pinned.rules), "tools": added}, self._table)

    def _own_redact(self) -> dict[str, list[str]]:
        return {} if self._redact == self._defaults.redact else {"redact": self._redact}

    def _warn_of_lost_pattern(self, recording: Recording, keys: Mapping[str, Any]) -> None:
        """`keys` are the case's with its suite's defaults merged in."""
        redact = read_case_keys({"redact": keys.get("redact", [])}, "redact").redact
        if _LOST_PATTERN not in self.pinned.warnings and lacks_pattern(redact, recording):
            self.pinned.warnings.append(_LOST_PATTERN)

    def _publish(self) -> set[str]:
        """Gives the staged cases that the suite's baseline then lacks."""
        pinned = self.pinned
        if pinned.new_tools or pinned.rules or not (self._folder / SUITE_FILE).exists():
            put(self._stage, SUITE_FILE, with_rules(self._folder, pinned.rules, pinned.new_tools))
        return publish_with_baseline(self._stage, self._seen)
