"""The rule for every reader: each message, call and answer of its input is in a recording or in a warning."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

from msgspec import UNSET

from relive.data.errors import FormatError
from relive.data.history import History, Message
from relive.data.recording import GENERATION, TOOL, Observation, Turn
from relive.data.text import text_of
from relive.formats.census import ANSWER, CALL, MESSAGE, Entry, census
from relive.formats.chats.items import objects
from relive.formats.format import Format, Omitted
from relive.formats.recording import Recording
from relive.formats.spans import dialects
from relive.formats.spans.flattened import unflatten
from relive.formats.spans.mapping import model_call_check
from relive.formats.spans.raw import Attributes, RawSpan
from relive.formats.spans.requests import newest_first
from relive.formats.spans.span import Span
from relive.messages.left_out import OTHER_CHOICES
from relive.messages.message import calls_in
from relive.values.decoding import items, label, opened, table
from relive.values.display import count
from relive.values.paths import spell, walk

_MOST_SEARCHES = 50
_MOST_NAMED = 8
_NEWEST_MESSAGES = 6
_TOOL_SPAN = re.compile(r"(?i)(execute[_ ]tool|call[_ ]tool|tool[_ ]call|tool)[ :.]+\S")


def holds_conversation(recording: Recording) -> bool:
    return any(
        (turn.user_message() or "").strip() or turn.output not in (None, "") or turn.tool_calls
        for turn in recording.traces
    )


def checked(format: Format, source: Any, found: list[Any]) -> list[Recording]:
    """The recordings that a reader found in `source`, with a warning for what they lack, or an error."""
    recordings = [each for each in found if isinstance(each, Recording)]
    if format.is_verbatim:
        return recordings
    omitted = [each for each in found if isinstance(each, Omitted)]
    held = _Held(recordings)
    lost = held.missing(census(source, {id(part) for each in omitted for part in each.parts}))
    if lost and omitted:
        # A reader may declare its own copy of a part.
        declared = set(map(_identity, census([[*each.parts] for each in omitted])))
        lost = [entry for entry in lost if _identity(entry) not in declared]
    conversations = [each for each in recordings if holds_conversation(each)]
    if lost and (not conversations or (format.is_general and not _are_notes(lost, conversations[0]))):
        raise FormatError(
            f"cannot read {_describe(lost, source)}; use the shape of OpenAI's chat messages, "
            "or move what is no part of the conversation under metadata"
        )
    if recordings and not conversations:
        raise FormatError("the conversation has no text and no tool call; remove it")
    if lost:
        conversations[0].warnings.append(f"not read, so missing from a replay: {_describe(lost, source)}")
    if conversations and omitted:
        _name_omissions(found, held, conversations[0])
    return recordings


def _name_omissions(found: list[Any], held: "_Held", first: Recording) -> None:
    named: dict[int, list[str]] = defaultdict(list)
    recording = first
    for each in found:
        if isinstance(each, Recording):
            recording = each
        elif each.reason and (entries := held.missing(census([*each.parts]))):
            notes = named[id(recording)]
            notes.append(f"{each.reason} ({_tally(entries)})")
            recording.warnings[: len(notes) > 1] = [f"left out: {'; '.join(notes)}"]


def _are_notes(lost: list[Entry], recording: Recording) -> bool:
    """Beside a whole conversation a log may keep an expected reply or call, but no tool's answer."""
    if not (recording.generations() and recording.traces[-1].answered):
        return False
    beside = {id(entry.holder) for entry in census(recording.extras)}
    return all(entry.kind != ANSWER and id(entry.holder) in beside for entry in lost)


@contextmanager
def checking_model_calls() -> Iterator[None]:
    """Each span that is read meanwhile gets a warning for the messages and calls that it lacks."""
    token = model_call_check.set(_check_model_call)
    try:
        yield
    finally:
        model_call_check.reset(token)


