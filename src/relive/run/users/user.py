"""What every kind of user has in common."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from relive.data.evidence import Exchange


class UserMessage(Struct):
    content: Any
    source: Literal["recorded", "function", "simulated"] = "recorded"
    position: int | None = None
    """Which of the case's recorded messages it is, if any."""


class UserError(Exception):
    """The user could not go on, which says nothing of the agent."""


class User(Protocol):
    def next_message(self, exchanges: Sequence[Exchange]) -> UserMessage | None:
        """Asked after each reply. None ends the conversation."""
