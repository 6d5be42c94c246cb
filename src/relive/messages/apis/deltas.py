"""Cutting a reply into the deltas of a stream, and adding them up again."""

from relive.messages.apis.api import Body
from relive.values.decoding import opened

# A stream may repeat these in every chunk, where other texts come in parts.
_SENT_WHOLE = ("role", "id", "type", "name", "namespace")


def pieces(text: str) -> list[str]:
    """A text as a stream delivers it, so that a client's joining is exercised."""
    size = max(16, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def add_delta(whole: Body, delta: Body) -> None:
    """Texts and lists grow. Of any other field, the first value that says something counts."""
    for name, value in delta.items():
        old = whole.get(name)
        if name == "citation":
            # Anthropic and Bedrock stream them one by one.
            add_delta(whole, {"citations": [value]})
        elif type(value) is dict:
            whole[name] = old if type(old) is dict else {}
            add_delta(whole[name], value)
        elif isinstance(value, str | list) and type(old) is type(value) and name not in _SENT_WHOLE:
            whole[name] = whole[name] + value
        elif old is None or (value and not old):
            whole[name] = value


def call_input(arguments: str) -> Body:
    """The arguments that a stream gave as text. It may have given none, or been cut."""
    value = opened(arguments)
    return value if isinstance(value, dict) else {}
