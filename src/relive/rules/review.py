"""What every check is given."""

from msgspec import Struct, structs

from relive.data.calls import RecordedCall
from relive.data.evidence import Evidence, Outcome
from relive.data.settings import CaseKeys, ToolSettings
from relive.verdict.alignment import AlignedCall
from relive.verdict.wording import Wording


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

    def settings(self, tool: str) -> ToolSettings:
        """The settings of a tool, by today's name. Its rules follow it through a rename."""
        own = self.evidence.settings.get(tool) or self.keys.tools.get(tool) or ToolSettings()
        for old, new in self.evidence.renames.items():
            if new == tool and (former := self.keys.tools.get(old)):
                own = structs.replace(
                    own, confirm=own.confirm or former.confirm, after=own.after or former.after
                )
        return own
