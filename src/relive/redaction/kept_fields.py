"""Fields that a user has exempted from masking, with an entry `keep:FIELD` in a `redact` list."""

import re
from collections.abc import Iterable
from functools import lru_cache

from relive.data.errors import SuiteError

KEEP = "keep:"


def is_keep_entry(entry: object) -> bool:
    return isinstance(entry, str) and entry.startswith(KEEP)


def kept_names(entries: Iterable[str]) -> list[str]:
    names = [entry.removeprefix(KEEP).strip() for entry in entries if is_keep_entry(entry)]
    for name in names:
        if not re.fullmatch(r"[\w -]{1,64}", name) or not field_key(name):
            raise SuiteError(f"cannot keep {name!r}; give one field's name, as in {KEEP}seat_token")
    return names


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """The same for `seat_token`, `seatToken` and `Seat-Token`."""
    return re.sub(r"[\W_]", "", name).lower()
