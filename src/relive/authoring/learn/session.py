"""One recording as the learners see it: its calls, and what became of their answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from relive.data.calls import RecordedCall
from relive.data.settings import ToolSettings
from relive.data.text import user_text
from relive.formats.recording import Recording
from relive.messages.instructions import recorded_instructions
from relive.redaction.bindings import placeholder_kinds
from relive.rules.budgets import tokens_of
from relive.rules.decisions.decision import Decision
from relive.rules.decisions.reading import recorded_decisions
from relive.stubs.tools.recorded import RecordedWorld
from relive.values.decoding import from_payload
from relive.values.display import as_text
from relive.values.failures import looks_failed
from relive.values.keys import value_key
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
        made = (call.name for call in self.calls if call.writes and not call.failed)
        self.written = frozenset(made).difference(name for name, each in tools.items() if each.optional)
        """The tools that made a successful write, which a replay owes."""
        self.kind = self.written or frozenset(call.name for call in self.calls[:1])
        """Equal for sessions that did the same."""

    @cached_property
    def messages(self) -> list[str]:
        """The user's, as text."""
        return [user_text(turn.input) or as_text(turn.input) for turn in self.recording.traces]

    @cached_property
    def request(self) -> int:
        """Equal for sessions in which the user says the same."""
        return hash(tuple(each.strip().casefold() for each in self.messages))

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
    def decisions(self) -> list[Decision]:
        return recorded_decisions(self.recording)

    @cached_property
    def instructions(self) -> list[Any]:
        return recorded_instructions(self.recording)

    @cached_property
    def token_counts(self) -> list[int]:
        """The tokens of each model call, or nothing if one was not counted."""
        counts = [tokens_of([each]) for each in self.recording.generations() if not each.error]
        return counts if all(counts) else []

    @cached_property
    def answer_hashes(self) -> dict[RecordedCall, int]:
        """Of the calls that do not write."""
        answers = {call: call.observation for call in self.calls if not call.writes}
        return {
            call: hash((value_key(from_payload(each.output)), each.error)) for call, each in answers.items()
        }

    @cached_property
    def masked_reads(self) -> set[RecordedCall]:
        """Each recording numbers its own placeholders, so these compare only within it."""
        reads = (call for call in self.calls if not call.writes)
        return {
            call for call in reads if placeholder_kinds([call.fields, call.observation.output]) - {"secret"}
        }

    def calls_after_messages(self, told: KnownFacts) -> Iterator[RecordedCall]:
        """Before each call, `told` gains what the user has said by then."""
        turn = -1
        for call in self.calls:
            told.add([each.input for each in self.recording.traces[turn + 1 : call.turn + 1]])
            turn = call.turn
            yield call

    def replies_use(self, read: str) -> bool:
        """Whether a read is the only source of a fact or of some words in a reply."""
        has_fact = any(_is_only_source(read, fact, self.answer_facts) for fact in self._facts_of_replies)
        return has_fact or read in self._quoted_reads

    def passes_on(self, read: str, to: str | None = None) -> bool:
        """Whether another tool, or the one named, got a fact of which a read was the only source so far."""
        told = KnownFacts()
        answered: dict[str, KnownFacts] = defaultdict(KnownFacts)
        for call in self.calls_after_messages(told):
            if read in answered and call.name != read and to in (None, call.name):
                facts = find_facts(list(call.fields.values()))
                if any(fact not in told and _is_only_source(read, fact, answered) for fact in facts):
                    return True
            if not call.writes:
                answered[call.name].add(call.observation.output)
        return False

    @cached_property
    def _facts_of_replies(self) -> list[Fact]:
        """Those that the user had not given."""
        told, facts = KnownFacts(), []
        for turn in self.recording.traces:
            told.add(turn.input)
            facts += [fact for fact in find_facts(turn.output) if fact not in told]
        return list(dict.fromkeys(facts))

    @cached_property
    def _quoted_reads(self) -> set[str]:
        asked = set(_runs([turn.input for turn in self.recording.traces]))
        replied = set(_runs([turn.output for turn in self.recording.traces])) - asked
        quoted = {(call.name, run) for call in self.reads for run in _quotable(call.observation.output)}
        sources = Counter(run for _, run in quoted)
        return {name for name, run in quoted if run in replied and sources[run] == 1}


def _is_only_source(read: str, fact: Fact, answers: dict[str, KnownFacts]) -> bool:
    others = (known for name, known in answers.items() if name != read)
    return fact in answers[read] and not any(fact in known for known in others)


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
