"""One recording as the learners see it: its calls, and what became of their answers."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.stubs.tools.recorded import RecordedWorld
from relive.values.failures import looks_failed
from relive.values.names import name_words
from relive.values.paths import leaves
from relive.values.text.facts import Fact, KnownFacts, find_facts, texts_in

_WORD = re.compile(r"[^\W\d_]+")
_QUOTED_WORDS = 4
_SHORTEST_QUOTE = 4


class Session:
    def __init__(self, recording: Recording, tools: dict[str, ToolSettings]) -> None:
        self.recording = recording
        self.tools = tools
        self.calls = [call for call in RecordedWorld(recording, tools=tools).own.calls if not call.fetched]
        self.reads = [call for call in self.calls if not call.writes and has_answer(call)]
        self.written = frozenset(call.name for call in self.calls if call.writes and not call.failed)
        """The tools that made a successful write."""
        self.kind = self.written or frozenset(call.name for call in self.calls[:1])
        """Equal for sessions that did the same."""

    @cached_property
    def first_writes(self) -> list[tuple[RecordedCall, list[RecordedCall]]]:
        """The first call of each tool that writes, with the calls before it."""
        first = {call.name: at for at, call in reversed(list(enumerate(self.calls))) if call.writes}
        return [(self.calls[at], self.calls[:at]) for at in sorted(first.values())]

    @cached_property
    def answer_facts(self) -> dict[str, KnownFacts]:
        """What each tool that reads has said."""
        known: dict[str, KnownFacts] = {}
        for call in self.calls:
            if not call.writes:
                known.setdefault(call.name, KnownFacts()).add(
                    [call.observation.output, call.observation.error]
                )
        return known

    @cached_property
    def used_by_replies(self) -> set[str]:
        """The reads that are the only source of a fact or of some words in a reply."""
        told = KnownFacts()
        used: set[str] = set()
        for turn in self.recording.traces:
            told.add(turn.input)
            used |= self._only_sources([fact for fact in find_facts(turn.output) if fact not in told])
        asked = set(_runs([turn.input for turn in self.recording.traces]))
        replied = set(_runs([turn.output for turn in self.recording.traces])) - asked
        quoted = {(call.name, run) for call in self.reads for run in _quotable(call.observation.output)}
        sources = Counter(run for _, run in quoted)
        return used | {name for name, run in quoted if run in replied and sources[run] == 1}

    @cached_property
    def sources_of_calls(self) -> dict[str, set[str]]:
        """For each tool, the reads that were the only source so far of a fact that it was passed."""
        told, turn = KnownFacts(), -1
        answered: dict[str, KnownFacts] = {}
        used: dict[str, set[str]] = {}
        for call in self.calls:
            told.add([each.input for each in self.recording.traces[turn + 1 : call.turn + 1]])
            turn = call.turn
            for fact in find_facts(list(call.fields.values())):
                sources = [name for name, known in answered.items() if fact in known]
                if len(sources) == 1 and sources != [call.name] and fact not in told:
                    used.setdefault(call.name, set()).update(sources)
            if not call.writes:
                answered.setdefault(call.name, KnownFacts()).add(call.observation.output)
        return used

    def _only_sources(self, facts: list[Fact]) -> set[str]:
        sources = (
            [name for name, known in self.answer_facts.items() if fact in known] for fact in set(facts)
        )
        return {names[0] for names in sources if len(names) == 1}


def has_answer(call: RecordedCall) -> bool:
    return call.observation.captured and not call.failed and not looks_failed(call.observation.output)


def record_ids(call: RecordedCall) -> set[str]:
    """The values of its arguments that may name a record."""
    values = {name: str(value) for name, value in call.fields.items() if type(value) in (str, int)}
    return {
        value
        for name, value in values.items()
        if name_words(name)[-1:] == ["id"]
        or any(fact.kind in ("id", "email") for fact in find_facts(value))
        or (value.isdigit() and len(value) > 2)
    }


def _runs(value: Any) -> Iterator[tuple[str, ...]]:
    """Every run of up to four words."""
    for text in texts_in(value):
        words = _WORD.findall(text.casefold())
        for length in range(1, _QUOTED_WORDS + 1):
            yield from zip(*(words[start:] for start in range(length)), strict=False)


def _quotable(answer: Any) -> Iterator[tuple[str, ...]]:
    """A short value whole, and of a long one every four words: fewer would be met by chance."""
    for _, value in leaves(answer, opening=True):
        words = _WORD.findall(value.casefold()) if isinstance(value, str) else []
        if len(words) > _QUOTED_WORDS:
            yield from zip(*(words[start:] for start in range(_QUOTED_WORDS)), strict=False)
        elif sum(map(len, words)) >= _SHORTEST_QUOTE:
            yield tuple(words)
