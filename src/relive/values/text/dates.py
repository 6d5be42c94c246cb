"""Dates and times of day as people and programs spell them, each brought to one form.

A day is `2024-05-20`, or `--05-20` if no year was written. A time is `14:30`.
"""

import re
from datetime import date

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# "may" and "march" are also verbs, so they need their capital.
_MONTH = (
    r"(?:(?i:jan(?:uary)?|feb(?:ruary)?|apr(?:il)?|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)|M(?i:ar(?:ch)?|ay))(?![A-Za-z])"
)
_YEAR = r"(?:19|20)\d\d(?!\d)"
_DAY_NUMBER, _MONTH_NUMBER = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])"
_DAY = rf"{_DAY_NUMBER}(?:st|nd|rd|th)?(?![A-Za-z\d]|[:.,]\d)"
_SHORT_DAY = (
    rf"(?<![/.])(?!24/7)(?:{_DAY_NUMBER}/{_MONTH_NUMBER}|{_MONTH_NUMBER}/{_DAY_NUMBER})(?![\w/]|\.\d)"
)
DAY_PATTERN = (
    r"\d{4}(?:-\d\d?-\d\d?|/\d\d?/\d\d?)(?!\d|-\w)"
    rf"|\d\d?(?:/\d\d?/(?:{_YEAR}|\d\d(?!\d))|\.\d\d?\.{_YEAR}|-\d\d?-{_YEAR}|-{_MONTH}-{_YEAR})"
    rf"|{_MONTH}\.? (?:the )?(?:{_DAY}(?:,? {_YEAR})?|\d\d?,{_YEAR})"
    rf"|{_DAY}\.? (?:of )?{_MONTH}(?:\.?,? {_YEAR})?"
    rf"|{_SHORT_DAY}"
)
_HALF = r"\s?(?i:[ap]m|[ap]\.m\.)(?![A-Za-z])"
TIME_PATTERN = (
    rf"(?:2[0-3]|[01]?\d):[0-5]\d(?!\d)(?::[0-5]\d(?:\.\d++)?(?:Z|[+-]\d\d:?\d\d)?|Z)?(?:{_HALF})?"
    rf"|(?:1[0-2]|0?[1-9])(?:\.[0-5]\d)?{_HALF}"
)
_DIGITS = re.compile(r"\d+")
_NAMED_MONTH = re.compile(_MONTH)


def read_day(text: str) -> list[str]:
    """Each day that a match of `DAY_PATTERN` may mean: `5/6/2024` has two, and `2024-13-40` none."""
    parts = _DIGITS.findall(text)
    numbers = [int(part) for part in parts]
    year: int | None
    if named := _NAMED_MONTH.search(text):
        year = numbers[1] if len(numbers) > 1 else None
        readings = [(_MONTHS.index(named[0][:3].lower()) + 1, numbers[0])]
    elif len(parts[0]) == 4:
        year, readings = numbers[0], [(numbers[1], numbers[2])]
    else:
        year = numbers[2] + (2000 if len(parts[2]) == 2 else 0) if len(parts) > 2 else None
        readings = [(numbers[1], numbers[0])]
        if "." not in text and numbers[0] != numbers[1]:
            readings.insert(0, (numbers[0], numbers[1]))
    days = []
    for month, day in readings:
        try:
            spelled = date(year or 2000, month, day).isoformat()
        except ValueError:
            continue
        days.append(spelled if year else f"-{spelled[4:]}")
    return days


def read_time(text: str) -> str:
    """A match of `TIME_PATTERN`, to the minute. `2:30` has two readings, joined by `|`."""
    hour, minute, *_ = [*map(int, _DIGITS.findall(text)[:2]), 0]
    lowered = text.lower()
    if "m" in lowered and hour <= 12:
        hour = hour % 12 + (12 if "p" in lowered else 0)
    elif len(text) == len("2:30") and hour:
        return f"{hour:02}:{minute:02}|{hour + 12}:{minute:02}"
    return f"{hour:02}:{minute:02}"


def parts_of(value: str) -> list[str]:
    """The numbers by which a day or time is loosely quoted, as in "Tue 4" or "from 8 until 6.30"."""
    *_, first, second = map(int, _DIGITS.findall(value))
    if ":" not in value:
        return [str(first), str(second)]
    return [f"{hour}.{second:02}".rstrip("0").rstrip(".") for hour in (first, first % 12 or 12)]
