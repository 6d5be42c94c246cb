"""A user that is played by a function `(case, history)`."""

from collections.abc import Callable, Sequence
from typing import Any

from relive.data.evidence import Exchange
from relive.run.transcripts.turns import RecordedTurn
from relive.run.users.user import UserError, UserMessage
from relive.values.exceptions import message_of


class FunctionUser:
    """`ask` calls the function with the conversation so far."""

    def __init__(self, recorded: Sequence[RecordedTurn], ask: Callable[[], Any]) -> None:
        self._unsent = dict(list(enumerate(recorded))[1:])
        self._ask = ask

    def next_message(self, exchanges: Sequence[Exchange]) -> UserMessage | None:
        try:
            message = self._ask()
        except Exception as error:
            raise UserError(f"the user function raised {type(error).__name__}: {message_of(error)}") from None
        if message is None:
            return None
        if not isinstance(message, str | list | dict):
            raise UserError(
                f"the user function returned a {type(message).__name__}; return a message or None"
            )
        position = next((place for place, turn in self._unsent.items() if turn.message == message), None)
        if position is not None:
            del self._unsent[position]
        return UserMessage(message, "function", position)
