"""What the agent has been told in one replay: the user's messages, and the tools' answers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from relive.data.calls import Call
from relive.data.recording import Observation, RecordingData
from relive.messages.instructions import instructions, recorded_instructions
from relive.redaction.placeholders import PLACEHOLDER
from relive.values.text.claims import without_source
from relive.values.text.facts import Fact, KnownFacts, texts_in
from relive.values.text.rewording.changes import FactChanges
from relive.values.text.rewording.origins import Origins

_RANDOM = re.compile(r"([a-z]+[_-])?[0-9a-f]{4,}+(?:-[0-9a-f]{4,}+)*")
_SHORTEST_RANDOM = 6


class _Unread:
    """Gives each message, and each answer with its call, once, however late a live function finishes."""

    def __init__(self, inputs: "AgentInputs") -> None:
        self._inputs = inputs
        self._messages = self._calls = 0
        self._running: list[Call] = []
        self._assumed = False

    def __iter__(self) -> Iterator[tuple[Call | None, Any]]:
        inputs = self._inputs
        if not inputs.messages and not self._assumed:
            # The user drives the loop, so the messages are taken to be the recorded ones.
            self._assumed = True
            yield None, [turn.input for turn in inputs.recording.traces]
        messages, self._messages = inputs.messages[self._messages :], len(inputs.messages)
        calls, self._calls = [*self._running, *inputs.log[self._calls :]], len(inputs.log)
        self._running = [
            call for call in calls if (call.runs_for_real or call.answered_by) and not call.finished
        ]
        yield from ((None, message) for message in messages)
        for call in calls:
            recorded = call.source.observation if call.source else None
            if recorded and not call.runs_for_real:
                answers = [recorded.output, recorded.error]
            else:
                # The text of a miss is ours, and quotes the recording.
                answers = [call.answer, None if call.served == "miss" else call.error]
            if recorded and call.served == "sandbox":
                # The ids that a sandbox generated reach the matching as they were spelled in the recording.
                answers.append(recorded.output)
            yield from ((call, answer) for answer in answers if answer is not None)


class ShownPlaceholders:
    """`placeholder in shown`: the agent was given it in place of the real value."""

    def __init__(self, inputs: "AgentInputs") -> None:
        self._unread = _Unread(inputs)
        self._found: set[str] = set()

    def __contains__(self, placeholder: object) -> bool:
        for _, value in self._unread:
            self._found.update(found[0] for text in texts_in(value) for found in PLACEHOLDER.finditer(text))
        return placeholder in self._found


class AgentInputs:
    """It reads nothing until it is asked, so a replay with no prose and no masks pays nothing."""

    def __init__(
        self, recording: RecordingData, log: list[Call], generations: list[Observation], known: Sequence[str]
    ) -> None:
        self.recording = recording
        self.log = log
        self.messages: list[Any] = []
        self._generations = generations
        self._known = known

    @cached_property
    def shown(self) -> ShownPlaceholders:
        return ShownPlaceholders(self)

    @cached_property
    def _told(self) -> "_Told":
        return _Told(self, self._generations, self._known)

    @property
    def origins(self) -> Origins:
        return self._told.origins()

    def unknown(self, facts: Iterable[Fact]) -> list[Fact]:
        return without_source(facts, self.origins.known)

    def is_generated_twin(self, old: Fact, new: Fact) -> bool:
        """The agent could not quote a recorded id, since a sandbox's write made another in its place."""
        is_unknown = old.kind == "id" and old not in self.origins.known
        return is_unknown and new in self._told.sandbox_answered and new not in self._told.sandbox_given

    def doubt_fresh_tokens(self, changes: FactChanges) -> None:
        """A token that each agent made up is no proof of a changed fact."""
        for was, now in [pair for pair in changes.replaced if self._are_fresh_tokens(*pair)]:
            changes.replaced.remove((was, now))
            changes.unclear.append((was.text, now.text))

    def _are_fresh_tokens(self, old: Fact, new: Fact) -> bool:
        """Both look like a UUID or a hex token of one make, and neither agent was given its own."""
        was, now = _RANDOM.fullmatch(old.value), _RANDOM.fullmatch(new.value)
        if not (was and now and was[1] == now[1] and len(was[0]) == len(now[0])):
            return False
        digits = [found[0].removeprefix(found[1] or "").replace("-", "") for found in (was, now)]
        if len(digits[0]) < _SHORTEST_RANDOM or "".join(digits).isdigit() or new in self.origins.known:
            return False
        told = KnownFacts(
            recorded_instructions(self.recording), [turn.input for turn in self.recording.traces]
        )
        for call in takewhile(lambda each: old not in KnownFacts(each.input), self.recording.tool_calls()):
            told.add([call.output, call.error])
        return old not in told


class _Told:
    """The facts of one replay's inputs, read as far as they have come."""

    def __init__(self, inputs: AgentInputs, generations: list[Observation], known: Sequence[str]) -> None:
        self._recording = inputs.recording
        self._generations = generations
        self._unread = _Unread(inputs)
        self._origins = Origins(known)
        self._instructed: int | None = None
        self.sandbox_given, self.sandbox_answered = KnownFacts(), KnownFacts()
        self._sandbox_tools: set[str] = set()

    def origins(self) -> Origins:
        for call, value in self._unread:
            if call is None:
                self._origins.add_message(value)
                continue
            self._origins.add_call(call.name, call.arguments, value, is_read=call.writes is False)
            if call.served == "sandbox" and call.writes and not call.failed:
                self._note_sandbox_write(call, value)
        self._read_instructions()
        return self._origins

    def _note_sandbox_write(self, call: Call, answer: Any) -> None:
        self.sandbox_given.add(call.arguments)
        self.sandbox_answered.add_answer(answer)
        # The agent never got the recorded ids, but their fields still tell what each of them named.
        if call.name not in self._sandbox_tools:
            self._sandbox_tools.add(call.name)
            for recorded in self._recording.tool_calls():
                if recorded.name == call.name:
                    self._origins.add_fields(call.name, recorded.input, recorded.output)

    def _read_instructions(self) -> None:
        """The system prompt is a message too. Where Relive sees no model call, the recorded one stands in."""
        if self._instructed != (count := len(self._generations)):
            unread = self._generations[self._instructed or 0 :]
            self._origins.known.add(
                [*instructions(unread)] if count else recorded_instructions(self._recording)
            )
            self._instructed = count