def _check_model_call(span: Span, raw: RawSpan) -> None:
    call, attributes = span.observation, Attributes(raw.attributes)

    def payloads(keys: tuple[str, ...], group: str) -> list[Any]:
        return [*map(opened, attributes.take_all(keys).values()), unflatten(attributes.group(group))]

    # A payload in which no message was found is kept whole.
    given = payloads(dialects.INPUT, "messages") if any(newest_first(call)) else []
    if "role" in table(call.output) and OTHER_CHOICES not in span.left_out:
        given += payloads(dialects.OUTPUT, "reply")
    held = _Held([Recording("", traces=[Turn("", observations=[call])])])
    asked = {each.name for message in (*items(call.input), call.output) for each in calls_in(message)}
    # Each model call repeats the one before, so what is new is at the end.
    entries = [entry for payload in given for entry in census(payload, last=_NEWEST_MESSAGES)]
    lost = held.missing(entry for entry in entries if entry.kind == MESSAGE)
    lost += [entry for entry in entries if entry.kind == CALL and entry.name and entry.name not in asked]
    if lost:
        span.warnings.append(f"not read, so missing from a replay: {_tally(lost)} in the span {call.name!r}")


def check_spans(recording: Recording, spans: list[Span]) -> None:
    """Every span is kept. What can be lost is that it holds a tool call, or a turn that has no span."""
    for first in recording.generations()[:1] if spans[0].position is None else ():
        roles = [role for role, _ in groupby(each["role"] for each in newest_first(first))]
        if roles.count("user") > 1 and "assistant" in roles[roles.index("user") :]:
            recording.warnings.append(
                "its first model call holds earlier turns, which a replay does not send"
            )
    plain = {
        span.observation.id
        for span in spans
        if span.position is None and span.observation.type not in (TOOL, GENERATION)
    }
    known = {call.name for call in recording.tool_calls()}
    known |= {span.observation.name for span in spans if span.observation.type == TOOL}
    names = []
    for turn in recording.traces if plain else ():
        calls = turn.tool_calls
        steps = [step for step in turn.observations if step.id in plain and step.type != TOOL]
        ids, parents = {call.id for call in calls}, {call.parent_id for call in calls}
        names += [
            step.name
            for step in steps
            if _looks_like_call(step)
            and not (step.id in parents or step.parent_id in ids)
            and known.isdisjoint((step.name, *re.split(r"[ :.]+", step.name)))
        ]
        # Where model calls were read, the other spans repeat their messages.
        if not turn.generations:
            payloads = [opened(each) for step in steps for each in (step.output, *step.metadata.values())]
            # A structured reply may have come as a call.
            asked = (it for it in census(payloads) if it.kind == CALL and opened(it.value) != turn.output)
            names += [entry.name for entry in asked if entry.name and entry.name not in known]
    if names:
        recording.warnings.append(
            f"these look like tool calls, but could not be read as such: {_listed(names)}; they get no stub"
        )


def _looks_like_call(step: Observation) -> bool:
    return bool(_TOOL_SPAN.match(step.name)) or any(
        str(step.metadata[key]).strip('"').lower() == "tool" for key in _type_keys(tuple(step.metadata))
    )


@lru_cache(maxsize=1024)
def _type_keys(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if str(key).lower().endswith(("type", "kind"))]


