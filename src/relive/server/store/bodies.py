"""All that is known of one trace, and its bytes. Chats inside it point into the session's `MessageTree`."""

from collections.abc import Container
from typing import Any

import zstandard
from msgspec import Struct, structs

from relive.data.history import History
from relive.data.recording import GENERATION, TOOL, Observation, Raised, ToolInfo, Turn
from relive.formats.fixture_writer import field_defaults
from relive.formats.spans.assemble import authority, is_one_turn, session_of, turn_of, unique
from relive.formats.spans.pauses import is_paused
from relive.formats.spans.requests import requests_in
from relive.formats.spans.span import TRACE, Span
from relive.messages.table import is_chat
from relive.server.store.codec import compress, decode, encode
from relive.server.store.messages import MessageTree, Numbers

# How a field that may hold a chat is spelled: [_PLAIN, value], [_CHAT, first, last link],
# [_TABLE, fields] or [_MESSAGE, number].
_PLAIN, _CHAT, _TABLE, _MESSAGE = range(4)
_CHAT_FIELDS: dict[type, tuple[str, ...]] = {
    Observation: ("input", "output", "request"),
    Turn: ("input", "output"),
    Span: ("traceInput", "traceOutput"),
}
_PARTS: dict[str, type[Struct]] = {
    "spans": Span,
    "uploaded": Turn,
    "observation": Observation,
    "observations": Observation,
    "tool": ToolInfo,
    "raised": Raised,
}


class TraceBody(Struct):
    """Spans are kept as they came, since one that is late can change the turn that they make."""

    spans: list[Span] = []
    uploaded: Turn | None = None

    def add(self, spans: list[Span]) -> None:
        """A span that is sent again replaces its first copy."""
        self.spans = unique([*self.spans, *spans])

    def traced_turn_id(self) -> str:
        """The id of the turn that the spans make. One that Relive exported has kept its own."""
        head = min(self.spans, key=authority)
        is_exported = head.observation.type == TRACE and head.position is not None
        return head.observation.id if is_exported else head.trace_id

    def named_session(self) -> str | None:
        return session_of(self.spans)

    def turn_columns(self) -> dict[str, Any]:
        """Any number under `turns` has the session's traces read together, which finds the true one."""
        is_plain = self.uploaded is not None or is_one_turn(self.spans)
        return {"unfinished": self._is_unfinished(), "turns": None if is_plain else 1}

    def _is_unfinished(self) -> bool:
        """Whether the next trace may carry on its turn: it paused, or its model last asked for a tool."""
        steps = [span.observation for span in self.spans if span.position is None and not self.uploaded]
        calls = sorted(
            (step for step in steps if step.type == GENERATION), key=lambda it: it.start_time or "~"
        )
        return bool(calls and requests_in(calls[-1].output, calls[-1])) or any(map(is_paused, steps))

    def turn(self, uploaded_steps: Container[tuple[str, str | None]] = ()) -> Turn:
        """An upload gains the spans that it lacks, unless their ids and starts are among `uploaded_steps`."""
        if self.uploaded is None:
            return turn_of(self.spans)
        known = {observation.id for observation in self.uploaded.observations}
        others = turn_of(self.spans).observations if self.spans else []
        later = [
            each
            for each in others
            if each.id not in known and (each.id, each.start_time) not in uploaded_steps
        ]
        return structs.replace(self.uploaded, observations=[*self.uploaded.observations, *later])


def pack(body: TraceBody, tree: MessageTree) -> bytes:
    return compress(encode(_pack_struct(body, tree)))


def _pack_struct(struct: Struct, tree: MessageTree) -> dict[str, Any]:
    kind = type(struct)
    defaults = field_defaults(kind)
    fields = {}
    for at, value in enumerate(structs.astuple(struct)):
        if value is not None:
            name, default = defaults[at]
            if default is None or value != default:
                fields[name] = value
    is_tool = kind is Observation and fields["type"] == TOOL
    for name in _CHAT_FIELDS.get(kind, ()):
        if name in fields:
            fields[name] = [_PLAIN, fields[name]] if is_tool else _pack_value(fields[name], tree)
    for name in filter(_PARTS.__contains__, fields):
        part = fields[name]
        fields[name] = (
            [_pack_struct(item, tree) for item in part] if type(part) is list else _pack_struct(part, tree)
        )
    return fields


def _pack_value(value: Any, tree: MessageTree, depth: int = 0) -> list[Any]:
    if type(value) is str:
        return [_PLAIN, value]
    if is_chat(value):
        value = History(value, ((0, len(value)),))
    if isinstance(value, History) and any(start < stop for start, stop in value.runs):
        return [_CHAT, *tree.store(value)]
    if type(value) is dict and "role" in value:
        return [_MESSAGE, tree.number(value)]
    # Frameworks wrap a chat in their state, as in {"messages": [...]}.
    if type(value) is dict and depth < 2:
        fields = {key: _pack_value(item, tree, depth + 1) for key, item in value.items()}
        if any(field[0] != _PLAIN for field in fields.values()):
            return [_TABLE, fields]
    return [_PLAIN, value]


def renumber(data: bytes, numbers: Numbers | None) -> bytes:
    """A packed trace of spans, after the tree that it points into was merged into another."""
    if numbers is None:
        return data
    body = decode(zstandard.decompress(data))
    for span in body["spans"]:
        for kind, fields in ((Span, span), (Observation, span["observation"])):
            for name in fields.keys() & _CHAT_FIELDS[kind]:
                _renumber_value(fields[name], numbers)
    return compress(encode(body))


def _renumber_value(packed: list[Any], numbers: Numbers) -> None:
    if packed[0] == _CHAT:
        packed[1:] = numbers.messages[packed[1]], numbers.links[packed[2]]
    elif packed[0] == _MESSAGE:
        packed[1] = numbers.messages[packed[1]]
    elif packed[0] == _TABLE:
        for item in packed[1].values():
            _renumber_value(item, numbers)


def unpack(data: bytes, tree: MessageTree) -> TraceBody:
    body: TraceBody = _unpack_struct(decode(zstandard.decompress(data)), TraceBody, tree)
    return body


def _unpack_struct(fields: dict[str, Any], kind: type[Struct], tree: MessageTree) -> Any:
    # Not validated: whatever was acknowledged must stay readable.
    for name in _CHAT_FIELDS.get(kind, ()):
        if packed := fields.get(name):
            stays_shared = kind is Observation and name == "input" and packed[0] == _CHAT
            fields[name] = tree.load(*packed[1:]) if stays_shared else _unpack_value(packed, tree)
    for name in fields.keys() & _PARTS.keys():
        if type(part := fields[name]) is list:
            fields[name] = [_unpack_struct(item, _PARTS[name], tree) for item in part]
        else:
            fields[name] = _unpack_struct(part, _PARTS[name], tree)
    names = zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True)
    return kind(**{name: fields[stored] for name, stored in names if stored in fields})


def _unpack_value(packed: list[Any], tree: MessageTree) -> Any:
    if packed[0] == _CHAT:
        return list(tree.load(*packed[1:]))
    if packed[0] == _MESSAGE:
        return tree.message(packed[1])
    if packed[0] == _TABLE:
        return {key: _unpack_value(item, tree) for key, item in packed[1].items()}
    return packed[1]
