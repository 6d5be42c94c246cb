"""What a case asks for, before any agent has run."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from relive.data.calls import RecordedCall
from relive.data.settings import CallRule, CaseKeys
from relive.values.keys import contains


class Contract(Struct):
    """With no recording at hand, only the keys can be compared with each other."""

    keys: CaseKeys
    recorded: Sequence[RecordedCall] = ()
    """The calls of the turns that are replayed."""
    done: Collection[str] = ()
    """The tools that answered before the case's start."""
    turns: int | None = None
    """How many messages the case sends."""

    @property
    def owed(self) -> list[RecordedCall]:
        """The recorded calls that an agent must make."""
        keys = self.keys
        optional = {name for name, settings in keys.tools.items() if settings.optional}
        writes = (c for c in self.recorded if c.writes and not c.failed and c.name not in optional)
        required = self.recorded if keys.exact else writes if keys.effects == "same" else ()
        return [call for call in required if not is_banned(keys, call)]


def call_rules(entries: list[str | CallRule]) -> list[CallRule]:
    """The entries of `expect_tools` or `must_not_call`, where a name is short for a table."""
    return [CallRule(each) if isinstance(each, str) else each for each in entries]


def listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def fewest_calls(entry: CallRule) -> int:
    return entry.min if entry.min is not None else int(entry.max != 0)


def covers(entry: CallRule, call: RecordedCall) -> bool:
    return call.name == entry.name and contains(call.fields, entry.args)


def is_banned(keys: CaseKeys, call: RecordedCall) -> bool:
    """Whether `must_not_call` forbids this recorded call outright. If so, the call is not owed."""
    return any(not ban.after and not ban.max and covers(ban, call) for ban in call_rules(keys.must_not_call))
