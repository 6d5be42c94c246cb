"""One conversation of chat messages, cut into turns with their model calls and tool calls."""

import json
from collections import Counter, deque
from typing import Any

from msgspec import UNSET

from relive.formats.json_text import parse_json
from relive.messages.message import ChatMessage, ToolCall
from relive.model.history import History
from relive.model.recording import GENERATION, TOOL, Observation, Turn


class Conversation:
    """`turns` and `warnings` are complete once it is built."""

    def __init__(
        self, messages: list[ChatMessage], model: str | None, request: dict[str, Any] | None
    ) -> None:
        self.turns: list[Turn] = []
        self.warnings: list[str] = []
        self._stored = [message.stored() for message in messages]
        self._model = model
        self._request = request
        self._counts: Counter[str] = Counter()
        # What happens before the user speaks belongs to the first turn.
        self._turn = Turn("t1")
        self._waiting: dict[str, deque[Observation]] = {}
        self._latest: list[Observation] = []
        for position, message in enumerate(messages):
            self._read(position, message)
        if not self.turns and self._turn.observations:
            self.turns.append(self._turn)
            self.warnings.append("the conversation has no user message; give its case a prompt")
        for number, turn in enumerate(self.turns, 1):
            self.warnings += [
                f"turn {number}: the log has no answer to {call.name}; its stub is a miss"
                for call in turn.tool_calls
                if not call.captured
            ]

    def _read(self, position: int, message: ChatMessage) -> None:
        if message.role == "user":
            self._read_user(position, message)
        elif message.role == "assistant":
            self._read_reply(position, message)
        elif message.role == "tool":
            self._read_answer(message)

    def _read_user(self, position: int, message: ChatMessage) -> None:
        if self.turns:
            self._turn = Turn(f"t{len(self.turns) + 1}")
        self._turn.input = message.content if isinstance(message.content, str) else [self._stored[position]]
        self._turn.output = None
        self.turns.append(self._turn)

    def _read_reply(self, position: int, message: ChatMessage) -> None:
        generation = Observation(
            self._next_id("g"),
            GENERATION,
            input=History(self._stored, ((0, position),) if position else ()),
            output=self._stored[position],
            model=self._model,
            request=self._request,
        )
        self._turn.output = message.text or self._turn.output
        self._latest = [self._read_call(call, generation.id) for call in message.tool_calls]
        self._turn.observations += [generation, *self._latest]
        # Ids get reused, so a newer reply's calls take them over from older ones.
        waiting: dict[str, deque[Observation]] = {}
        for call in self._latest:
            if call.call_id:
                waiting.setdefault(call.call_id, deque()).append(call)
        self._waiting.update(waiting)

    def _read_call(self, call: ToolCall, parent_id: str) -> Observation:
        if (arguments := read_arguments(call.arguments)) is None:
            self._warn(f"the arguments of {call.name} are not a JSON object; its stub is a miss")
        return Observation(
            self._next_id("c"), TOOL, call.name, parent_id, call.id, input=arguments, captured=False
        )

    def _read_answer(self, message: ChatMessage) -> None:
        call = self._answered_by(message)
        if call is None:
            self._warn("a tool's answer belongs to no call; it is left out")
        elif message.content is not UNSET:
            call.output, call.captured = message.content, True
            if message.is_error:
                call.level, call.error = "ERROR", message.text or "the tool failed"

    def _answered_by(self, message: ChatMessage) -> Observation | None:
        call_id, name = message.tool_call_id, message.name
        waiting = self._waiting.get(call_id or "")
        if waiting:
            # Some models give all the calls of one reply the same id.
            call = next((call for call in waiting if call.name == name), waiting[0]) if name else waiting[0]
            waiting.remove(call)
            return call
        fitting = (
            call
            for call in self._latest
            if not call.captured and not (call_id and call.call_id) and name in (None, call.name)
        )
        return next(fitting, None)

    def _next_id(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix]}"

    def _warn(self, text: str) -> None:
        self.warnings.append(f"turn {len(self.turns) or 1}: {text}")


def read_arguments(given: Any) -> dict[str, Any] | None:
    """A call's arguments, with only the outer layer of JSON decoded."""
    if isinstance(given, str):
        try:
            given = parse_json(given) if given.strip() else {}
        except json.JSONDecodeError:
            return None
    return given if isinstance(given, dict) else None
