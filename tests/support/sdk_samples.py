"""Random JSON for an SDK's reply type, with fields that the SDK does not know as well."""

import typing
from types import NoneType, UnionType

from pydantic import BaseModel

_WORDS = ("tide", "Åre", "a longer text that a stream cuts into pieces", '{"port": "Brest"}', "line\nbreak")
_DEPTH = 5
# A recording masks credentials.
_MASKED = ("authorization", "headers", "domain_secrets", "token")


def sample(kind, random, depth=0):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return sample(arguments[0], random, depth)
    if origin is typing.Literal:
        return random.choice(arguments)
    if origin in (typing.Union, UnionType):
        return (
            None
            if depth > _DEPTH and NoneType in arguments
            else sample(random.choice(arguments), random, depth)
        )
    if origin is list:
        return [
            sample(arguments[0], random, depth + 1) for _ in range(random.randint(1, 3) * (depth < _DEPTH))
        ]
    if origin is dict:
        return {"key": sample(arguments[1], random, depth + 1)}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        kind.model_rebuild()
        fields = {
            field.alias or name: sample(field.annotation, random, depth + 1)
            for name, field in kind.model_fields.items()
            if name not in _MASKED and (field.is_required() or random.random() < 0.6)
        }
        return fields | ({"new_field": {"count": random.randint(0, 9)}} if random.random() < 0.3 else {})
    if hasattr(kind, "__value__"):
        return sample(kind.__value__, random, depth)
    plain = {NoneType: None, bool: random.random() < 0.5, int: random.randint(0, 99), float: random.random()}
    return plain[kind] if kind in plain else random.choice(_WORDS)
