"""One conversation of chat messages, cut into turns with their model calls and tool calls."""

import json
from collections import Counter, deque
from typing import Any

from relive.formats.json_text import parse_json
from relive.model.errors import FormatError
from relive.model.history import History, Message
from relive.model.messages import text_of
from relive.model.recording import GENERATION, TOOL, Observation, Turn


class Conversation:
    """`turns` and `warnings` are complete once it is built."""

    def __init__(self, messages: list[Message], model: str | None, request: dict[str, Any] | None) -> None:
        self.turns: list[Turn] = []
        self.warnings: list[str] = []
        self._messages = messages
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

    def _read(self, position: int, message: Message) -> None:
        role = message.get("role")
        if role in ("user", "human"):
            self._read_user(message)
        elif role in ("assistant", "ai"):
            self._read_reply(position, message)
        elif role in ("tool", "function"):
            self._read_answer(message)
        elif role not in ("system", "developer"):
            raise FormatError(
                f"message {position + 1} has the role {str(role)[:40]!r}; "
                "use system, developer, user, assistant or tool"
            )

    def _read_user(self, message: Message) -> None:
        if self.turns:
            self._turn = Turn(f"t{len(self.turns) + 1}")
        content = message.get("content")
        self._turn.input = content if isinstance(content, str) else [message]
        self._turn.output = None
        self.turns.append(self._turn)

    def _read_reply(self, position: int, message: Message) -> None:
        generation = Observation(
            self._next_id("g"),
            GENERATION,
            input=History(self._messages, ((0, position),) if position else ()),
            output=message,
            model=self._model,
            request=self._request,
        )
        self._turn.output = text_of(message) or text_of(message.get("refusal")) or self._turn.output
        entries = message.get("tool_calls") or (
            [message["function_call"]] if message.get("function_call") else []
        )
        if not isinstance(entries, list):
            raise FormatError(f"the tool_calls of message {position + 1} are not a list; mend the log")
        self._latest = [self._read_call(entry, generation.id, position) for entry in entries]
        self._turn.observations += [generation, *self._latest]
        # Ids get reused, so a newer reply's calls take them over from older ones.
        waiting: dict[str, deque[Observation]] = {}
        for call in self._latest:
            if call.call_id:
                waiting.setdefault(call.call_id, deque()).append(call)
        self._waiting.update(waiting)

    def _read_call(self, entry: Any, parent_id: str, position: int) -> Observation:
        function = entry.get("function") or entry.get("custom") or entry if isinstance(entry, dict) else None
        if (
            not isinstance(function, dict)
            or not isinstance(function.get("name"), str)
            or not function["name"]
        ):
            raise FormatError(f"a tool call in message {position + 1} has no name; mend the log")
        if entry.get("custom"):
            arguments: dict[str, Any] | None = {"input": function.get("input")}
        else:
            arguments = read_arguments(function.get("arguments", function.get("args")))
        if arguments is None:
            self._warn(f"the arguments of {function['name']} are not a JSON object; its stub is a miss")
        return Observation(
            self._next_id("c"),
            TOOL,
            function["name"],
            parent_id,
            call_id=_id_text(entry.get("id")),
            input=arguments,
            captured=False,
        )

    def _read_answer(self, message: Message) -> None:
        call = self._answered_by(message)
        if call is None:
            self._warn("a tool's answer belongs to no call; it is left out")
        elif "content" in message:
            call.output, call.captured = message["content"], True
            if message.get("is_error") or message.get("status") == "error":
                call.level, call.error = "ERROR", text_of(call.output) or "the tool failed"

    def _answered_by(self, message: Message) -> Observation | None:
        call_id, name = _id_text(message.get("tool_call_id")), message.get("name")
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


def _id_text(value: Any) -> str | None:
    return None if value in (None, "") else str(value)
