"""What the agent has been told in one replay: the user's messages, and the tools' answers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from relive.data.calls import Call
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.messages.instructions import instructions, recorded_instructions
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.tools.mentions import numeric_ids
from relive.values.text.claims import without_source
from relive.values.text.facts import Fact, KnownFacts, texts_in

_LATEST_CALLS = 20


class _Unread:
    """Gives each message and each answer once, however late a live function finishes."""

    def __init__(self, heard: "Heard") -> None:
        self._heard = heard
        self._messages = self._calls = 0
        self._running: list[Call] = []
        self._assumed = False

    def __iter__(self) -> Iterator[Any]:
        heard = self._heard
        if not heard.messages and not self._assumed:
            # The user drives the loop, so the messages are taken to be the recorded ones.
            self._assumed = True
            yield [turn.input for turn in heard.recording.traces]
        messages, self._messages = heard.messages[self._messages :], len(heard.messages)
        calls, self._calls = [*self._running, *heard.log[self._calls :]], len(heard.log)
        self._running = [
            call for call in calls if (call.runs_for_real or call.answered_by) and not call.finished
        ]
        yield from messages
        for call in calls:
            # The text of a miss is ours, and quotes the recording.
            told = call.source.observation if call.source and not call.runs_for_real else None
            yield [told.output, told.error] if told else [call.answer, call.served != "miss" and call.error]
            if call.served == "sandbox" and call.source:
                # The ids that a sandbox generated reach the matching as they were spelled in the recording.
                yield call.source.observation.output


class ShownPlaceholders:
    """`placeholder in shown`: the agent was given it in place of the real value."""

    def __init__(self, heard: "Heard") -> None:
        self._unread = _Unread(heard)
        self._found: set[str] = set()

    def __contains__(self, placeholder: object) -> bool:
        for value in self._unread:
            self._found.update(found[0] for text in texts_in(value) for found in PLACEHOLDER.finditer(text))
        return placeholder in self._found


class Heard:
    """It reads nothing until it is asked, so a replay with no prose and no masks pays nothing."""

    def __init__(
        self, recording: Recording, log: list[Call], generations: list[Observation], known: Sequence[str]
    ) -> None:
        self.recording = recording
        self.log = log
        self.messages: list[Any] = []
        self._generations = generations
        self._unread = _Unread(self)
        self._facts = KnownFacts(known)
        self._ids: set[str] = set()
        self._instructed: int | None = None

    @cached_property
    def shown(self) -> ShownPlaceholders:
        return ShownPlaceholders(self)

    def knows(self, fact: Fact) -> bool:
        self._catch_up()
        if fact not in self._facts:
            self._read_instructions()
        return fact in self._facts

    def unknown(self, facts: Iterable[Fact]) -> list[Fact]:
        unheard = [fact for fact in facts if not self.knows(fact)]
        return without_source(unheard, self._facts, (call.answer for call in self.log))

    def name_one_event(self, old: Fact, new: Fact) -> bool:
        """A write was given one of these ids and made the other, as a flight gets a booking code."""
        return any(
            old.kind == new.kind == "id" and one in given and other in answered and other not in given
            for given, answered in self._writes()
            for one, other in ((old, new), (new, old))
        )

    def is_generated_twin(self, old: Fact, new: Fact) -> bool:
        """The agent could not quote a recorded id, since a sandbox's write made another in its place."""
        if old.kind != "id" or self.knows(old):
            return False
        return any(new in answered and new not in given for given, answered in self._writes("sandbox"))

    def _writes(self, served: str | None = None) -> Iterator[tuple[KnownFacts, KnownFacts]]:
        """What each of the latest writes was given, and what it answered."""
        for call in self.log[-_LATEST_CALLS:]:
            if call.writes and not call.failed and served in (None, call.served):
                yield KnownFacts(call.arguments), KnownFacts(call.answer)

    @property
    def ids(self) -> set[str]:
        """The plain numbers that have been used as ids."""
        self._catch_up()
        return self._ids

    def _catch_up(self) -> None:
        for value in self._unread:
            self._facts.add(value)
            self._ids |= numeric_ids(value)

    def _read_instructions(self) -> None:
        """The system prompt is a message too. Where Relive sees no model call, the recorded one stands in."""
        if self._instructed != (count := len(self._generations)):
            told = (
                instructions(self._generations[self._instructed or 0 :])
                if count
                else recorded_instructions(self.recording)
            )
            self._facts.add(list(told))
            self._instructed = count
