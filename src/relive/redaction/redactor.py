"""Masking secrets. Placeholders are numbered in order of appearance, so they reveal nothing."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from relive.data.recording import RecordingData
from relive.redaction.argument_lists import in_written_lists
from relive.redaction.json_spans import looks_like_json, spans_in_json
from relive.redaction.kept_fields import field_key, is_keep_entry, kept_names
from relive.redaction.known_secrets import KnownSecrets
from relive.redaction.notes import describe, kept_fields, with_kept_fields
from relive.redaction.personal_data import KINDS, cards, finder, is_phone_field
from relive.redaction.placeholders import PLACEHOLDER, PREFIX, placeholder
from relive.redaction.printed_values import in_printed_values
from relive.redaction.secret_names import is_plain_value
from relive.redaction.secret_places import DATA, KEPT, STRUCTURE, UNNAMED, Place, SecretFrom, Walk
from relive.redaction.secret_shapes import find_credentials, in_escaped_lines, under_name
from relive.redaction.spans import Span

_LAST_NUMBER = 999_999_999

_Recording = TypeVar("_Recording", bound=RecordingData)


class Redactor:
    """Masks any number of values with one numbering.

    `extra` holds "email", "phone", "card", "keep:FIELD" or regular expressions. `number` gives a value's
    placeholder number (up to 9 digits), for a caller whose numbering must outlast this object.
    """

    def __init__(self, extra: Iterable[str] = (), number: Callable[[str], int] | None = None) -> None:
        entries = (extra,) if isinstance(extra, str) else tuple(extra)
        self._extra = tuple(entry for entry in entries if not is_keep_entry(entry))
        self._kept_names = kept_names(entries)
        self._kept = frozenset(map(field_key, self._kept_names))
        self._kept_values: set[str] = set()
        self._finders = [finder(entry) for entry in self._extra]
        self._number = number
        self._kinds: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        self._highest: dict[str, int] = {}
        self._known = KnownSecrets()
        self._clean: set[str] = set()
        self._masked: list[tuple[Place, str]] = []

    def learn(self, value: Any) -> None:
        """Note a value's secrets, so that they are also masked where nothing marks them."""
        self._clean = set()
        self._read(value)

    def know(self, secret: str, mask: str) -> None:
        """Mask `secret` with a placeholder that it already has in a recording."""
        found = PLACEHOLDER.fullmatch(mask)
        self._masks[secret] = mask
        self._kinds[secret] = found[1] if found else "secret"
        self._known.add(secret, self._kinds[secret])
        self._reserve(mask)

    def text(self, text: str) -> str:
        masked: str = self.value(text)
        return masked

    def value(self, value: Any) -> Any:
        """A masked copy of a plain value or a model struct."""
        # All of it is read first: a secret may be marked, or a number taken, only further on.
        self._clean = set()
        copy = self._read(value)
        return self.mask_learned(value) if self._kinds else copy

    @property
    def secrets(self) -> list[str]:
        """Those that it has learned, for `add_secrets` of a redactor that has another part of the data."""
        return [value for value, kind in self._kinds.items() if kind == "secret"]

    def add_secrets(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            self._kinds[secret] = "secret"
            self._known.add(secret, "secret")

    def mask_learned(self, value: Any) -> Any:
        """A masked copy of the value that `learn` was last given."""
        self._masked = []
        return Walk(self._mask, self._kept).copy(value)

    def keep_as_in(self, recording: RecordingData) -> None:
        self._kept |= {field_key(name) for name in kept_fields(recording.redaction)}

    def _read(self, value: Any) -> Any:
        if isinstance(value, RecordingData):
            self.keep_as_in(value)
        return Walk(self._note, self._kept, self._clean).copy(value)

    def _note(self, value: Any, role: str, place: Place) -> Any:
        if type(value) is str and value in self._clean and role in UNNAMED:
            return value
        text = _readable(value, role)
        if type(text) is str and "[" in text and PREFIX in text:
            self._reserve(text)
        spans = self._find(text, role, place, False)
        for span in spans:
            if self._kinds.get(span.value) not in (span.kind, "secret"):
                self._kinds[span.value] = span.kind
                if span.kind == "secret":
                    self._known.add(span.value, span.kind)
        if not spans and type(text) is str and not self._finders and role in UNNAMED:
            self._clean.add(text)
        return value

    def _mask(self, value: Any, role: str, place: Place) -> Any:
        text = _readable(value, role)
        if type(text) is str and role in UNNAMED and text in self._clean and not self._known.find(text):
            return value
        if not (spans := self._find(text, role, place, True)):
            return value
        parts, position, text = [], 0, str(text)
        for span in spans:
            mask = self._placeholder(span)
            self._masked.append((place, mask))
            parts += [text[position : span.start], span.quote, mask, span.quote]
            position = span.end
        masked = "".join(parts) + text[position:]
        return masked.encode() if type(value) is bytes else masked

    def _find(self, value: Any, role: str, place: Place, known: bool) -> list[Span]:
        """What to mask in one text or number, in order and, once all is `known`, without overlaps."""
        if role == KEPT:
            if type(value) is str:
                self._kept_values.add(value)
            return []
        if type(value) is not str:
            return self._in_number(value, role, place, known)
        is_named = role not in UNNAMED and PREFIX not in value
        if is_named and type(role) is not SecretFrom and (spans := under_name(role, value)):
            return spans
        spans, has_names = find_credentials(value, self._kept) if len(value) > 6 else ([], False)
        if is_named and type(role) is SecretFrom:
            spans.append(Span(role.start, len(value), value[role.start :]))
        if "," in value and (has_names or ("-" in value and ('"-' in value or "'-" in value))):
            spans += in_written_lists(value, self._kept)
        if known:
            spans += [span for span in self._known.find(value) if role != STRUCTURE or span.kind == "secret"]
        finders = self._finders if role != STRUCTURE else ()
        # An escape may hide any shape, so such JSON is always decoded.
        if (spans or has_names or finders or "\\" in value) and looks_like_json(value):
            inner = spans_in_json(value, partial(self._find, known=known), self._kept)
            if inner is not None:
                return inner
        if has_names:
            spans += in_printed_values(value, self._kept)
        if "\\n" in value:
            starts = {span.start for span in spans}
            spans += (span for span in in_escaped_lines(value, self._kept) if span.start not in starts)
        if finders:
            asked = [span for find in finders for span in find(value)]
            if "phone" in self._extra and place and is_phone_field(place[1], value):
                asked.insert(0, Span(0, len(value), value, "phone"))
            if not known:
                # A secret must be learned also where a longer match covers it: `user:password@host`.
                return _apart(spans, value) + _apart(asked, value)
            spans += asked
        if self._kept_values:
            # Masked in a prompt and kept in a call, one value would read as two.
            spans = [span for span in spans if span.value not in self._kept_values]
        return _apart(spans, value) if spans else spans

    def _in_number(self, value: Any, role: str, place: Place, known: bool) -> list[Span]:
        if type(value) is bytes or role == STRUCTURE or (type(value) is int and value.bit_length() > 4096):
            return []
        if role not in UNNAMED and (spans := under_name(role, str(value))):
            return spans
        if type(value) is float or not (known or self._extra) or len(text := str(value)) < 6:
            return []
        if known and self._kinds.get(text) == "secret":
            return [Span(0, len(text), text)]
        if "phone" in self._extra and place and is_phone_field(place[1], text):
            return [Span(0, len(text), text, "phone")]
        return list(cards(text)) if "card" in self._extra and role == DATA and text.isdigit() else []

    def _reserve(self, text: str) -> None:
        for kind, number in PLACEHOLDER.findall(text):
            self._highest[kind] = max(self._highest.get(kind, 0), int(number))

    def _placeholder(self, span: Span) -> str:
        if span.value not in self._masks:
            kind = self._kinds.get(span.value, span.kind)
            if self._number:
                number = self._number(span.value)
            else:
                number = self._highest[kind] = self._highest.get(kind, 0) % _LAST_NUMBER + 1
            self._masks[span.value] = placeholder(kind, number)
        return self._masks[span.value]


def _readable(value: Any, role: str) -> Any:
    if type(value) is not bytes:
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value if role in UNNAMED else value.decode("latin-1")


def _apart(spans: list[Span], text: str) -> list[Span]:
    """The first and longest of spans that overlap, and none that touches a placeholder."""
    taken = [found.span() for found in PLACEHOLDER.finditer(text)] if PREFIX in text else []
    ends = [end for _, end in taken]
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        after = bisect_right(ends, span.start)
        if (after < len(taken) and taken[after][0] < span.end) or span.value.startswith(PREFIX[:-1]):
            continue
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end and span.kind == "secret":
            kept.append(span._replace(start=kept[-1].end))
    return kept


def redact_recording(
    recording: _Recording, extra: Iterable[str] = (), secrets: Iterable[str] = ()
) -> _Recording:
    """A masked copy of a recording, which lists what was masked. Masking it again changes nothing."""
    redactor = Redactor(extra)
    if secrets:
        # A password may be a word of a tool's name, and no call would match the masked name.
        tools = " ".join({call.name for call in recording.tool_calls()})
        redactor.add_secrets(each for each in secrets if not (each in tools and is_plain_value(each)))
    masked: _Recording = redactor.value(recording)
    if redactor._masked:
        kinds = ["secret", *(entry if entry in KINDS else "custom" for entry in redactor._extra)]
        masked.redaction = describe(masked.redaction, redactor._masked, kinds)
    masked.redaction = with_kept_fields(masked.redaction, redactor._kept_names)
    return masked
