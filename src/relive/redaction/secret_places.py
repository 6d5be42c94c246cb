"""Walking a value, and telling for each text or number what its place says about it."""

from collections.abc import Callable, Container, Sequence
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

from msgspec import Struct, structs

from relive.data.history import History, Message
from relive.data.recording import GENERATION, Observation
from relive.redaction.argument_lists import secret_arguments
from relive.redaction.header_lists import secret_headers
from relive.redaction.kept_fields import KEEP, field_key
from relive.redaction.secret_names import PRIVATE_MEMBERS, is_doubtful_name, is_secret_name
from relive.redaction.spans import compiled
from relive.values.plain import Named, Opaque

# A role is one of these four, or else the name of the credential that the value stands under.
DATA = ""
STRUCTURE = "structure"  # Ids, types, tool names and times: only credentials are masked here.
ENVELOPE = "envelope"  # A chat message or an event: some of its keys are structure.
KEPT = "kept"  # The value of a field that the user has exempted.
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
# `{"field": "password", "value": ...}`: the keys that hold such a value, and how its label's key ends.
_VALUE_KEYS = frozenset(
    "value Value val values new_value old_value newValue oldValue ParameterValue text".split()  # noqa: SIM905
)
_FORM_LABELS = ("field", "selector", "locator", "element")
# What follows the name in "Password textbox" or `#password-input`.
_CONTROL = r"(?is)(?<=\w)\W{1,3}(?:text ?(?:box|field|area|input)|input|field|box)\b.*"
_OTHER_LABELS = "name key label header param parameter setting variable attribute property path"
_LABELS = (*_FORM_LABELS, *_OTHER_LABELS.split())
_ROW_KEYS = frozenset({"rows", "data", "values", "records", "results", "result"})
_COLUMN_KEYS = (
    "columns",
    "cols",
    "column_names",
    "columnNames",
    "headers",
    "header",
    "fields",
    "description",
)
_LOGIN_KEYS = ("user", "username", "login", "host")
# `{"command": "mysql", "args": [...]}`
_PROGRAM_KEYS = ("command", "cmd", "program", "executable")
_ARGUMENT_KEYS = frozenset({"args", "argv"})
# The keys whose neighbours may say that they hold a credential.
_TOLD_BY_NEIGHBOURS = _VALUE_KEYS | _ROW_KEYS | _ARGUMENT_KEYS | {"pass", "stringData", *PRIVATE_MEMBERS}
# A doubtful name, for the parts of a table: each is masked only if it looks like a credential.
_BY_ITS_LOOKS = "service_key"


class SecretFrom(str):
    """The role of a command's word that is a password from `start` on, as `-pswordfish` is."""

    start: int

    def __new__(cls, start: int) -> "SecretFrom":
        role = super().__new__(cls, "password")
        role.start = start
        return role


