"""What is masked on request: e-mail addresses, phone and card numbers, and the user's own patterns."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from relive.data.errors import SuiteError
from relive.redaction.secret_shapes import WORD_START
from relive.redaction.spans import Span, compiled

Finder = Callable[[str], Iterator[Span]]

_DOMAIN = r"(?:@|%40)(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}"
_PHONE = (
    rf"(?a)(?=[\d(+]){WORD_START}(?<![+/])(?<!\d[.:])"
    r"(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|\(?0[1-9]\d{0,3}\)?[ -]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4})(?!\w|[.-]\d)"
)
_CARD = (
    rf"(?a)(?=[2-6]){WORD_START}(?<!\d\.)"
    r"(?=(\d{13,19}|\d{4}([ -])(?:\d{6}\2\d{4,5}|\d{4}\2\d{4}\2\d{4}))(?!\w|[.-]\d))"
)


def _emails(text: str) -> Iterator[Span]:
    if "@" not in text and "%40" not in text:
        return
    for domain in compiled(_DOMAIN).finditer(text):
        before = text[max(0, domain.start() - 64) : domain.start()]
        # Read backwards from the @, stopping short of an escape such as `\n` or `%20`.
        if local := compiled(r"(?:(?![nrt]\\|[0-9A-F]{2}%)[\w.+-]|(?<=\w)'(?=\w)|B2%)+").match(before[::-1]):
            start = domain.start() - local.end()
            address = text[start : domain.end()].replace("%40", "@").replace("%2B", "+")
            yield Span(start, domain.end(), address, "email")


def _phones(text: str) -> Iterator[Span]:
    return (Span(*found.span(), found[0], "phone") for found in compiled(_PHONE).finditer(text))


def cards(text: str) -> Iterator[Span]:
    for found in compiled(_CARD).finditer(text):
        digits = [int(digit) for digit in found[1][::-1] if digit.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            yield Span(*found.span(1), found[1], "card")


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    return (Span(*found.span(), found[0], "custom") for found in pattern.finditer(text) if found[0])


KINDS: dict[str, Finder] = {"email": _emails, "phone": _phones, "card": cards}


def finder(entry: str) -> Finder:
    try:
        # As a pattern it would be valid, and would silently mask nothing.
        if entry not in KINDS and compiled(r"(?i)((e-?mail|phone|card)s?[ ,]*)+").fullmatch(entry):
            raise SuiteError(f"cannot redact {entry!r}; give email, phone and card so spelled, one at a time")
        return KINDS.get(entry) or partial(_matches, re.compile(entry))
    except (re.error, TypeError) as error:
        raise SuiteError(
            f"a redaction pattern is not a regular expression ({error}); give email, phone, card or a pattern"
        ) from None


def is_phone_field(name: object, value: str) -> bool:
    """Bare digits could be any number, so they count only under a name that says what they are."""
    return bool(
        isinstance(name, str)
        and compiled(r"\+?[\d ().-]{7,20}").fullmatch(value)
        and compiled(r"(?i)(?:phone|mobile|\btel|fax)[_ -]?(?:number|no)?$").search(name)
    )
