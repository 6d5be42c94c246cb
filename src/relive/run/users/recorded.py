"""The recorded user, who says what the recording says whatever the agent replies."""

from collections.abc import Sequence

from relive.data.evidence import Exchange
from relive.run.users.user import RecordedTurn, UserMessage


class RecordedUser:
    def __init__(self, recorded: Sequence[RecordedTurn]) -> None:
        self._recorded = recorded

    def next_message(self, exchanges: Sequence[Exchange]) -> UserMessage | None:
        if (position := len(exchanges)) >= len(self._recorded):
            return None
        return UserMessage(self._recorded[position].message, position=position)
