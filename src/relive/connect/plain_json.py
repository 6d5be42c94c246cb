"""Values as JSON that a model, or a program in any language, can read without knowing Relive's tags."""

import base64
import json
from datetime import date, time
from typing import Any

from relive.values.tagged import to_json


def as_json(value: Any, *, ascii: bool = False) -> str:
    try:
        return json.dumps(value, ensure_ascii=ascii, allow_nan=False, default=_spell)
    except (TypeError, ValueError):
        # NaN, a huge integer or a tuple as a key: only the fixture's spelling keeps them.
        return json.dumps(to_json(value), ensure_ascii=ascii)


def _spell(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return value.isoformat() if isinstance(value, date | time) else str(value)
