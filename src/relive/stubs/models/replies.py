"""The model replies of a recording, and which of them answers a request."""

import json
from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct, structs

from relive.data.history import Message
from relive.data.recording import Observation, RecordingData, inside_tools
from relive.messages.asked.calls import was_answered
from relive.messages.table import is_chat
from relive.redaction.placeholders import PREFIX
from relive.stubs.models.left_out import without_tools
from relive.stubs.models.masked_arguments import with_usable_arguments
from relive.stubs.models.request_diff import Bind, RequestChange, differences
from relive.stubs.models.requests import (
    ComparedMessage,
    ModelRequest,
    comparable,
    request_in,
    without_patterns,
)
from relive.values.display import as_text
from relive.values.paths import mapped


class Reply(Struct, eq=False):
    """A recorded model call."""

    generation: Observation
    turn: int
    in_tool: bool
    """A tool made it, so it is not made again while that tool is stubbed."""
    times_served: int = 0
    matched: bool = False
    """It was served for an equal request, and not only for the nearest."""

    def is_due(self, turn: int | None) -> bool:
        return not self.times_served and turn in (None, self.turn) and self.message is not None

    @property
    def message(self) -> Message | None:
        """None if the call failed, or its reply was not captured."""
        output = self.generation.output
        if is_chat(output) and "role" in output[-1]:
            output = output[-1]
        if isinstance(output, dict) and output.keys() & {"role", "content", "tool_calls"}:
            return {"content": None, **output, "role": "assistant"}
        if isinstance(output, dict):
            # A structured reply, which a tracer has parsed.
            return {"role": "assistant", "content": json.dumps(output, ensure_ascii=False, default=str)}
        return None if output is None else {"role": "assistant", "content": as_text(output)}


class RecordedReplies:
    def __init__(
        self, recording: RecordingData, bind: Bind, start_turn: int = 0, ignored: Sequence[str] = ()
    ) -> None:
        """`ignored` holds the patterns of `ignore_in_prompt`."""
        self.ignored = ignored
        self.name = recording.session_id
        self.bind = bind
        self.all = [
            Reply(with_usable_arguments(generation, recording), number, generation.id in inside)
            for number, turn in enumerate(recording.traces[start_turn:], start_turn)
            for inside in [inside_tools(turn)]
            for generation in turn.generations
        ]
        self.last = next((reply for reply in reversed(self.all) if not reply.in_tool), None)
        # Calls share their earlier messages, so each is read once. The message keeps its id alive.
        self._compared: dict[int, tuple[Message, ComparedMessage]] = {}
        self._user_messages = set(recording.user_messages())
        self.left_out: set[str] = set()
        self._index()

    def leave_out(self, tool: str) -> None:
        """From now on, requests are compared without this tool's calls, which the agent never gets."""
        if tool not in self.left_out:
            self.left_out.add(tool)
            self._index()

    def _index(self) -> None:
        self._by_ending: dict[Hashable, list[Reply]] = {}
        for reply in self.all:
            request = self.request_of(reply)
            if request.messages is not None:
                self._by_ending.setdefault(_ending(request), []).append(reply)

    @property
    def times_played(self) -> int:
        return self.last.times_served if self.last else 0

    def request_of(self, reply: Reply) -> ModelRequest:
        return self.as_compared(request_in(reply.generation, self._read))

    def as_compared(self, request: ModelRequest) -> ModelRequest:
        if self.ignored and request.tools:
            request.tools = mapped(request.tools, lambda _, value: without_patterns(value, self.ignored))
        if self.left_out and request.messages:
            request.messages = without_tools(request.messages, self.left_out, self._user_messages)
        return request

    def has_dropped(self, reply: Reply, message: ComparedMessage) -> bool:
        """Whether a memory of limited size forgot this message, to hold calls that the agent now lacks."""
        sent = request_in(reply.generation, self._read).messages or []
        last_said = max((at for at, each in enumerate(sent) if each.role == "user"), default=0)
        holds_calls = any(
            call["name"] in self.left_out for each in sent[:last_said] for call in each.value.get("calls", ())
        )
        earlier = (self.request_of(each).messages or () for each in self.all[: self.all.index(reply)])
        return holds_calls and any(message.key == each.key for messages in earlier for each in messages)

    def following(self, generation: Observation) -> Reply | None:
        """The next call that was shown the answers to this one's tool calls."""
        place, asker = next(each for each in enumerate(self.all) if each[1].generation is generation)
        later = (each for each in self.all[place + 1 :] if each.turn == asker.turn and not each.times_served)
        return next((each for each in later if was_answered(generation, each.generation)), None)

    def equal_to(self, asked: ModelRequest) -> Iterator[Reply]:
        """The calls with an equal request: those that succeeded, and those not yet served, first."""
        ending = _ending(asked)
        candidates = self.all
        if ending is not None:
            candidates = self._by_ending.get(ending, []) + self._by_ending.get(None, [])
        for reply in sorted(candidates, key=lambda each: (each.message is None, each.times_served)):
            recorded = self.request_of(reply)
            if recorded.messages is not None and not any(differences(recorded, asked, self.bind)):
                yield reply

    def past_the_end(self, asked: ModelRequest) -> list[RequestChange] | None:
        """None unless `asked` goes on from the last reply; else how it differs up to there."""
        if self.last is None or (message := self.last.message) is None or asked.messages is None:
            return None
        recorded, final = self.request_of(self.last), comparable(message)
        if asked.partial:
            return [] if self.last.times_served else None
        for place in reversed(range(len(asked.messages))):
            if asked.messages[place].key == final.key:
                known = recorded.messages and [*recorded.messages, *asked.messages[place:]]
                return list(differences(structs.replace(recorded, messages=known), asked, self.bind))
        return None

    def was_interrupted(self, asked: ModelRequest, turn: int) -> bool:
        """Whether an imported conversation holds `asked`, and goes on with the user instead of a reply."""
        following = next((reply for reply in self.all if reply.turn > turn and not reply.in_tool), None)
        if following is None or following.generation.name == asked.source:
            return False
        recorded = self.request_of(following)
        messages = recorded.messages or []
        users = [place for place, each in enumerate(messages) if each.role == "user"]
        spoken = sum(each.role == "user" for each in asked.messages or ())
        if spoken >= len(users):
            return False
        return not any(
            differences(structs.replace(recorded, messages=messages[: users[spoken]]), asked, self.bind)
        )

    def _read(self, message: Message) -> ComparedMessage:
        if id(message) not in self._compared:
            self._compared[id(message)] = message, comparable(message, self.ignored)
        return self._compared[id(message)][1]


def empty_reply() -> Message:
    return {"role": "assistant", "content": ""}


def _ending(request: ModelRequest) -> Hashable:
    """Equal for equal requests: the last user message, and how many follow. None if it cannot be told."""
    for distance_from_end, message in enumerate(reversed(request.messages or ())):
        if message.role == "user":
            unsure = request.partial or PREFIX in str(message.value)
            return None if unsure else (message.key, distance_from_end)
    return None
