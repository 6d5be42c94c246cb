"""`ignore`: arguments that are made up anew for each call, and mean nothing."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

from relive.authoring.learn.proposal import Proposal
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.names import name_words
from relive.values.paths import field_of, leaves, parse, spell

# The id of a record that the application supplies looks just as new, so it takes a name as well.
_NONCE = re.compile(r"(?:x |client |request )?(?:nonce|(?:idempoten|dedup)\w*(?: \w+)?)")
_TRACING_ID = re.compile(r"(?:x |client )?(?:request|req|trace|span|correlation) id")
_TOKEN = re.compile(r"[\w:.+/=-]{8,200}", re.ASCII)
_RANDOM = re.compile(r"\d[a-zA-Z]+\d|\d{8}|[a-z][A-Z]+[a-z]+[A-Z]|\b(?=[a-f]*\d)[0-9a-f]{8}")
_PIECE = re.compile(r"[A-Za-z0-9]+")
_MOST_REMEMBERED = 100_000

_Field = tuple[str, ...]


class Nonces:
    """One value that is not generated, was told to the agent, comes again or is read back rules it out."""

    def __init__(self) -> None:
        self._fresh: dict[str, Counter[_Field]] = defaultdict(Counter)
        self._meaningful: set[tuple[str, _Field]] = set()
        self._earlier: set[int] = set()
        self._on_every_call: set[_Field] = set()
        """Each call of a session had its own, whatever the tool. So it names the call, and no record."""

    def add(self, recording: Recording, calls: list[Observation]) -> None:
        found = [
            (call, field, str(value))
            for call in calls
            for path, value in leaves(call.input)
            if value is not None and (field := field_of(path)) and _kind(field[-1])
        ]
        if not found:
            return
        mentions = _mentions(recording, calls)
        for call, field, value in found:
            is_generated = _TOKEN.fullmatch(value) and _RANDOM.search(value)
            is_new = hash(value) not in self._earlier and mentions[_longest_piece(value)] == 1
            if is_generated and is_new and (_kind(field[-1]) is _NONCE or len(call.input) > 1):
                self._fresh[call.name][field] += 1
            else:
                self._meaningful.add((call.name, field))
        if len(self._earlier) < _MOST_REMEMBERED:
            self._earlier.update(hash(value) for _, _, value in found)
        if len({call.name for call in calls}) > 1:
            times = Counter(field for _, field, _ in found)
            self._on_every_call.update(field for field in times if times[field] == len(calls))

    def proposal(self, tool: str) -> Proposal | None:
        fresh = {
            spell(field): times
            for field, times in self._fresh[tool].items()
            if (tool, field) not in self._meaningful
            and parse(spell(field)) == field
            and (_kind(field[-1]) is _NONCE or self._names_the_call(tool, field))
        }
        evidence = (
            f"{path} had a generated value that nothing else mentions in {count(times, 'call')}"
            for path, times in fresh.items()
        )
        return Proposal(list(fresh), "; ".join(evidence)) if fresh else None

    def _names_the_call(self, tool: str, field: _Field) -> bool:
        """In `approve_request`, a `request_id` names what is approved."""
        subject = name_words(field[-1])[-2]
        return field in self._on_every_call and subject not in tool.lower()


@lru_cache(4096)
def _kind(argument: str) -> re.Pattern[str] | None:
    words = " ".join(name_words(argument))
    return next((kind for kind in (_NONCE, _TRACING_ID) if kind.fullmatch(words)), None)


def _mentions(recording: Recording, calls: list[Observation]) -> Counter[str]:
    """How many parts of a session have each piece. A call, its answer and its retries are one part."""
    parts: dict[Any, list[Any]] = defaultdict(list)
    parts["words"] = [recorded_instructions(recording), [[t.input, t.output] for t in recording.traces]]
    for call in calls:
        parts[call.name, value_key(call.input)] += [call.input, call.output]
    texts = (" ".join(f"{path} {value}" for path, value in leaves(p, opening=True)) for p in parts.values())
    return Counter(piece for text in texts for piece in set(_PIECE.findall(text)))


def _longest_piece(value: str) -> str:
    return max(_PIECE.findall(value), key=len, default="")
