"""How an unchanged agent did on each case."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct, structs

from relive.data.causes import ranked_findings
from relive.data.codes import CAUSES
from relive.data.findings import AttemptNote, CaseBaseline, Finding, ReplayCheck

# With fewer for each case, a baseline misses so much that real, unchanged agents are often red.
ADVISED_ATTEMPTS = 10
# Of a crash. It moves with any edit above it, and the crash is no newer for that.
_LINE = re.compile(r"(?<=\.py):\d+$")


class Baseline(Struct, kw_only=True):
    """The content of `baseline.json`."""

    version: int = 1
    model: str = "live"
    cases: dict[str, CaseBaseline] = {}
    """By the case's id."""

    @classmethod
    def of(cls, checks: Iterable[tuple[str, ReplayCheck]], model: str = "live") -> Self:
        return cls(model=model, cases={key: counted(unbiased_notes(check)) for key, check in checks})


class BaselineLabel(Struct, frozen=True):
    """The kind of model that a baseline was measured with, and a digest that tells it from any other."""

    model: str
    digest: str


def note_of(check: ReplayCheck) -> AttemptNote:
    """For a single attempt."""
    causes = {cause for each in ranked_findings(check).roots if each.status for cause in _causes_of(each)}
    violations = {each.code for each in check.findings if each.kind == "violation"}
    return AttemptNote(check.status, sorted(causes), sorted(violations), check.extra_writes)


def _causes_of(finding: Finding) -> list[str]:
    """A wrong amount now and then excuses no wrong recipient."""
    changes = finding.changes if finding.code == "changed_write" else []
    arguments = (re.split(r"[.\[]", each.path)[0] for each in changes)
    return [f"{finding.cause}: {each}" for each in arguments] or [_LINE.sub("", finding.cause)]


def notes_of(check: ReplayCheck) -> list[AttemptNote]:
    """A report may have only the status of each attempt, and the findings of one."""
    if check.notes or not check.attempts:
        return check.notes or [note_of(check)]
    shown = note_of(check.failed_attempt or check)
    passed = AttemptNote("PASS", extra_writes=check.extra_writes)
    return [passed if each == "PASS" else structs.replace(shown, status=each) for each in check.attempts]


def unbiased_notes(check: ReplayCheck) -> list[AttemptNote]:
    """Without the reruns, which were made only because of how the others went."""
    notes = notes_of(check)
    return notes[: max(1, len(notes) - check.reruns)]


def without_outages(notes: Sequence[AttemptNote]) -> list[AttemptNote]:
    """An attempt whose provider was down says nothing of the agent."""
    return [each for each in notes if each.status != "DRIFT" or CAUSES["provider_failed"] not in each.causes]


def counted(notes: Sequence[AttemptNote], recording: str = "") -> CaseBaseline:
    return CaseBaseline(
        len(notes),
        sum(each.status == "PASS" for each in notes),
        _counts(cause for each in notes for cause in each.causes),
        sorted({code for each in notes for code in each.violations}),
        _counts(tool for each in notes for tool in each.extra_writes),
        recording,
    )


def _counts(texts: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(texts).items()))
