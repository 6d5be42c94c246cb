"""The recorded user, who says what the recording says whatever the agent replies."""

from collections.abc import Sequence
from typing import Any

from relive.model.calls import Exchange

END: Any = object()
"""What a user gives in place of a message to end the conversation. None is a message that was empty."""


class RecordedUser:
    def __init__(self, prompts: Sequence[Any]) -> None:
        self._prompts = prompts

    def next_message(self, exchanges: Sequence[Exchange]) -> Any:
        return self._prompts[len(exchanges)] if len(exchanges) < len(self._prompts) else END
