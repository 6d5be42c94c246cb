"""Passing generated values on: the recording's in a sandbox's spelling, and the other way round."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple
from uuid import UUID

from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.sandbox.changes import column
from relive.stubs.sandbox.period import moment_in
from relive.stubs.sandbox.words import all_words, changed_words, occurrences, spelled
from relive.values.decoding import from_json_text
from relive.values.diff import Difference
from relive.values.names import name_words
from relive.values.paths import Path, field_of, leaves

_ID = {"id", "ids"}


class Reading(NamedTuple):
    """What a word in an argument is, when an earlier answer generated an equal one."""

    maker: str | None
    """The tool and field that generated it. None if it is a value of its own, such as an amount."""
    is_sure: bool


class Argument(NamedTuple):
    field: str
    label: str = ""
    """In a text, the word before."""


Readings = dict[tuple[str, str], Reading]


class Respelling:
    """`plain` are the words that are known to have another source than the sandbox's generators."""

    def __init__(self, plain: Iterable[str] = (), readings: Readings | None = None) -> None:
        self.made: dict[str, dict[str, str]] = {}
        """The counterparts of each recorded word, by their maker."""
        self.pairs: dict[tuple[str, str], None] = {}
        self.readings = dict(readings or {})
        self.from_stubs: set[str] = set()
        """The words that tools outside the sandbox answered."""
        self.known_as_recorded: set[str] = set()
        """The words that the agent was told in the recording's spelling, and so may use."""
        self.doubts: dict[str, None] = {}
        """The arguments in which the agent went against a reading that is not sure."""
        self._plain = set(plain)
        self._recorded: dict[str, list[str]] = defaultdict(list)
        self._lengths: set[int] = set()

    def learn(
        self, tool: str, answer: Any, changes: list[Difference], only: Container[str] | None = None
    ) -> None:
        """`changes` lead from this sandbox's answer to the recorded one. `only` are the generated words."""
        fixed = Counter(all_words(answer))
        for change in changes:
            for own, recorded in _with_url_parts(changed_words(change.old, change.new)):
                if only is not None and recorded not in only:
                    continue
                fixed[recorded] -= 1
                self.made.setdefault(recorded, {})[f"{tool} {column(change.path)}"] = own
                self._recorded[own] += [] if (own, recorded) in self.pairs else [recorded]
                self.pairs[own, recorded] = None
                self._lengths |= {len(own), len(recorded)}
        self._plain.update(+fixed)

    def note_stubbed(self, answer: Any, arguments: Any) -> None:
        """Note the answer of a tool outside the sandbox, less what it only repeats."""
        words = set(all_words(answer)) - set(all_words(arguments))
        self.from_stubs |= words
        self._plain |= words

    def to_sandbox(self, arguments: Any, *, only_known: bool = False) -> Any:
        def counterpart(word: str, place: Argument) -> str:
            if only_known and word not in self.known_as_recorded:
                return word
            if (place.field, word) not in self.readings:
                self.readings[place.field, word] = self._read(word, place, arguments)
            maker = self.readings[place.field, word].maker
            return word if maker is None else self._made_by(word, maker)

        return self._respelled(arguments, self.made, counterpart)

    def as_recorded(self, arguments: Any) -> Any:
        return self._respelled(arguments, self._recorded.keys() | self.made.keys(), self._recorded_word)

    def _recorded_word(self, word: str, place: Argument) -> str:
        for recorded in self._recorded.get(word, ()):
            if not is_ambiguous(recorded) and (not is_ambiguous(word) or PLACEHOLDER.fullmatch(recorded)):
                return recorded
            if (reading := self.readings.get((place.field, recorded))) is None:
                continue
            if reading.maker is not None and self.made[recorded].get(reading.maker, word) == word:
                return recorded
            if not reading.is_sure:
                self.doubts[place.field] = None
                return recorded
        if word not in self.made or word in self.known_as_recorded or PLACEHOLDER.fullmatch(word):
            return word
        # It is the recording's own id, for which this sandbox has made another.
        reading = self.readings.get((place.field, word), Reading(None, True))
        if not is_ambiguous(word) or (reading.maker and reading.is_sure):
            return f"{word} (not this sandbox's)"
        if reading.maker:
            self.doubts[place.field] = None
        return word

    def _read(self, word: str, place: Argument, arguments: Any) -> Reading:
        """It is the generated value if it can have come from nowhere else, or is named after its maker."""
        if not is_ambiguous(word):
            return Reading(next(reversed(self.made[word])), True)
        holders = {_name(path) for path, value in leaves(arguments) if spelled(value) == word}
        rivals = set() if place.label else holders - {place.field}
        is_sole = word not in self._plain and not rivals
        if maker := self._namesake(word, place.label) or self._namesake(word, place.field):
            return Reading(maker, is_sole and word.isdecimal())
        is_passed_on = any(field == place.field and each.maker for (field, _), each in self.readings.items())
        # One digit is too often a quantity to be taken for an id under any name.
        may_be_id = len(word) > 1 or not _ID.isdisjoint(name_words(place.field))
        if (is_sole and may_be_id) or (is_passed_on and not place.label):
            return Reading(next(reversed(self.made[word])), is_sole and word.isdecimal() and len(word) > 3)
        return Reading(None, any(self._namesake(word, rival) for rival in rivals))

    def _namesake(self, word: str, name: str) -> str | None:
        """The maker that a name such as `ticket_id` points to, such as `open_ticket`."""
        wanted = {each.removesuffix("s") for each in name_words(name) if each not in _ID}
        for maker in self.made[word]:
            if wanted and wanted <= {each.removesuffix("s") for each in name_words(maker)}:
                return maker
        return None

    def _made_by(self, word: str, maker: str) -> str:
        return self.made[word].get(maker) or next(reversed(self.made[word].values()))

    def _respelled(
        self, value: Any, known: Any, change: Callable[[str, Argument], str], path: Path = ()
    ) -> Any:
        if not known:
            return value
        if type(value) is dict:
            return {
                self._respelled(key, known, change, path): self._respelled(item, known, change, (*path, key))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(self._respelled(item, known, change, path) for item in value)
        if (text := spelled(value)) in known and type(value) is not bool:
            return _like(value, change(text, Argument(_name(path))))
        if type(value) is not str:
            return value
        pieces, end = [], 0
        for start, word in occurrences(value, known, self._lengths):
            label = ["", *name_words(value[max(start - 40, 0) : start])][-1]
            pieces += [value[end:start], change(word, Argument(_name(path), label or " "))]
            end = start + len(word)
        return "".join([*pieces, value[end:]])


def is_ambiguous(word: str) -> bool:
    """A number is also an amount, and a time is also one that someone chose."""
    return word.replace(".", "", 1).isdecimal() or moment_in(word) is not None


def _name(path: Path) -> str:
    return ("", *field_of(path))[-1]


def _with_url_parts(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """An agent may take an id out of a URL."""
    split = [(one.split("/"), other.split("/")) for one, other in pairs if "/" in one]
    parts = (pair for one, other in split if len(one) == len(other) for pair in zip(one, other, strict=True))
    return [pair for pair in (*pairs, *parts) if pair[0] != pair[1] and all(pair)]


def _like(value: Any, word: str) -> Any:
    """The word as a value of the same type, if it can be one."""
    if word == spelled(value):
        return value
    try:
        if type(value) is UUID:
            return UUID(word)
        if hasattr(value, "fromisoformat"):
            return value.fromisoformat(word)
    except ValueError:
        return word
    return word if type(value) is str else from_json_text(word)
