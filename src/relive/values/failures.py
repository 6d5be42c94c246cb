"""Answers that report an error in place of raising one."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from relive.data.recording import Observation
from relive.values.decoding import answer_data, from_payload
from relive.values.keys import same
from relive.values.tagged import to_json

_ERROR_TEXT = r"(?i)^\s*error\b"
_FLAGS = {"success": False, "ok": False, "isError": True, "is_error": True}
_STATUSES = ("error", "fail", "failed", "failure")
ERROR_PATTERNS = (
    _ERROR_TEXT,
    "$.error",
    *(f"$.{name} == {json.dumps(value)}" for name, value in _FLAGS.items()),
    *(f'$.status == "{status}"' for status in _STATUSES),
)
"""The usual ways of reporting an error, each as a value for `error_when`."""
# As a regular expression `$.` matches nothing, so this form takes no meaning away from one.
_FIELD_CHOICE = re.compile(r"(?:^|(?<!\\)\|)\$\.([^|]*)")
_FIELD_TEST = re.compile(r'([\w-]+(?:\.[\w-]+)*)(?: *== *(true|false|null|0|-?[1-9]\d*|"[^"\\]*"))? *')


class ErrorTest(NamedTuple):
    """What an `error_when` says: tests of fields, such as `$.ok == false`, and a regular expression."""

    fields: list[tuple[list[str], str | None]]
    """Each path, with the JSON that it must equal. With none, any value but an empty one will do."""
    pattern: re.Pattern[str] | None


@lru_cache(256)
def read_error_when(text: str) -> ErrorTest:
    """Raises `re.error` if it is neither."""
    fields = []
    for choice in _FIELD_CHOICE.findall(text):
        if not (test := _FIELD_TEST.fullmatch(choice)):
            raise re.error(f'$.{choice} is no test of a field, such as $.error or $.status == "failed"')
        fields.append((test[1].split("."), test[2]))
    rest = _FIELD_CHOICE.sub("", text).removeprefix("|") if fields else text
    return ErrorTest(fields, re.compile(rest) if rest else None)


def matches_error(error_when: str, answer: Any) -> bool:
    """JSON is searched with and without a space after each colon and comma."""
    fields, pattern = read_error_when(error_when)
    data = answer_data(answer) if fields else None
    if any(_has_field(data, path, wanted) for path, wanted in fields):
        return True
    if pattern is None:
        return False
    if isinstance(answer, str):
        return pattern.search(answer) is not None
    spaced = _as_json(answer)
    compact = json.dumps(json.loads(spaced), ensure_ascii=False, separators=(",", ":"))
    return bool(pattern.search(spaced) or pattern.search(compact))


def _has_field(value: Any, path: list[str], wanted: str | None) -> bool:
    for step in path:
        if not isinstance(value, dict) or step not in value:
            return False
        value = value[step]
    return bool(value) if wanted is None else same(value, json.loads(wanted, strict=False))


def _as_json(answer: Any) -> str:
    try:
        return json.dumps(answer, ensure_ascii=False)
    except (TypeError, ValueError):
        return json.dumps(to_json(answer), ensure_ascii=False)


def error_fields(answer: dict[Any, Any]) -> dict[str, str]:
    """The top fields by which an answer may report an error, each with the `error_when` that finds it."""
    found = {
        name: f"$.{name} == {json.dumps(flag)}" for name, flag in _FLAGS.items() if answer.get(name) is flag
    }
    if answer.get("error"):
        found["error"] = "$.error"
    if isinstance(status := answer.get("status"), str) and status.lower() in _STATUSES:
        found["status"] = f'$.status == "{status}"'
    return found


def looks_failed(answer: Any) -> bool:
    """Whether an answer seems to report an error, as text or as data. No verdict may rest on it."""
    answer = answer_data(from_payload(answer))
    if isinstance(answer, dict):
        return bool(error_fields(answer))
    return isinstance(answer, str) and re.match(_ERROR_TEXT, answer) is not None


def has_failed(observation: Observation) -> bool:
    """Whether a recorded call raised, or seems to have answered with an error."""
    return observation.error is not None or looks_failed(observation.output)
