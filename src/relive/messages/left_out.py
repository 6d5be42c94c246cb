"""What a reader of messages could not keep, so that a warning can name it."""

from collections.abc import Container
from typing import Any

LeftOut = set[str]
"""Names such as `reasoning` for a part or an item, and `text.citations` for a field."""

OTHER_CHOICES = "the choices after the first"
_MOST_NAMED = 12
_LONGEST_NAME = 60


def note_fields(left_out: LeftOut, owner: str, fields: dict[str, Any], read: Container[str]) -> None:
    """Add the fields that were not read. An empty one says nothing."""
    for key, value in fields.items():
        if key not in read and value not in (None, "", [], {}):
            left_out.add(f"{owner}.{key}")


def left_out_warnings(left_out: LeftOut) -> list[str]:
    """One warning for all of it, or none."""
    names = [name[:_LONGEST_NAME] for name in sorted(left_out)]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"]
    return [f"left out of the messages, as a replay cannot use it: {', '.join(names)}"] if names else []