class Walk:
    """Copies a value, passing each key, text and number through `leaf` in the order they are written.

    It may skip the texts in `clean`, where no credential's name is over them. `leaf` may add to those.
    """

    def __init__(self, leaf: Leaf, kept: frozenset[str] = frozenset(), clean: Container[str] = ()) -> None:
        self._leaf = leaf
        self._kept = kept
        self._clean = clean
        # Keys that are clean, and say nothing about their values.
        self._plain_keys: set[str] = set()
        self._tables: dict[int, list[Message]] = {}

    def copy(self, value: Any, role: str = DATA, place: Place = None) -> Any:
        kind = type(value)
        if kind in _LEAVES:
            return self._leaf(value, role, place)
        if isinstance(value, dict):
            return self._dict(value, role, place)
        if kind in _SEQUENCES:
            return self._sequence(value, role, place)
        if isinstance(value, Named):
            items = tuple(self._dict(value._asdict(), role, place).values())
            # It may also be a pair of a name and a value. To walk nested ones twice would take too long.
            is_flat = all(type(item) in _LEAVES for item in items)
            return kind(self._sequence(items, role, place) if is_flat else items)
        if kind is History:
            if id(value.table) not in self._tables:
                self._tables[id(value.table)] = self.copy(value.table, ENVELOPE, (None, "messages"))
            return History(self._tables[id(value.table)], value.runs)
        if kind is Opaque:
            return Opaque(self._leaf(value.description, DATA, place))
        return self._struct(value, place) if isinstance(value, Struct) else value

    def _struct(self, value: Struct, place: Place) -> Struct:
        kind: Any = type(value)
        fields = _fields(kind, isinstance(value, Observation) and value.type == GENERATION)
        items = list(structs.astuple(value))
        for at, item in enumerate(items):
            if item is None or item is True or item is False or (type(item) is str and item in self._clean):
                continue
            name, role = fields[at]
            if not item and type(item) in (dict, list):
                items[at] = item.copy()
            elif name == "tools" and type(item) is dict:
                items[at] = {tool: self.copy(info, DATA, (place, name)) for tool, info in item.items()}
            else:
                items[at] = self.copy(item, role, (place, name))
        copied: Struct = kind(*items)
        return copied

    def _dict(self, value: dict[Any, Any], role: str, place: Place) -> dict[Any, Any]:
        if role == DATA and "role" in value and ("tool_calls" in value or "tool_call_id" in value):
            role = ENVELOPE
        elif role == KEPT:
            role = DATA
        elif role not in UNNAMED and _may_be_a_record(role):
            role = _BY_ITS_LOOKS
        is_schema = role not in UNNAMED and _is_schema(value, place)
        key_role = STRUCTURE if role in (STRUCTURE, ENVELOPE) else DATA
        copied: dict[Any, Any] = {}
        plain_keys = self._plain_keys if role in UNNAMED else ()
        for key, item in value.items():
            if key in plain_keys and type(key) is str:
                if item is not None and (type(item) is not str or item not in self._clean):
                    inner = _KEY_ROLES.get(key, ENVELOPE) if role == ENVELOPE else role
                    item = self.copy(item, inner, (place, key))
                copied[key] = item
                continue
            name = key if type(key) is str else _text(key)
            if role == STRUCTURE:
                inner = role
            elif self._kept and field_key(name[:64]) in self._kept:
                inner = KEPT
            elif is_schema:
                inner = role if name in ("default", "const") else DATA
            elif name in _TOLD_BY_NEIGHBOURS and (label := _label_among(value, name)):
                inner = self._role_under(label)
            elif is_secret_name(name) and "logprob" not in value:
                inner = name
            elif role == ENVELOPE:
                inner = _KEY_ROLES.get(name, ENVELOPE)
            else:
                inner = role and (DATA if _describes(name, role) else role)
            # Most keys and values are text, which spares a call.
            masked_key = (self._leaf if name is key else self.copy)(key, key_role, (place, "*"))
            if name in self._clean and not (
                self._kept or name in _TOLD_BY_NEIGHBOURS or is_secret_name(name)
            ):
                self._plain_keys.add(name)
            if type(item) is str:
                copied[masked_key] = self._leaf(item, inner, (place, masked_key))
            elif name in _ROW_KEYS and inner != STRUCTURE and (columns := _columns_among(value, item)):
                copied[masked_key] = self._rows(item, columns, inner, (place, masked_key))
            elif name in _ARGUMENT_KEYS and type(item) in _SEQUENCES:
                copied[masked_key] = self._sequence(item, inner, (place, masked_key), _program_among(value))
            else:
                copied[masked_key] = self.copy(item, inner, (place, masked_key))
        return copied

    def _role_under(self, name: str) -> str:
        return KEPT if field_key(name[:64]) in self._kept else name

    def _rows(self, rows: Any, columns: list[str], role: str, place: Place, first: int = 0) -> Any:
        """Copy a table's rows. From row `first` on, each cell stands under its column's name."""
        roles = [self._role_under(name) if is_secret_name(name) else role for name in columns]
        copied = []
        for number, row in enumerate(rows):
            if isinstance(row, list | tuple) and len(row) == len(roles):
                cells = [
                    self.copy(cell, roles[column] if number >= first else role, ((place, number), column))
                    for column, cell in enumerate(row)
                ]
                copied.append(type(row)(cells))
            else:
                copied.append(self.copy(row, role, (place, number)))
        return type(rows)(copied)

    def _sequence(self, value: Any, role: str, place: Place, program: Sequence[str] = ()) -> Any:
        kind = type(value)
        # Sorted, so that numbering does not depend on the process's hash seed.
        items = value if kind is list or kind is tuple else sorted(value, key=repr)
        if kind is list and role in UNNAMED and all(type(item) is dict for item in items):
            return [self._dict(item, role, (place, position)) for position, item in enumerate(items)]
        if len(items) > 1 and items is value and role != STRUCTURE and _is_heading(items[0]):
            return self._rows(items, list(items[0]), role, place, first=1)
        if role.lower() == "auth" and len(items) == 2 and items is value:
            # A user and a password, as HTTP clients take them.
            return kind([self.copy(items[0], role, (place, 0)), self.copy(items[1], "password", (place, 1))])
        # `["password", "email"]` on its own is a list of names; among other pairs it is a header.
        is_pair = len(items) == 2 and (kind is tuple or (place is not None and type(place[1]) is int))
        is_command = role in (DATA, ENVELOPE) and items is value and _is_command(items, program, place)
        secret = secret_arguments([*program, *map(str, items)], self._kept) if is_command else {}
        headers = _headers_among(items) if items is value and role != STRUCTURE else {}
        copied, label = [], ""
        for position, item in enumerate(items):
            named = label and role != STRUCTURE and (is_pair or "-" in label) and is_secret_name(label)
            if named and not is_pair:
                named = len(items) == 2 or (label.startswith("--") and not _text(item).startswith("-"))
            if position in headers:
                named, label = True, headers[position]
            inner = self._role_under(label) if named else role
            if secret and not named and (start := secret.get(len(program) + position)) is not None:
                inner = SecretFrom(start)
            copied.append(self.copy(item, inner, (place, position)))
            label = _text(item)
            if " " in label or "=" in label or label.startswith(KEEP):
                label = ""
        return copied if kind is list else kind(copied)


