"""`ignore`: arguments that are made up anew for each call, and mean nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from functools import lru_cache
from typing import Any

from relive.authoring.learn.learner import MOST_REMEMBERED
from relive.authoring.learn.proposal import Proposal
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.messages.message import calls_in
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.names import name_words
from relive.values.paths import field_of, leaves, parse, spell

# The id of a record that the application supplies looks just as new, so it takes a name as well.
_NONCE = re.compile(r"(?:x |client |request )?(?:nonce|(?:idempoten|dedup)\w*(?: \w+)?)")
_TRACING_ID = re.compile(r"(?:x |client )?(?:request|req|trace|span|correlation|call) id")
_CALL_ID = re.compile(r"(?:tool|function) (?:call|use) id|toolcall id")
_TOKEN = re.compile(r"[\w:.+/=-]{8,200}", re.ASCII)
_RANDOM = re.compile(r"\d[a-zA-Z]+\d|\d{8}|[a-z][A-Z]+[a-z]+[A-Z]|\b(?=[a-f]*\d)[0-9a-f]{8}")
_PIECE = re.compile(r"[A-Za-z0-9]+")
_WHOLE = re.compile(r"[\w-]+")

_Field = tuple[str, ...]


class Nonces:
    """One value that is not generated, was told to the agent, comes again or is read back rules it out."""

    def __init__(self) -> None:
        self._fresh: dict[str, Counter[_Field]] = defaultdict(Counter)
        self._meaningful: set[tuple[str, _Field]] = set()
        self._earlier: set[int] = set()
        self._on_every_call: set[_Field] = set()
        """Each call of a session had its own, whatever the tool. So it names the call, and no record."""
        self._calls: Counter[str] = Counter()
        self._own_ids: dict[str, Counter[_Field]] = defaultdict(Counter)
        """How often an argument was the id that the model gave the call itself."""
        self._on_every_command: set[_Field] = set()

    def add(self, recording: Recording, calls: list[Observation], shells: Container[str] = ()) -> None:
        """`shells` are the tools that run command lines. An id beside a command may have any name."""
        self._add_own_ids(recording, calls)
        found = [
            (call, field, str(value))
            for call in calls
            for path, value in leaves(call.input)
            if value is not None and (field := field_of(path))
            if _kind(field[-1]) or (call.name in shells and name_words(field[-1])[-1:] == ["id"])
        ]
        if not found:
            return
        mentions = _mentions(recording, calls)
        for call, field, value in found:
            is_new = hash(value) not in self._earlier and mentions[_longest_piece(value)] == 1
            # Some models only count their calls, as in `call_0`.
            is_fresh = mentions[value] == 1 if _kind(field[-1]) is _CALL_ID else False
            if (is_fresh or (looks_random(value) and is_new)) and (
                _kind(field[-1]) is _NONCE or len(call.input) > 1
            ):
                self._fresh[call.name][field] += 1
            else:
                self._meaningful.add((call.name, field))
        if len(self._earlier) < MOST_REMEMBERED:
            self._earlier.update(hash(value) for _, _, value in found)
        if len({call.name for call in calls}) > 1:
            times = Counter(field for _, field, _ in found)
            self._on_every_call.update(field for field in times if times[field] == len(calls))
        beside_commands = Counter(field for call, field, _ in found if call.name in shells)
        self._on_every_command.update(field for field, times in beside_commands.items() if times > 1)

    def proposal(self, tool: str, language: str | None = None) -> Proposal | None:
        """`language` is "sql" or "shell" for a tool that runs statements."""
        reasons = {
            field: f"had a generated value that nothing else mentions in {count(times, 'call')}"
            for field, times in self._fresh[tool].items()
            if (tool, field) not in self._meaningful and self._names_the_call(tool, field, language)
        }
        for field, times in self._own_ids[tool].items():
            if times == self._calls[tool]:
                reasons[field] = f"was the call's own id in {count(times, 'call')}"
        found = {spell(field): reason for field, reason in reasons.items() if parse(spell(field)) == field}
        evidence = "; ".join(f"{path} {reason}" for path, reason in found.items())
        return Proposal(list(found), evidence) if found else None

    def _add_own_ids(self, recording: Recording, calls: list[Observation]) -> None:
        self._calls.update(call.name for call in calls)
        asked = {(each.name, each.id) for step in recording.generations() for each in calls_in(step.output)}
        found = [
            (call, field_of(path), value)
            for call in calls
            for path, value in leaves(call.input)
            if path and type(value) is str and not value.isdigit() and len(call.input) > 1
            if (value == call.call_id if call.call_id else (call.name, value) in asked)
        ]
        # A log may use a record's id as the call's.
        mentions = _mentions(recording, calls) if found else Counter()
        for call, field, value in found:
            self._own_ids[call.name][field] += mentions[value] < 2

    def _names_the_call(self, tool: str, field: _Field, language: str | None) -> bool:
        """In `approve_request`, a `request_id` names what is approved."""
        if (kind := _kind(field[-1])) is None:
            return language == "shell" and field in self._on_every_command
        # A statement says itself what it is about, unless this is one of its parameters.
        if kind is not _TRACING_ID or language == "shell" or (language and len(field) == 1):
            return True
        subject = name_words(field[-1])[-2]
        return field in self._on_every_call and subject not in tool.lower()


def is_named_like_nonce(argument: str, value: Any) -> bool:
    """It also has the looks of one."""
    return _kind(argument) is not None and looks_random(str(value))


def are_unmentioned(values: list[Any], recording: Recording, calls: list[Observation]) -> bool:
    """Each is only in its own call of the session, and in the answer to that."""
    mentions = _mentions(recording, calls)
    return all(mentions[_longest_piece(str(value))] == 1 for value in values)


@lru_cache(4096)
def _kind(argument: str) -> re.Pattern[str] | None:
    words = " ".join(name_words(argument))
    return next((kind for kind in (_NONCE, _TRACING_ID, _CALL_ID) if kind.fullmatch(words)), None)


def looks_random(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value) and _RANDOM.search(value))


def _mentions(recording: Recording, calls: list[Observation]) -> Counter[str]:
    """How many parts of a session have each piece. A call, its answer and its retries are one part."""
    parts: dict[Any, list[Any]] = defaultdict(list)
    parts["words"] = [recorded_instructions(recording), [[t.input, t.output] for t in recording.traces]]
    for call in calls:
        parts[call.name, value_key(call.input)] += [call.input, call.output]
    texts = (" ".join(f"{path} {value}" for path, value in leaves(p, opening=True)) for p in parts.values())
    return Counter(piece for text in texts for piece in {*_PIECE.findall(text), *_WHOLE.findall(text)})


def _longest_piece(value: str) -> str:
    return max(_PIECE.findall(value), key=len, default="")
