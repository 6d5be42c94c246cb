"""Keeping an attached agent's tool calls and answers from one turn of a replay to the next.

The `history` that a replay gives an agent is text. An adapter puts each earlier turn's calls back into it
with `with_earlier_calls`. An attached agent that is run with no function around it keeps its framework's own
messages instead, in `Memory.own`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

from relive.capture.scope import RunningReplay
from relive.connect.attached_run import kept_for_replay, running_replay
from relive.data.history import Message
from relive.data.recording import Turn
from relive.messages.message import ChatMessage, calls_in
from relive.messages.table import is_chat
from relive.run.transcripts.chat import Transcript

Item = TypeVar("Item")
Exchange = list[Message]
"""The end of a model request: the user's last message, and the calls and answers since."""


class Memory:
    """What one attempt has shown its models."""

    def __init__(self, replay: RunningReplay) -> None:
        self._replay = replay
        self._exchanges: dict[int, list[Exchange]] = {}
        self.own: Any = None
        """The conversation so far, in whatever form its framework goes on from."""

    def note(self, messages: list[Message]) -> None:
        if (turn := self._replay.turn) is not None:
            self._exchanges.setdefault(turn, []).extend(_exchanges(messages)[-1:])

    def keep(self, conversation: Any) -> None:
        # A recorded model knows only the requests that the recorded agent made.
        if not (self._replay.model == "recorded" and self.recorded_as_text):
            self.own = conversation

    def earlier_calls(self, said: list[str]) -> list[list[ChatMessage]]:
        """The calls and answers that followed each of the user's earlier messages."""
        found: list[list[ChatMessage]] = []
        turn = (self._replay.turn or 0) - 1
        # From the end, since an agent may pass on only the latest turns.
        for text in reversed(said):
            exchanges = self._exchanges_of(turn)
            # It may also have put words of its own around the message.
            own = [each for each in exchanges if text in ChatMessage.of(each[0]).text]
            found.append(_answered_calls(own))
            turn -= bool(own or not exchanges)
        return found[::-1]

    @cached_property
    def recorded_as_text(self) -> bool:
        """Whether the recorded agent left earlier calls out of its requests, so that a replay must too."""
        turns = self._replay.recording.traces
        last = max((number for number, turn in enumerate(turns) if turn.generations), default=0)
        longest = max(_requests(turns[last]) if turns else (), key=len, default=[])
        pairs = zip(reversed(_exchanges(longest)[:-1]), reversed(turns[:last]), strict=False)
        return any(
            not any(map(calls_in, exchange))
            and any(calls_in(each.output) for each in turn.generations)
            and _opens(turn, exchange[0])
            for exchange, turn in pairs
        )

    def _exchanges_of(self, number: int) -> list[Exchange]:
        if not 0 <= number < self._replay.start_turn:
            return self._exchanges.get(number, [])
        requests = _requests(self._replay.recording.traces[number])
        return [each for sent in requests for each in _exchanges(sent)[-1:]] or [self._skipped[number]]

    @cached_property
    def _skipped(self) -> list[Exchange]:
        """The turns before the case's start, for a recording that has no model requests."""
        return _exchanges(Transcript(self._replay.recording.traces[: self._replay.start_turn]).messages)


def memory() -> Memory:
    """The running attempt's."""
    return kept_for_replay(Memory)


def with_earlier_calls(
    history: Sequence[Item],
    read: Callable[[Item], ChatMessage],
    build: Callable[[list[ChatMessage]], Iterable[Item]],
) -> Sequence[Item]:
    """A framework's messages, with the calls put back into each earlier turn that has only its text."""
    replay = running_replay()
    if replay is None or not replay.turn or memory().recorded_as_text:
        return history
    messages = [read(item) for item in history]
    asked = [
        place
        for place, (message, following) in enumerate(pairwise(messages))
        if message.role == "user" and following.role != "user"
    ]
    restored = list(history)
    earlier = memory().earlier_calls([messages[place].text for place in asked])
    for place, calls in zip(reversed(asked), reversed(earlier), strict=True):
        if not any(each.tool_calls or each.role == "tool" for each in _until_user(messages, place + 1)):
            restored[place + 1 : place + 1] = build(calls)
    return restored if len(restored) > len(history) else history


def _until_user(messages: list[ChatMessage], start: int) -> Iterable[ChatMessage]:
    for place in range(start, len(messages)):
        if messages[place].role == "user":
            return
        yield messages[place]


def _requests(turn: Turn) -> list[list[Message]]:
    return [sent for generation in turn.generations if is_chat(sent := generation.input)]


def _opens(turn: Turn, message: Message) -> bool:
    """Whether it is the turn's own message, with or without the agent's words around it, and no summary."""
    said, text = turn.user_message() or "", ChatMessage.of(message).text
    return text == said or (said in text and any(message in sent for sent in _requests(turn)))


def _exchanges(messages: list[Message]) -> list[Exchange]:
    starts = [place for place, message in enumerate(messages) if message.get("role") == "user"]
    return [messages[start:stop] for start, stop in pairwise([*starts, len(messages)])]


def _answered_calls(exchanges: list[Exchange]) -> list[ChatMessage]:
    """A provider refuses a call with no answer, and an answer with no call."""
    messages = [ChatMessage.of(each) for each in max(exchanges, key=len, default=[])]
    asked = {call.id for each in messages for call in each.tool_calls}
    paired = asked & {each.tool_call_id for each in messages if each.tool_call_id}
    for message in messages:
        message.tool_calls = [call for call in message.tool_calls if call.id in paired]
    return [each for each in messages if each.tool_calls or each.tool_call_id in paired]