@cache
def _fields(kind: type[Struct], is_generation: bool) -> list[tuple[str, str]]:
    """Each field's name as it is stored, and its role."""
    roles = _FIELD_ROLES | ({"input": ENVELOPE, "output": ENVELOPE} if is_generation else {})
    names = zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True)
    return [(spelled, roles.get(name, DATA)) for name, spelled in names]


def _text(name: Any) -> str:
    return name if type(name) is str else name[:64].decode("latin-1") if type(name) is bytes else ""


def _may_be_a_record(name: str) -> bool:
    """A table under `authorization` or `token` may be a payment; under `passwords` or `cookies` it is not."""
    lowered = name.lower()
    return "cookie" not in lowered and (is_doubtful_name(lowered) or lowered.endswith("token"))


def _label_among(table: dict[Any, Any], key: str) -> str | None:
    """The name of the credential that `key` holds, if the table's other entries tell."""
    if key == "pass":
        return "password" if any(each in table for each in _LOGIN_KEYS) else None
    if key in PRIVATE_MEMBERS:
        return "private_key" if type(table.get("kty")) is str else None
    if key in ("data", "stringData"):
        return "secret" if table.get("kind") == "Secret" else None
    if key in _VALUE_KEYS:
        endings = _FORM_LABELS if key == "text" else _LABELS
        for other, label in table.items():
            if type(label) is not str or other == key:
                continue
            is_input = other in ("type", "id") and "pass" in label.lower() and key != "text"
            if is_input or _text(other).lower().endswith(endings):
                name = label if is_secret_name(label) else compiled(_CONTROL).sub("", label[:200])
                if is_secret_name(name):
                    return name
    return None


def _program_among(table: dict[Any, Any]) -> Sequence[str]:
    given = next(filter(None, map(table.get, _PROGRAM_KEYS)), ())
    return [word for word in (given if type(given) in (list, tuple) else [given]) if type(word) is str]


def _is_command(items: Sequence[Any], program: Sequence[str], place: Place) -> bool:
    """Words, of which one is an option, or whose place says that they are a command."""
    is_told = bool(program) or (place is not None and place[1] in (*_PROGRAM_KEYS, "argv"))
    if not is_told and not any(type(item) is str and item[:1] == "-" for item in items):
        return False
    return all(type(item) is str or (type(item) is int and item.bit_length() < 64) for item in items)


def _headers_among(items: Sequence[Any]) -> dict[int, str]:
    return secret_headers([*map(_text, items)]) if len(items) > 3 and _text(items[0]) else {}


def _columns_among(table: dict[Any, Any], rows: Any) -> list[str] | None:
    """The names of the columns of `rows`, if one of them is a credential's."""
    if type(rows) not in (list, tuple):
        return None
    for key in _COLUMN_KEYS:
        if type(columns := table.get(key)) in (list, tuple):
            names = [_column_name(column) for column in columns or ()]
            if any(map(is_secret_name, names)):
                return names
    return None


def _column_name(column: Any) -> str:
    if type(column) is dict:
        return _text(column.get("name"))
    return _text(column[0] if type(column) in (list, tuple) and column else column)


def _is_heading(row: Any) -> bool:
    """A first row of names with a credential's among them. Two that start with it are a name and a value."""
    return (
        type(row) in (list, tuple)
        and all(type(cell) is str and len(cell) <= 40 and cell.count(" ") < 3 for cell in row)
        and any(map(is_secret_name, row[1:] if len(row) == 2 else row))
        and not (len(row) == 2 and is_secret_name(row[0]))
        and not any(cell.startswith("-") or "=" in cell for cell in row)
        and not secret_headers(row)
    )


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
