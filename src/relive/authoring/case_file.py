"""Holding a session to the case file that `pin` writes for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relive.authoring.learn.proposal import Proposals
from relive.authoring.learn.rules import RuleSurvey
from relive.authoring.learn.session import Session
from relive.authoring.playback import passes_idle_agent, play, relaxations, status_of, without_outsiders
from relive.data.errors import SuiteError
from relive.data.findings import Finding
from relive.formats.recording import Recording
from relive.suites.case import Case
from relive.suites.folder import parse_toml, read_text
from relive.suites.keys import merge
from relive.values.display import show
from relive.values.text.phrases import as_label

EXEMPTION = "this session breaks the suite's rule"
ALWAYS = ("effects", "expect_tools")
_OF_DECISIONS = ("ignore_decisions", "decision_fields")


def marks_bad(path: Path) -> bool:
    """Whether this is the file of a bad case."""
    try:
        return parse_toml(read_text(path), path).get("bad") is True
    except SuiteError:
        return False


def learned_keys(
    rules: RuleSurvey, session: Session, defaults: Mapping[str, Any], suggested: Proposals
) -> Proposals:
    """The keys of a new case. `suggested` are the rules for the whole suite that it did not gain."""
    # What the user set for the whole suite is not overruled, but for the recorded writes.
    own = {key: each for key, each in rules.for_case(session).items() if key in ALWAYS or key not in defaults}
    if "decisions" in own:
        # The new case may not pass without these.
        own |= {key: each for key, each in suggested.items() if key in _OF_DECISIONS}
    return own


def exemptions(recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that switch off, for this case, the learned rules which its own session breaks."""
    return relaxations(own_case(recording, defaults, table), recording, only_learned=True)


def own_case(recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]) -> Case:
    """Other recordings, judges and sandboxes are left out."""
    return without_outsiders(_alone(recording, defaults, table))


def checks_nothing(recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]) -> bool:
    return passes_idle_agent(_alone(recording, defaults, table))


def what_would_check(session: Session) -> str:
    """What to add to the file of a case that checks nothing."""
    replies = [turn.output for turn in session.recording.traces if turn.output is not None]
    names = list(dict.fromkeys(call.name for call in session.calls))
    ways = [f"expect_tools = {show(names, 200)}, if it must make those calls"] if names else []
    if replies and all(map(as_label, replies)):
        ways.append('output_exact = "label", if it must give this very reply')
    if replies:
        ways.append("says, with words that a reply must have")
    return "; or ".join([*ways, "a judge"])


def _alone(recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]) -> Case:
    return Case.of_recording(recording, None, {**merge(defaults, table), "also": []})


def own_problems(
    recording: Recording, defaults: Mapping[str, Any], table: Mapping[str, Any]
) -> list[Finding]:
    """Why a recording does not pass its own case."""
    case = own_case(recording, defaults, table)
    if status_of(case, recording) == "PASS":
        return []
    return [each for each in play(case, recording).findings if each.status]
