"""What every check is given."""

from msgspec import Struct

from relive.model.calls import Evidence, Outcome, RecordedCall
from relive.model.findings import Step
from relive.model.settings import CaseKeys
from relive.verdict.wording import Wording


class AlignedCall(Struct):
    tool: str
    step: Step


class Review(Struct):
    """One replay beside its contract."""

    keys: CaseKeys
    evidence: Evidence
    outcome: Outcome
    wording: Wording
    renames: dict[str, RecordedCall]
    """For each unknown tool that looks like a renamed one, a recorded call of the old one."""
    rows: list[AlignedCall]
    folder: str | None
    """The suite's folder, for a fix that names a command."""
