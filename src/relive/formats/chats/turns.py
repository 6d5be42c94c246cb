"""One conversation of chat messages, cut into turns with their model calls and tool calls."""

from collections import Counter, deque
from collections.abc import Container
from typing import Any

from msgspec import UNSET

from relive.data.history import History, Message
from relive.data.recording import APPROVAL_KEY, APPROVED, GENERATION, REJECTED, TOOL, Observation, Turn
from relive.formats.chats.items import MODEL_CALL_KEY
from relive.formats.handoffs import mark_logged_handoffs
from relive.formats.json_text import read_arguments, to_json_text
from relive.messages.content import has_attachment
from relive.messages.message import ChatMessage, ToolCall
from relive.values.decoding import first_of, label, table

_NO_REASON = "the call was rejected"
# Where Ollama and others name the tool of an answer.
_NAME_KEYS = ("tool_name", "toolName")


class TurnReader:
    """`turns` and `warnings` are complete once it is built.

    `own_calls` names the calls that a framework answers itself, such as a hand-off. They are no tool calls.
    """

    def __init__(
        self,
        messages: list[ChatMessage],
        model: str | None,
        request: dict[str, Any] | None,
        own_calls: Container[str] = (),
    ) -> None:
        self.turns: list[Turn] = []
        self.warnings: list[str] = []
        self._stored: list[Message] = []
        self._model = model
        self._request = request
        self._own_calls = own_calls
        self._counts: Counter[str] = Counter()
        # What happens before the user speaks belongs to the first turn.
        self._turn = Turn("t1")
        self._waiting: dict[str, deque[Observation]] = {}
        self._latest: deque[Observation] = deque()
        self._paired_by_place: list[Observation] = []
        self._made_again: set[str] = set()
        self._is_using_tools = False
        for message in messages:
            self._read(message)
        self._check_pairing()
        if not self.turns and self._turn.observations:
            self.turns.append(self._turn)
            self.warnings.append("the conversation has no user message; give its case a prompt")
        for number, turn in enumerate(self.turns, 1):
            self._finish(turn, number)

    def _read(self, message: ChatMessage) -> None:
        if message.role == "user":
            self._read_user(message)
        elif message.role == "assistant":
            self._read_reply(message)
        elif message.role == "tool":
            self._read_answer(message)
        else:
            self._stored.append(message.stored())
            self._is_using_tools = False

    def _read_user(self, message: ChatMessage) -> None:
        self._stored.append(message.stored())
        if self._is_using_tools and self.turns and has_attachment(message.content):
            self._warn("a user message with an image or file follows a tool call; it starts no turn")
            return
        if self.turns:
            self._turn = Turn(f"t{len(self.turns) + 1}")
        self._turn.input = message.content if isinstance(message.content, str) else self._stored[-1:]
        self._turn.output, self._is_using_tools = None, False
        self.turns.append(self._turn)

    def _read_reply(self, message: ChatMessage) -> None:
        notes = table(message.extra.pop(MODEL_CALL_KEY, None))
        resumed = [paused for call in message.tool_calls if (paused := self._paused(call))]
        if resumed and len(resumed) == len(message.tool_calls) and self._is_said_again(message, resumed):
            return
        self._check_pairing()
        self._made_again.update(call.id for call in resumed)
        position = len(self._stored)
        self._stored.append(message.stored())
        generation = Observation(
            self._next_id("g"),
            GENERATION,
            input=History(self._stored, ((0, position),) if position else ()),
            output=self._stored[position],
            model=label(notes.get("model")) or self._model,
            request=self._request,
            usage=table(notes.get("usage")) or None,
        )
        self._turn.output, self._is_using_tools = message.text or self._turn.output, bool(message.tool_calls)
        self._latest = deque(self._read_call(call, generation.id) for call in message.tool_calls)
        self._turn.observations += [generation, *self._latest]
        # Ids get reused, so a newer reply's calls take them over from older ones.
        waiting: dict[str, deque[Observation]] = {}
        for call in self._latest:
            if call.call_id:
                waiting.setdefault(call.call_id, deque()).append(call)
        self._waiting.update(waiting)

    def _paused(self, call: ToolCall) -> Observation | None:
        """The same call, with the same id, that is still to be answered."""
        waiting = self._waiting.get(call.id or "")
        if not waiting or waiting[0].metadata.get(APPROVAL_KEY) == REJECTED:
            return None
        is_same = (waiting[0].name, waiting[0].input) == (call.qualified_name, read_arguments(call.arguments))
        return waiting[0] if is_same else None

    def _is_said_again(self, message: ChatMessage, resumed: list[Observation]) -> bool:
        """An agent that resumes may log the reply at which it paused once more."""
        last = next((each for each in reversed(self._turn.observations) if each.type == GENERATION), None)
        is_last = last is not None and all(call.parent_id == last.id for call in resumed)
        return is_last and message.text in ("", self._turn.output)

    def _read_call(self, call: ToolCall, parent_id: str) -> Observation:
        name, paused = call.qualified_name, self._paused(call)
        if (arguments := read_arguments(call.arguments)) is None:
            self._warn(f"the arguments of {name} are not a JSON object; its stub is a miss")
        kind = "SPAN" if name in self._own_calls else TOOL
        made = Observation(
            self._next_id("c"), kind, name, parent_id, call.id, input=arguments, captured=False
        )
        if paused:
            made.metadata = paused.metadata
        return made

    def _read_answer(self, message: ChatMessage) -> None:
        """A tool's answer, a person's decision on the call, or both."""
        decision = message.extra.get(APPROVAL_KEY)
        is_decided = decision in (APPROVED, REJECTED) and message.extra.pop(APPROVAL_KEY)
        is_answer = message.content is not UNSET
        if is_answer or not is_decided:
            self._stored.append(message.stored())
            self._is_using_tools = True
        call = self._answered_by(message, closes=is_answer or not is_decided)
        if call is None:
            self._warn("a tool's answer or approval belongs to no call; it is left out")
            return
        if is_decided:
            call.metadata[APPROVAL_KEY] = decision
            call.error = label(message.extra.get("reason")) if decision == REJECTED else None
        if is_answer:
            call.output, call.captured = message.content, True
            if call.metadata.get(APPROVAL_KEY) == REJECTED:
                call.error = call.error or _words(message) or _NO_REASON
            elif message.is_error:
                call.level, call.error = "ERROR", _words(message) or "the tool failed"

    def _answered_by(self, message: ChatMessage, closes: bool) -> Observation | None:
        call_id, name = message.tool_call_id, message.name or label(first_of(message.extra, *_NAME_KEYS))
        if waiting := self._waiting.get(call_id or ""):
            # Some models give all the calls of one reply the same id.
            call = next((call for call in waiting if _is_named(call, name)), waiting[0])
            if closes:
                waiting.remove(call)
            return call
        while self._latest and self._latest[0].captured:
            self._latest.popleft()
        fitting = (
            call
            for call in self._latest
            if not call.captured and not (call_id and call.call_id) and _is_named(call, name)
        )
        found = next(fitting, None)
        if found and not (call_id or name):
            self._paired_by_place.append(found)
        return found

    def _check_pairing(self) -> None:
        """Answers with no id or name are paired in order, which holds only if each call got one."""
        if self._paired_by_place and not all(call.captured for call in self._latest):
            self._warn("a reply's calls got too few answers, and nothing says whose they are")
            for call in self._paired_by_place:
                call.output, call.captured, call.error, call.level = None, False, None, "DEFAULT"
        self._paired_by_place = []

    def _finish(self, turn: Turn, number: int) -> None:
        if self._made_again:
            turn.observations = [each for each in turn.observations if each.id not in self._made_again]
        mark_logged_handoffs(turn.observations)
        for call in turn.tool_calls:
            if call.metadata.get(APPROVAL_KEY) == REJECTED:
                call.level, call.error = "WARNING", call.error or _NO_REASON
                if not call.captured:
                    call.output, call.captured = call.error, True
            elif not call.captured:
                self.warnings.append(
                    f"turn {number}: the log has no answer to {call.name}; its stub is a miss"
                )

    def _next_id(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix]}"

    def _warn(self, text: str) -> None:
        warning = f"turn {len(self.turns) or 1}: {text}"
        if warning not in self.warnings[-1:]:
            self.warnings.append(warning)


def _is_named(call: Observation, name: str | None) -> bool:
    """An answer names its tool without the namespace, if at all."""
    return name is None or call.name == name or call.name.endswith(f".{name}")


def _words(answer: ChatMessage) -> str:
    return answer.text or (to_json_text(answer.content) if answer.content else "")
