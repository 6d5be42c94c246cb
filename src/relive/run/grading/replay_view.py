"""What an assertion or a scorer gets as `replay`."""

from functools import cached_property
from typing import Any

from relive.data.history import Message
from relive.data.recording import Observation, Turn, total_usage
from relive.formats.recording import Recording
from relive.run.attempt import Attempt
from relive.run.transcripts.chat import Transcript


class ReplayView:
    """One attempt, from its first replayed turn on. Nothing in it is redacted."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    @cached_property
    def session(self) -> Recording:
        return self._attempt.trace()

    @property
    def turns(self) -> list[Turn]:
        return self.session.traces

    @property
    def replies(self) -> list[Any]:
        return [turn.output for turn in self.turns]

    @property
    def calls(self) -> list[Observation]:
        return self.session.tool_calls()

    @property
    def generations(self) -> list[Observation]:
        return self.session.generations()

    @property
    def usage(self) -> dict[str, int]:
        return total_usage(self.generations)

    @property
    def tokens(self) -> int:
        return self.usage.get("total", 0)

    @property
    def recorded_tokens(self) -> int:
        return self._attempt.recorded_tokens

    @property
    def seconds(self) -> float:
        """The time that the agent took over its replies."""
        return (
            sum(each.end_nanos - each.start_nanos for each in self._attempt.exchanges if each.end_nanos) / 1e9
        )

    @property
    def messages(self) -> list[Message]:
        return Transcript(self.turns).messages

    @property
    def recorded_messages(self) -> list[Message]:
        loaded = self._attempt.loaded
        return Transcript(loaded.recording.traces[loaded.start :]).messages
