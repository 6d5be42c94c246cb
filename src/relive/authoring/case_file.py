"""The case file that `pin` writes for a session, checked against that session."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.authoring.learn.proposal import Proposal, Proposals, values_of
from relive.authoring.playback import play, without_outsiders
from relive.data.errors import SuiteError
from relive.data.findings import Finding
from relive.formats.recording import Recording
from relive.suites.case import Case
from relive.suites.folder import parse_toml, read_text
from relive.suites.keys import merge

# The rules that `pin` can learn, by the code of the finding that breaks one, and how a case is let off.
_CASE_RULES = {"ungrounded_fact": "grounded", "over_max_repeats": "max_repeats"}
_TOOL_RULES: dict[str, tuple[str, Any]] = {
    "unconfirmed_write": ("confirm", False),
    "skipped_step": ("after", []),
}
_WHY = "this session breaks the suite's rule"


class CaseFile(Struct):
    keys: Proposals
    tools: dict[str, Proposals] = {}

    def table(self) -> dict[str, Any]:
        tools = {name: values_of(each) for name, each in self.tools.items()}
        return values_of(self.keys) | ({"tools": tools} if tools else {})

    def exempt_from(self, findings: list[Finding]) -> list[str]:
        """Switch off for this case the learned rules that these findings break, and name them."""
        rules = []
        for finding in findings:
            if key := _CASE_RULES.get(finding.code):
                self.keys[key] = Proposal(False, _WHY)
                rules.append(key)
            elif finding.code in _TOOL_RULES and finding.tool:
                key, off = _TOOL_RULES[finding.code]
                self.tools.setdefault(finding.tool, {})[key] = Proposal(off, _WHY)
                rules.append(f"{key} of {finding.tool}")
        return list(dict.fromkeys(rules))


def marks_bad(path: Path) -> bool:
    """Whether this is the file of a bad case."""
    try:
        return parse_toml(read_text(path), path).get("bad") is True
    except SuiteError:
        return False


def own_problems(
    recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]
) -> list[Finding]:
    """Why a recording does not pass its own case. Other recordings, judges and sandboxes are left out."""
    case = Case.of_recording(recording, None, {**merge(defaults, table), "also": []})
    check = play(without_outsiders(case), recording)
    return [finding for finding in check.findings if finding.status]
