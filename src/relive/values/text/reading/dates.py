"""Dates and times of day as people and programs spell them, each brought to one form.

A day is `2024-05-20`, or `--05-20`, `---20` or `2024-05` if a part was not written. A time is `14:30`.
"""

import re
from datetime import date

from relive.values.text.fact import Fact
from relive.values.text.words import LETTER, MONTHS, SHORT_MONTHS

_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er|º)?(?![A-Za-z\d]|[:.,]\d(?!\d{3}))"
_IN_DIGITS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d|[-.]\d|-\w)",
        r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日号일])?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>(?:19|20)\d\d)(?!\d)",
        r"(?P<day>\d\d)\.(?P<month>0\d|1[0-2])\.(?:(?P<year>\d\d)(?!\.?\d)|(?= [a-z]))",
        rf"(?P<either>\d\d?)-(?P<other>\d\d?)-{_YEAR}",
        r"(?<![/.])(?!24/7(?!/))(?P<either>\d\d?)/(?P<other>\d\d?)(?:/(?P<year>(?:19|20)?\d\d))?(?![A-Za-z\d/]|\.\d)",
    )
]
_DAY_FIRST = re.compile(
    rf"{_DAY}\.?(?P<until> ?[-–] ?\d\d?\.?)?[ -](?:of |de )?(?P<name>{LETTER}{{2,12}}+)"
    rf"(?:\.?,?[ -](?:de )?{_YEAR})?"
)
_NAME_BEFORE = re.compile(rf"(?<!{LETTER})({LETTER}{{2,12}}+)\.? (?:the |de )?\Z")
_AFTER_NAME = re.compile(rf"(?:{_DAY}(?:, ?| |(?!\d)))?(?:{_YEAR})?(?<![, ])")
_END_OF_RANGE = re.compile(rf"(?<=[-–]){_DAY}")
_ORDINAL = re.compile(r"(?P<day>3[01]|[12]\d|[1-9])(?:st|nd|rd|th)\b(?P<noun>[ -][A-Za-z])?")
_BEFORE_ORDINAL = re.compile(r"(?i:\b(?:on|by|until|till|from|before|after|\w+day,?) the )\Z")
_VERBS = ("may", "mar", "march")
_OFFSETS = {
    "Z UTC GMT": "+0000",
    "BST CET MEZ": "+0100",
    "CEST MESZ EET": "+0200",
    "EEST MSK": "+0300",
    "IST": "+0530",
    "SGT HKT": "+0800",
    "JST KST": "+0900",
    "AEST": "+1000",
    "AEDT": "+1100",
    "EDT": "-0400",
    "EST CDT": "-0500",
    "CST MDT": "-0600",
    "MST PDT": "-0700",
    "PST": "-0800",
    "ET": "-0500 -0400",
    "CT": "-0600 -0500",
    "PT": "-0800 -0700",
}
_ZONES = {name: tuple(offsets.split()) for names, offsets in _OFFSETS.items() for name in names.split()}
_MORNING = (
    r"am|a\.m\.|in the morning|de la (?:mañana|madrugada)|du matin|morgens|vormittags|da manhã"
    r"|d(?:i|el) mattin[ao]|утра"
)
_LATER = (
    r"pm|p\.m\.|in the (?:afternoon|evening)|de la (?:tarde|noche)|du soir|de l'après-midi|abends"
    r"|nachmittags|da (?:tarde|noite)|di sera|del pomeriggio|вечера"
)
_HALF = rf"(?: Uhr| o'clock| heures?)? ?(?i:{_MORNING}|{_LATER})(?![A-Za-z])"
_HALF_BEFORE = re.compile(r"(?:上午|早上|凌晨|午前|朝|오전|(?P<later>下午|晚上|傍晚|午後|夜|夕方|오후)) ?\Z")
_IS_LATER = re.compile(_LATER, re.IGNORECASE)
_IS_NIGHT = re.compile("noche|noite|晚上|夜")
# The first time of "9-11 am" takes its half of the day from the second.
_UNTIL = r"(?: ?[-–] ?| (?:to|and|or|until|till|bis|und|a|y|à|et|e) (?:las )?)(?P<last>\d\d?)(?:[:.]\d\d)?"
_TIME = re.compile(
    r"(?P<iso>(?<=\dT))?(?P<hour>2[0-3]|[01]?\d)"
    rf"(?:(?<=12) noon|(?:[:h時点]|시 ?|\.(?=\d\d(?:{_HALF}| Uhr)))(?P<minute>[0-5]\d)(?!\d)[分분]?"
    rf"|[時点시](?![間간\d])(?P<thirty>半| ?반)?|(?=(?:{_UNTIL.replace('P<last>', ':')})?(?:{_HALF}| Uhr)))"
    rf"(?P<seconds>:[0-5]\d(?:\.\d++)?)?(?:(?P<half>{_HALF})|(?={_UNTIL}(?P<last_half>{_HALF})))?(?: Uhr)?"
    # After minutes alone, `-18:30` is the end of a range.
    r"(?:(?: \(?(?:UTC|GMT)|(?=\+)|(?(iso)|(?(seconds)|(?!))))"
    r"(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[03]0|45))?(?![\d:])"
    rf"| ?\(?(?P<zone>{'|'.join(_ZONES)})(?![A-Za-z]))?"
)
_DIGITS = re.compile(r"\d+")