class _Held:
    """What recordings hold. A message that a source repeats needs to be there only once."""

    def __init__(self, recordings: list[Recording]) -> None:
        self._texts: list[str] = []
        self._calls: list[Observation] = []
        self._answered: set[str | None] = set()
        self._answers: list[Any] = []
        for recording in recordings:
            for message in self._gather(recording):
                content = message.get("content")
                if message.get("role") != "tool":
                    self._texts.append(content if type(content) is str else text_of(content) or "")
                elif "content" in message:
                    # An answer to no call has its own warning.
                    self._answered.add(message.get("tool_call_id"))
                    self._answers.append(content)
        self._known = set(self._texts)
        self._ids = {(call.call_id, call.name) for call in self._calls}
        self._place = self._searches = 0

    def _gather(self, recording: Recording) -> Iterator[Message]:
        """Note its calls, and give its messages."""
        table = None
        for turn in recording.traces:
            for step in turn.observations:
                if step.type != GENERATION:
                    self._calls.append(step)
                    self._answered.update([step.call_id] if step.captured else ())
                elif type(history := step.stored_input) is not History:
                    yield from objects([*items(history), step.output])
                elif history.table is not table:
                    yield from (table := history.table)
            yield from ({"content": turn.input}, {"content": turn.output})

    def missing(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if not self._has(entry)]

    def _has(self, entry: Entry) -> bool:
        if entry.kind == MESSAGE:
            return entry.value in self._known or self._has_within(entry.value)
        call_id = label(entry.call_id)
        if entry.kind == CALL:
            return bool(call_id and (call_id, entry.name) in self._ids) or self._has_call(entry, call_id)
        if entry.value is UNSET:
            return False
        if call_id and call_id in self._answered:
            return True
        if type(entry.value) in (str, dict):
            return repr(entry.value) in self._answer_texts
        return not call_id and bool(self._answers)

    def _has_call(self, entry: Entry, call_id: str | None) -> bool:
        arguments = opened(entry.value)
        if call_id and (CALL, call_id) in self._loose:
            return not entry.name or (call_id, entry.name.rpartition(".")[2]) in self._loose
        return (entry.name, repr(arguments if type(arguments) is dict else {})) in self._loose

    @cached_property
    def _loose(self) -> set[tuple[str | None, str | None]]:
        """The calls by all else that a source may know them by."""
        keys: set[tuple[str | None, str | None]] = set()
        for call in self._calls:
            for name in (call.name, call.name.rpartition(".")[2]):
                keys |= {(name, repr(call.input or {})), (call.call_id, name)}
            keys |= {(CALL, call.call_id)} if call.call_id else set()
        return keys

    def _has_within(self, text: str) -> bool:
        """Readers join parts. These come in order, so a search goes on from the last, and few start over."""
        if self._searches > _MOST_SEARCHES:
            # The words at its ends may have been joined to others.
            return self._words.issuperset(text.split()[1:-1])
        found = self._whole.find(text, self._place)
        if found < 0:
            self._searches += 1
            found = self._whole.find(text)
        if found >= 0:
            self._place = found
            self._known.add(text)
        return found >= 0

    @cached_property
    def _answer_texts(self) -> set[str]:
        outputs = [call.output for call in self._calls if call.captured]
        return set(map(repr, outputs + self._answers))

    @cached_property
    def _words(self) -> set[str]:
        return {word for text in self._texts for word in text.split()}

    @cached_property
    def _whole(self) -> str:
        return "\0".join(self._texts)


def _identity(entry: Entry) -> tuple[str, str | None, str]:
    return entry.kind, entry.name, label(entry.call_id) or repr(entry.value)


def _describe(entries: list[Entry], source: Any) -> str:
    """It quotes no text, which a cut could take past the masking."""
    place = next((path for path, value in walk(source) if value is entries[0].holder), ())
    return _tally(entries) + (f", the first at {spell(place)}" if place else "")


def _tally(entries: list[Entry]) -> str:
    unique = {_identity(entry): entry for entry in entries}.values()
    counts = Counter(entry.kind for entry in unique)
    tally = ", ".join(count(counts[kind], kind) for kind in (MESSAGE, CALL, ANSWER) if counts[kind])
    names = [entry.name for entry in unique if entry.name]
    return f"{tally} of {_listed(names)}" if names else tally


def _listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = [f"and {len(unique) - _MOST_NAMED} more"] if unique[_MOST_NAMED:] else []
    return ", ".join([*unique[:_MOST_NAMED], *more])
