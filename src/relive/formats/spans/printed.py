"""Objects that a tracer could only print, such as `Message(role='user', content='hi')`."""

import re

from relive.values.decoding import from_literal

_QUOTED = r"""(?:'(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+")"""
# A repr, which may be cut; a default repr; and pydantic's `str`.
_OBJECT = re.compile(r"[A-Z]\w+\(\w+=.*(\)|\.\.\.)|<[\w.]+ object\b.*>|(id|role)='[\w-]+' \w+=.*", re.DOTALL)
_USER_MESSAGE = re.compile(
    rf"\b(?:role|source)=(?:<[\w.]+: )?'user'.{{0,300}}?\b(?:content|text)=({_QUOTED})"
)


def is_printed(value: object) -> bool:
    return type(value) is str and bool(_OBJECT.fullmatch(value))


def unprinted(said: str | None) -> str | None:
    """Text as it is. Of printed objects, the words of the last user's message, if there is one."""
    if said is None or not is_printed(said):
        return said
    match from_literal(f"[{','.join(_USER_MESSAGE.findall(said)[-1:])}]"):
        case [str(words)]:
            return words
    return None
