"""The one chat message type.

Recordings store a message as a dict in the shape of OpenAI's chat API, because users read those dicts. Code
that looks inside one reads it with `ChatMessage.of`, and code that makes one ends with `stored()`.
"""

from typing import Any
from uuid import uuid4

from msgspec import UNSET, Struct, structs

from relive.data.history import Message
from relive.data.text import text_of
from relive.values.decoding import json_text, label, opened, table

_CALL_FIELDS = frozenset({"id", "type", "function", "custom", "name", "arguments", "args"})
_MESSAGE_FIELDS = frozenset(
    {"role", "content", "tool_calls", "function_call", "tool_call_id", "name", "is_error"}
)


class ToolCall(Struct):
    """A call that a model asks for."""

    id: str | None
    name: str
    arguments: str | None
    """JSON text as the model wrote it, or None if the source lacks it."""
    extra: dict[str, Any] = {}
    """The fields that Relive has no use for. They are kept, so that they can be given back."""

    @classmethod
    def new(cls, id: Any, name: str, arguments: Any, extra: dict[str, Any] | None = None) -> "ToolCall":
        """`arguments` may be JSON text or the value itself."""
        return cls(label(id), name, None if arguments is None else json_text(arguments), extra or {})

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "ToolCall":
        body = stored.get("function") or stored.get("custom") or stored
        body = body if type(body) is dict else {}
        given = (
            {"input": body.get("input")} if stored.get("custom") else body.get("arguments", body.get("args"))
        )
        is_plain = _CALL_FIELDS.issuperset(stored)
        extra = None if is_plain else {key: value for key, value in stored.items() if key not in _CALL_FIELDS}
        return cls.new(stored.get("id"), label(body.get("name")) or "", given, extra)

    @property
    def qualified_name(self) -> str:
        """The name of the tool that runs: `namespace.name` if the call has a `namespace` among its extras."""
        namespace = label(self.extra.get("namespace"))
        return f"{namespace}.{self.name}" if namespace and namespace != self.name else self.name

    @property
    def input(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object."""
        value = None if self.arguments is None else opened(self.arguments.strip() or "{}")
        return value if type(value) is dict else None

    @property
    def logged_input(self) -> dict[str, Any]:
        """What is no JSON object must still reach the log, and be judged."""
        given = self.input
        return {"input": self.arguments} if given is None else given

    def stored(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function, **self.extra}


class ChatMessage(Struct):
    """`role` is system, developer, user, assistant or tool, unless the source has one that is unknown."""

    role: str
    content: Any = None
    """Text, a list of parts, or a tool's answer. UNSET where the source lacks it."""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    name: str | None = None
    is_error: bool = False
    extra: dict[str, Any] = {}
    """The fields that Relive has no use for. They are kept, so that they can be given back."""

    @classmethod
    def of(cls, stored: Message) -> "ChatMessage":
        return cls(
            str(stored.get("role")),
            stored.get("content", UNSET),
            calls_in(stored),
            label(stored.get("tool_call_id")),
            label(stored.get("name")),
            bool(stored.get("is_error")),
            {key: value for key, value in stored.items() if key not in _MESSAGE_FIELDS},
        )

    @property
    def text(self) -> str:
        if text := text_of(self.content) or text_of(self.extra.get("refusal")):
            return text
        return label(table(self.extra.get("audio")).get("transcript")) or ""

    def stored(self) -> Message:
        stored: Message = {"role": self.role}
        if self.tool_call_id:
            stored["tool_call_id"] = self.tool_call_id
        if self.name:
            stored["name"] = self.name
        if self.content is not UNSET:
            stored["content"] = self.content
        if self.tool_calls:
            stored["tool_calls"] = [call.stored() for call in self.tool_calls]
        if self.is_error:
            stored["is_error"] = True
        return stored | self.extra if self.extra else stored


def calls_in(stored: Any) -> list[ToolCall]:
    """The tool calls of a stored message, and none for any other value."""
    if not isinstance(stored, dict):
        return []
    listed = stored.get("tool_calls")
    if not listed and (single := stored.get("function_call")):
        listed = [single]
    return [ToolCall.of(each) for each in listed if type(each) is dict] if type(listed) is list else []


def reply_text(reply: Any) -> str:
    """The words of a model's reply, which a trace may hold as bare text."""
    return ChatMessage.of(reply).text if isinstance(reply, dict) else reply if type(reply) is str else ""


def reply_calls(reply: Message) -> list[ToolCall]:
    """The calls of a recorded reply, with the id and arguments that a client needs and a log may lack."""
    return [
        structs.replace(call, id=call.id or new_id("call"), arguments=call.arguments or "{}")
        for call in calls_in(reply)
    ]


def assistant_reply(text: str, calls: list[ToolCall]) -> Message:
    return ChatMessage("assistant", text or (None if calls else ""), calls).stored()


def joined_reply(pieces: list[ChatMessage]) -> Message:
    """One reply from the items that a provider gave it in."""
    calls = [call for piece in pieces for call in piece.tool_calls]
    return assistant_reply("".join(piece.text for piece in pieces), calls)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex}"