def read_day(text: str, start: int, previous: Fact | None) -> Fact | None:
    """The day whose first digit is at `start`. It may begin with a month's name before that."""
    for pattern in _IN_DIGITS:
        if (found := pattern.match(text, start)) and (fact := _day(found[0], start, found.groupdict())):
            return fact
    floor = max(start - 20, previous.end if previous else 0)
    if (name := _NAME_BEFORE.search(text, floor, start)) and (month := _month(name[1])):
        found = _AFTER_NAME.match(text, start)
        if found and found[0]:
            return _day(text[name.start() : found.end()], name.start(), found.groupdict(), month)
    if (found := _DAY_FIRST.match(text, start)) and (month := _month(found["name"], found["year"])):
        return _day(found["day" if found["until"] else 0], start, found.groupdict(), month)
    if (found := _ORDINAL.match(text, start)) and (
        not found["noun"] or _BEFORE_ORDINAL.search(text, floor, start)
    ):
        return _day(text[start : found.end("day") + 2], start, found.groupdict())
    follows_day = previous and previous.end == start - 1 and previous.kind == "date" and not is_time(previous)
    if follows_day and (found := _END_OF_RANGE.match(text, start)):
        return _day(found[0], start, found.groupdict())
    return None


def read_time(text: str, start: int) -> Fact | None:
    """To the minute. `2:30` may be in the afternoon."""
    if not (found := _TIME.match(text, start)):
        return None
    hour, minute = int(found["hour"]), found["minute"] or ("30" if found["thirty"] else "00")
    before = None if text.isascii() else _HALF_BEFORE.search(text, max(0, start - 3), start)
    fact = Fact("date", "", found[0], start, symbols=_ZONES.get(found["zone"], ()))
    if found["sign"]:
        fact.symbols = (f"{found['sign']}{found['hours']:0>2}{found['minutes'] or '00'}",)
    if (half := before[0] if before else found["half"] or found["last_half"]) and hour <= 12:
        is_later = bool(before["later"] if before else _IS_LATER.search(half))
        passes_twelve = not before and found["last"] and hour % 12 > int(found["last"]) % 12
        is_turned = bool(passes_twelve or (hour == 12 and _IS_NIGHT.search(half)))
        hour = hour % 12 + (12 if is_later != is_turned else 0)
    elif hour < 12 and found["hour"][0] != "0" and not found["seconds"]:
        fact.readings = (f"{hour:02}:{minute}", f"{hour + 12}:{minute}")
    fact.value = f"{hour:02}:{minute}"
    return fact


def is_time(fact: Fact) -> bool:
    return fact.kind == "date" and ":" in fact.value


def shorter_forms(day: str) -> list[str]:
    """The same day without its year, and without its month too."""
    if "|" in day or day.count("-") < 2:
        return []
    return [f"-{day[-6:]}", f"---{day[-2:]}"]


def parts_of(value: str) -> list[str]:
    """The numbers by which a day or time is loosely quoted, as in "Tue 4" or "from 8 until 6.30"."""
    numbers = [int(part) for part in _DIGITS.findall(value)]
    if ":" not in value:
        return [str(number) for number in numbers]
    hour, minute = numbers
    return [f"{each}.{minute:02}".rstrip("0").rstrip(".") for each in (hour, hour % 12 or 12)]


def _month(name: str, year: str | None = None) -> int | None:
    """Many short names are other words too, so they need a year."""
    if name in _VERBS and not year:
        return None
    return MONTHS.get(name.lower()) or (SHORT_MONTHS.get(name.lower()) if year else None)


def _day(text: str, start: int, written: dict[str, str | None], month: int = 0) -> Fact | None:
    """`5/6/2024` has two readings, and `2024-13-40` none."""
    parts = {name: int(part) for name, part in written.items() if part and part.isdigit()}
    if 0 in parts.values():
        return None
    year = parts.get("year", 0)
    year += 2000 if 0 < year < 100 else 0
    orders = [(parts.get("month", month), parts.get("day", 0))]
    if "either" in parts:
        orders = [(parts["either"], parts["other"]), (parts["other"], parts["either"])]
    days = tuple(dict.fromkeys(filter(None, (_spelled(year, *order) for order in orders))))
    return Fact("date", "|".join(days), text, start, days) if days else None


def _spelled(year: int, month: int, day: int) -> str | None:
    try:
        whole = date(year or 2000, month or 1, day or 1).isoformat()
    except ValueError:
        return None
    if not month:
        return f"---{whole[-2:]}"
    return (whole if year else f"-{whole[4:]}")[: None if day else -3]
