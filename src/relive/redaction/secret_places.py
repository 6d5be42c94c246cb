"""Walking a value, and telling for each text or number what its place says about it."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

from msgspec import Struct, structs

from relive.model.history import History, Message
from relive.model.recording import GENERATION, Observation
from relive.redaction.secret_names import is_secret_name
from relive.values.plain import Opaque

# A role is one of these three, or else the name of the credential that the value stands under.
DATA = ""
STRUCTURE = "structure"  # Ids, types, tool names and times: only credentials are masked here.
ENVELOPE = "envelope"  # A chat message or an event: some of its keys are structure.
UNNAMED = (DATA, STRUCTURE, ENVELOPE)

# (the parent's place, a key or position), which costs less than a path for each value.
Place = tuple[Any, Any] | None
Leaf = Callable[[Any, str, Place], Any]

_LEAVES = frozenset({str, int, float, bytes, Decimal, UUID})
_SEQUENCES = frozenset({list, tuple, set, frozenset})
_STRUCTURAL_FIELDS = (
    "id type name parent_id call_id level model start_time end_time session_id environment function usage "
    "redaction kind code tool served status repair attempts"
)
_ENVELOPE_FIELDS = "events checkpoints trajectory files refs source_summary extras request parameters"
_FIELD_ROLES = {
    **dict.fromkeys(_STRUCTURAL_FIELDS.split(), STRUCTURE),
    **dict.fromkeys(_ENVELOPE_FIELDS.split(), ENVELOPE),
}
_STRUCTURAL_KEYS = (
    "id type name role status model version required timestamp tool_call_id call_id createdAt firstSeenAt "
    "sessionId turnId spanId traceId parentId toolCallId requestId toolName refType"
)
_CONTENT_KEYS = "content arguments args input inputs output outputs result state data metadata attributes"
_KEY_ROLES = {
    **dict.fromkeys(_STRUCTURAL_KEYS.split(), STRUCTURE),
    **dict.fromkeys(_CONTENT_KEYS.split(), DATA),
}
# What a table of credentials says about them.
_DESCRIPTIVE = (
    "type name user id email scope scopes url uri host port region provider method scheme status description "
    "path domain _at _in expires expiry role ignore count"
)
_DESCRIPTIVE_ENDINGS = tuple(_DESCRIPTIVE.split())
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array")


class Walk:
    """Copies a value, passing each key, text and number through `leaf` in the order they are written."""

    def __init__(self, leaf: Leaf) -> None:
        self._leaf = leaf
        self._tables: dict[int, list[Message]] = {}

    def copy(self, value: Any, role: str = DATA, place: Place = None) -> Any:
        kind = type(value)
        if kind in _LEAVES:
            return self._leaf(value, role, place)
        if isinstance(value, dict):
            return self._dict(value, role, place)
        if kind in _SEQUENCES:
            return self._sequence(value, role, place)
        if kind is History:
            if id(value.table) not in self._tables:
                self._tables[id(value.table)] = self.copy(value.table, ENVELOPE, (None, "messages"))
            return History(self._tables[id(value.table)], value.runs)
        if kind is Opaque:
            return Opaque(self._leaf(value.description, DATA, place))
        return self._struct(value, place) if isinstance(value, Struct) else value

    def _struct(self, value: Struct, place: Place) -> Struct:
        roles = _FIELD_ROLES
        if isinstance(value, Observation) and value.type == GENERATION:
            roles = {**roles, "input": ENVELOPE, "output": ENVELOPE}
        fields: list[Any] = []
        for name, spelled, item in zip(
            value.__struct_fields__, value.__struct_encode_fields__, structs.astuple(value), strict=True
        ):
            if item is None:
                fields.append(None)
            elif not item and type(item) in (dict, list):
                fields.append(item.copy())
            elif name == "tools" and type(item) is dict:
                fields.append({tool: self.copy(info, DATA, (place, spelled)) for tool, info in item.items()})
            else:
                fields.append(self.copy(item, roles.get(name, DATA), (place, spelled)))
        return type(value)(*fields)

    def _dict(self, value: dict[Any, Any], role: str, place: Place) -> dict[Any, Any]:
        if role == DATA and "role" in value and ("tool_calls" in value or "tool_call_id" in value):
            role = ENVELOPE
        is_schema = role not in UNNAMED and _is_schema(value, place)
        key_role = STRUCTURE if role in (STRUCTURE, ENVELOPE) else DATA
        copied = {}
        for key, item in value.items():
            name = key if type(key) is str else _text(key)
            if role == STRUCTURE:
                inner = role
            elif is_schema:
                inner = role if name in ("default", "const") else DATA
            elif is_secret_name(name) and "logprob" not in value:
                inner = name
            elif name == "value" and is_secret_name(label := _text(value.get("name") or value.get("key"))):
                inner = label
            elif role == ENVELOPE:
                inner = _KEY_ROLES.get(name, ENVELOPE)
            else:
                inner = role and (DATA if _describes(name, role) else role)
            # Most keys and values are text, which spares a call.
            masked_key = (self._leaf if name is key else self.copy)(key, key_role, (place, "*"))
            copied[masked_key] = (self._leaf if type(item) is str else self.copy)(
                item, inner, (place, masked_key)
            )
        return copied

    def _sequence(self, value: Any, role: str, place: Place) -> Any:
        kind = type(value)
        # Sorted, so that numbering does not depend on the process's hash seed.
        items = value if kind is list or kind is tuple else sorted(value, key=repr)
        # `["password", "email"]` on its own is a list of names; among other pairs it is a header.
        is_pair = len(items) == 2 and (kind is tuple or (place is not None and type(place[1]) is int))
        copied, label = [], ""
        for position, item in enumerate(items):
            named = label and role != STRUCTURE and (is_pair or "-" in label) and is_secret_name(label)
            if named and not is_pair:
                named = len(items) == 2 or (label.startswith("--") and not _text(item).startswith("-"))
            copied.append(self.copy(item, label if named else role, (place, position)))
            label = _text(item)
            if " " in label or "=" in label:
                label = ""
        return copied if kind is list else kind(copied)


def _text(name: Any) -> str:
    return name if type(name) is str else name[:64].decode("latin-1") if type(name) is bytes else ""


def _describes(name: str, role: str) -> bool:
    # Any name may be a cookie's, `session_id` above all.
    if "cookie" in role.lower():
        return name.lower() in ("name", "domain", "path", "expires", "samesite")
    return name.lower().endswith(_DESCRIPTIVE_ENDINGS) or name.endswith(("At", "In"))


def _is_schema(value: dict[Any, Any], place: Place) -> bool:
    parent = place[0] if place else None
    return (
        (parent is not None and parent[1] == "properties" and "value" not in value)
        or (value.get("type") in _SCHEMA_TYPES and "value" not in value)
        or not value.keys().isdisjoint(("anyOf", "oneOf", "$ref"))
    )
