"""`ignore`: the fields of a context that are new in each run, or in which the tools only keep count."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from relive.authoring.learn.learner import MOST_REMEMBERED
from relive.authoring.learn.nonces import looks_random
from relive.authoring.learn.proposal import Proposal
from relive.data import times
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.values.context import (
    CONTEXT,
    FieldChange,
    Fields,
    as_shown,
    carried_paths,
    changes_of,
    context_of,
    value_at,
)
from relive.values.diff import ABSENT
from relive.values.keys import same
from relive.values.names import name_words
from relive.values.paths import Path, leaves, parse, spell
from relive.verdict.nearest import is_time_near

# A user's id looks just as new, so it takes a name as well.
_OF_ONE_RUN = re.compile(
    r"(?:\w+ )?(?:nonce|(?:idempoten|dedup)\w*(?: \w+)?"
    r"|(?:request|req|trace|span|correlation|run|invocation|session|thread|conversation) (?:id|uuid))"
)
_SHORTEST_REPLY = 20
# Further in, a key is likely a record's id.
_DEEPEST = 2

_GENERATED = "had a generated value in each session, which no message or argument mentions"
_CLOCK = "held the time of the session"
_REPLIES = "holds the agent's own replies"
_COUNTER = "is a number that the tools only count up"
_CACHE = "only gains the tools' own answers"
_LOG = "is only added to, also by this tool"
_STORE = "is a collection of the tools' own that outlives a session"


class ContextFields:
    """One value or one change of another kind rules a field out."""

    def __init__(self) -> None:
        self._values: dict[Path, set[str | None]] = defaultdict(set)
        self._changes: dict[Path, set[str | None]] = defaultdict(set)
        self._adders: dict[Path, set[str]] = defaultdict(set)
        self._carried: set[Path] = set()
        self._with_replies: set[Path] = set()
        self._fields_of: dict[str, set[Any]] = defaultdict(set)
        self._earlier: set[int] = set()

    def add(self, recording: Recording, calls: list[Observation]) -> None:
        found = [(call, fields) for call in calls if (fields := context_of(call)) is not None]
        if not found:
            return
        said = [[turn.input, turn.output] for turn in recording.traces]
        told = "\n".join(str(each) for _, each in leaves([said, [call.input for call in calls]]))
        replies = [turn.output for turn in recording.traces if type(turn.output) is str]
        replies = [each for each in replies if len(each) >= _SHORTEST_REPLY]
        moments = [times.to_nanos(each) for each in (recording.traces[0].start_time,) if each]
        generated: set[int] = set()
        for call, fields in found:
            self._fields_of[call.name].update(fields)
            self._carried.update(carried_paths(fields))
            now = [*moments, *([times.to_nanos(call.start_time)] if call.start_time else [])]
            for path, value in leaves(as_shown(fields)):
                if type(value) is str and any(reply in value for reply in replies):
                    self._with_replies.add(path[:1])
                if value is not None and len(path) <= _DEEPEST and all(type(step) is str for step in path):
                    self._values[path].add(self._kind_of(path, value, told, now, generated))
            for change in changes_of(call) or ():
                path, kind = _kind_of_change(change, call, fields)
                self._changes[path].add(kind)
                self._adders[path].add(call.name)
        if len(self._earlier) < MOST_REMEMBERED:
            self._earlier |= generated

    def _kind_of(self, path: Path, value: Any, told: str, now: list[int], generated: set[int]) -> str | None:
        if any(is_time_near(value, each) for each in now):
            return _CLOCK
        if not (_OF_ONE_RUN.fullmatch(" ".join(name_words(path[-1]))) and looks_random(text := str(value))):
            return None
        generated.add(hash(text))
        return None if hash(text) in self._earlier or text in told else _GENERATED

    def proposal(self, tool: str) -> Proposal | None:
        found = {
            spell((CONTEXT, *path)): why
            for path, why in self._reasons(tool)
            if path[0] in self._fields_of[tool] and parse(spell(path)) == path and "*" not in path
        }
        found = {
            path: why for path, why in found.items() if not any(path.startswith(f"{each}.") for each in found)
        }
        evidence = "; ".join(f"{path} {why}" for path, why in sorted(found.items()))
        return Proposal(sorted(found), evidence) if found else None

    def _reasons(self, tool: str) -> Iterator[tuple[Path, str]]:
        for path, kinds in self._values.items():
            # In `approve_request`, a `request_id` names what is approved.
            is_subject = kinds == {_GENERATED} and name_words(path[-1])[-2:][0] in tool.lower()
            if kinds in ({_CLOCK}, {_GENERATED}) and not is_subject:
                yield path, str(*kinds)
        yield from ((path, _REPLIES) for path in self._with_replies)
        for path, kinds in self._changes.items():
            if kinds in ({_COUNTER}, {_CACHE}):
                yield path, str(*kinds)
            elif kinds <= {_CACHE, _LOG} and tool in self._adders[path]:
                # What only others add to may be a cart, on which this tool acts.
                yield path, _LOG
            elif kinds <= {_CACHE, _LOG, _STORE} and any(each[: len(path)] == path for each in self._carried):
                yield path, _STORE


def _kind_of_change(change: FieldChange, call: Observation, before: Fields) -> tuple[Path, str | None]:
    """The field that it belongs to. A position, or a key that the call named, is a place in a collection."""
    named = {str(each) for _, each in leaves([call.input, call.output], opening=True)}
    old = value_at(before, change.path)
    for at, step in enumerate(change.path[1:], 1):
        if type(step) is not str or step in named:
            if old is not ABSENT or at + 1 < len(change.path):
                return change.path[:at], _STORE
            is_answer = not change.is_appended and same(as_shown(change.value), call.output)
            return change.path[:at], _CACHE if is_answer else _LOG
    return change.path, _COUNTER if type(old) is type(
        change.value
    ) is int and change.value == old + 1 else None
