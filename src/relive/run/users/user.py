"""What every kind of user has in common."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from relive.data.evidence import Exchange
from relive.values.display import as_text
from relive.values.plain import freeze

# Not the `?` inside a URL. A question is often followed by a short list of choices or a greeting.
_QUESTION = re.compile(r"\?(?![\w&=%])|[\uff1f\u061f]|\(y(?:es)?/no?\)", re.IGNORECASE)
_END_OF_REPLY = 400


class UserMessage(Struct):
    content: Any
    source: Literal["recorded", "function", "simulated"] = "recorded"
    position: int | None = None
    """Which of the case's recorded messages it is, if any."""


class RecordedTurn(Struct):
    """A message that the case sends, with the reply that it got in the recording."""

    message: Any
    reply: Any


class UserError(Exception):
    """The user could not go on, which says nothing of the agent."""


class User(Protocol):
    def next_message(self, exchanges: Sequence[Exchange]) -> UserMessage | None:
        """Asked after each reply. None ends the conversation."""


def words_of(value: Any) -> str:
    return (value if type(value) is str else as_text(freeze(value))).strip()


def asks_question(reply: Any) -> bool:
    return _QUESTION.search(words_of(reply)[-_END_OF_REPLY:]) is not None
