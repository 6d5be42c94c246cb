"""A program's model calls, as a tree of turns. A turn has several next ones where a conversation branches."""

import re
from collections.abc import Hashable
from typing import Any

from msgspec import Struct, field

from relive.data.recording import Observation
from relive.messages.asked.calls import AskedCall, Step
from relive.messages.asked.offers import forced_tools, offered_tools
from relive.messages.asked.roles import hands_off
from relive.messages.message import ChatMessage, ToolCall
from relive.messages.table import MessageTable
from relive.values.decoding import opened
from relive.values.keys import value_key


class ModelCall:
    """`messages` are those of its request, less the system prompt. They are not kept."""

    turn: "TurnNode"

    def __init__(self, observation: Observation, instructions: str, messages: list[ChatMessage]) -> None:
        self.observation, self.instructions = observation, instructions
        self.start, self.end = observation.start_time or "", observation.end_time or ""
        self.reply = ChatMessage.of(observation.output or {"role": "assistant", "content": ""})
        self.is_whole = observation.output is not None and observation.error is None
        self.forced = forced_tools(observation.request)
        offered = offered_tools(observation.request).keys()
        self.tools = frozenset(() if len(self.forced) == 1 == len(offered) else offered)
        """A lone tool that the model must call is only the form of its reply."""
        users = [words_of(each) for each in messages if each.role == "user"]
        self.last_said, self.users_key = users[-1] if users else "", hash(tuple(users))
        self.request_key = hash(tuple(map(mark_of, messages)))
        self.has_answers = bool(messages) and messages[-1].role == "tool"
        self.quotes_history = False
        """The earlier messages came as text within a prompt."""
        self.parent: ModelCall | None = None
        """The call whose reply this one goes on from."""
        self.children: list[ModelCall] = []
        self.step = Step(observation, 0, 0)

    def take_setup_of(self, earlier: "ModelCall") -> None:
        self.instructions, self.tools, self.step.opener = (
            earlier.instructions,
            earlier.tools,
            earlier.step.setup,
        )

    def is_same_agent(self, other: "ModelCall") -> bool:
        """A system prompt may change with each call, but it keeps most of its words."""
        if self.tools or other.tools or self.instructions == other.instructions:
            return self.tools == other.tools
        mine, its = (set(re.findall(r"\w+", each.instructions)) for each in (self, other))
        return 2 * len(mine & its) > len(mine | its)

    def hands_off_to(self, successor: "ModelCall") -> bool:
        asked = (AskedCall(call, self.step) for call in self.reply.tool_calls)
        return not self.children and any(hands_off(each, successor.step) for each in asked)

    @property
    def was_acted_on(self) -> bool:
        """The agent ran the tools that it asked for, and went on with the turn."""
        return bool(self.reply.tool_calls) and any(each.turn is self.turn for each in self.children)


class Tree(Struct, eq=False):
    """What the turns that go back to one first message share."""

    first: "TurnNode | None" = None
    known: set[int] = field(default_factory=set)
    """The marks of all their messages."""
    table: MessageTable = field(default_factory=MessageTable)
    earlier_replies: int = 0
    """How many the first request held already."""


class TurnNode(Struct, eq=False):
    """A user's message and the calls that were made for it. It may prove to be another's side call."""

    said: ChatMessage | None
    tree: Tree
    parent: "TurnNode | None" = None
    new_text: str = ""
    """That of all the user messages which its first request added."""
    calls: list[ModelCall] = []
    next_turns: "list[TurnNode]" = []
    host: "TurnNode | None" = None
    """The turn that a first message was sent for, as by a guardrail or a sub-agent."""
    guests: "list[TurnNode]" = []

    @property
    def words(self) -> str:
        return words_of(self.said) if self.said else ""

    @property
    def has_tools(self) -> bool:
        return any(each.tools for each in self.calls)


def words_of(message: ChatMessage) -> str:
    return " ".join(message.text.split())


def mark_of(message: ChatMessage) -> int:
    """Equal for messages that say the same. Clients give calls new ids, and drop the text beside them."""
    said: Any = [call.name for call in message.tool_calls] or message.text.strip() or message.content
    return hash((message.role, str(said)))


def call_key(call: ToolCall) -> Hashable:
    return call.name, value_key(call.input or {})


def reply_keys(reply: ChatMessage) -> list[Hashable]:
    """Equal however a client spells the JSON in it."""
    return [call_key(call) for call in reply.tool_calls] or [value_key(opened(words_of(reply)))]


def quotes(text: str, words: str) -> bool:
    return (
        bool(words) and words in text and bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.ASCII))
    )
