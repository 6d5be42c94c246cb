"""What a provider's reply holds beyond its chat message, kept as a difference.

A reply can be built from its chat message, less the fields that only its provider knows. A recording keeps
how the real reply differs from the built one. So every field comes back, and no text is stored twice.

    built   {"id": "new", "items": [{"type": "message", "text": "Hi"}]}
    real    {"id": "r7", "items": [{"type": "reasoning"}, {"type": "message", "text": "Hi", "phase": "x"}]}
    native  {"id": "r7", "items": [{"type": "reasoning"}, {"relive.item": 0, "phase": "x"}]}
"""

from typing import Any

from relive.data.recording import NATIVE_KEY, Observation

Body = dict[str, Any]

_ITEM = "relive.item"
_ABSENT = "relive.absent"
# The parts of Gemini and Bedrock have no type, and are known by a key.
_KIND_KEYS = ("functionCall", "toolUse", "thought", "text")


def difference(built: Body, real: Body) -> Body:
    native: Body = {}
    for name, value in real.items():
        old = built.get(name)
        if type(old) is dict and type(value) is dict:
            native |= {name: inner} if (inner := difference(old, value)) else {}
        elif type(old) is list and type(value) is list:
            items = _items(old, value)
            is_same = len(old) == len(items) and items in (old, [{_ITEM: place} for place in range(len(old))])
            native |= {} if is_same else {name: items}
        elif name not in built or type(old) is not type(value) or old != value:
            native[name] = value
    absent = [name for name in built if name not in real]
    return native | {_ABSENT: absent} if absent else native


def with_native(built: Body, native: Body) -> Body:
    """The real reply."""
    real = {name: value for name, value in built.items() if name not in native.get(_ABSENT, ())}
    for name, value in native.items():
        old = built.get(name)
        if type(old) is dict and type(value) is dict:
            real[name] = with_native(old, value)
        elif type(value) is list and name != _ABSENT:
            real[name] = _with_items(old if type(old) is list else [], value)
        elif name not in (_ITEM, _ABSENT):
            real[name] = value
    return real


def native_of(call: Observation | None, source: str) -> Body:
    """Empty unless the same API or framework captured the call, since no other could read its fields."""
    native = call.metadata.get(NATIVE_KEY) if call is not None and call.name == source else None
    return native if type(native) is dict else {}


def _items(built: list[Any], real: list[Any]) -> list[Any]:
    """Each real item is paired with the next built one of its kind."""
    unpaired = {place: _kind(item) for place, item in enumerate(built) if type(item) is dict}
    items = []
    for item in real:
        kind = _kind(item) if type(item) is dict else ()
        place = next((place for place, other in unpaired.items() if other == kind), None)
        if place is not None:
            del unpaired[place]
        items.append(item if place is None else {_ITEM: place, **difference(built[place], item)})
    return items


def _with_items(built: list[Any], native: list[Any]) -> list[Any]:
    items = []
    for item in native:
        if type(item) is not dict or _ITEM not in item:
            items.append(item)
        # Someone may have taken a call out of the recorded message.
        elif item[_ITEM] < len(built):
            items.append(with_native(built[item[_ITEM]], item))
    return items


def _kind(item: Body) -> Any:
    return item.get("type") or item.get("part_kind") or next(filter(item.__contains__, _KIND_KEYS), None)
