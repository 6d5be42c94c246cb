"""JSON as other programs write it, NaN and lone surrogates included, within Relive's limits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from relive.data.errors import FormatError
from relive.data.limits import MAX_VALUE_BYTES, TOO_DEEP, LimitError
from relive.values.tagged import to_json

# How deep a format's own structure may hold a value.
OWN_DEPTH = 12


def parse_json(text: str) -> Any:
    """Raises `json.JSONDecodeError` for bad syntax, and `FormatError` past a limit."""
    with within_limits():
        value = json.loads(text)
    check_sizes(value, text)
    return value


def read_arguments(given: Any) -> dict[str, Any] | None:
    """A call's arguments, with only the outer layer of JSON decoded."""
    if isinstance(given, str):
        try:
            given = parse_json(given) if given.strip() else {}
        except json.JSONDecodeError:
            return None
    return given if isinstance(given, dict) else None


def load_json(path: Path) -> Any:
    """One of the files that a session is made of."""
    try:
        return parse_json(path.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise FormatError(f"cannot read {path.name} as JSON ({error}); copy the session again") from None


@contextmanager
def within_limits() -> Iterator[None]:
    """Turns what Python's JSON parser cannot hold into a `FormatError`."""
    try:
        yield
    except RecursionError:
        raise LimitError(TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise FormatError("an integer has too many digits to read quickly; write it as text") from None


def to_json_text(value: Any, indent: int | None = None) -> str:
    """Values as they are, for other programs to read. Only what JSON cannot spell is tagged."""
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, default=to_json)
    except (TypeError, ValueError):
        return json.dumps(to_json(value), ensure_ascii=False, indent=indent)


def check_sizes(value: Any, source: str) -> None:
    """Refuse a text past the limit. Only a long `source` can hold one."""
    if len(source) * (1 if source.isascii() else 4) > MAX_VALUE_BYTES and is_too_large(value):
        raise LimitError(f"a value is larger than {MAX_VALUE_BYTES >> 20} MiB; shorten or remove it")


def is_too_large(value: Any) -> bool:
    """It is, or holds, text or bytes past the limit."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, str | bytes) and len(item) * 4 > MAX_VALUE_BYTES:
            start = item[: MAX_VALUE_BYTES + 1]
            if len(start.encode(errors="replace") if isinstance(start, str) else start) > MAX_VALUE_BYTES:
                return True
    return False
