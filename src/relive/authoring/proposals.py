"""Proposing tool settings and a contract from what recordings show."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from relive.formats.recording import Recording
from relive.model.recording import Observation
from relive.model.settings import ToolSettings
from relive.values.names import name_words, word_set
from relive.values.paths import Difference, spell
from relive.values.tool_names import sounds_like_write
from relive.verdict.nearest import is_volatile
from relive.world.tools.recorded import RecordedWorld

# A model may think or do sums without the tool, and be no worse for it.
_SCRATCH_WORDS = word_set("think thought reflect calculate calculator compute")
_ERROR_SHAPES = (
    r"^Error",
    r"^error",
    r"^ERROR",
    r"^Failed",
    r"^Exception",
    r"^Traceback",
    r'^\{\s*"error"\s*:\s*["{]',
)
_ANY_ERROR = re.compile("|".join(f"({shape})" for shape in _ERROR_SHAPES))
_PROSE_WORDS = 8
_PROSE_SAMPLES = 3


def guess_writes(name: str) -> bool:
    """A name that says nothing counts as a write: that can fail a good agent, but not pass a broken one."""
    return sounds_like_write(name) is not False


class _Seen(Struct):
    """What one tool's calls have in common so far."""

    declared: bool | None = None
    error_shapes: set[int] = set()
    volatile: dict[str, None] = {}
    prose_argument: str | None = None
    prose_texts: set[str] = set()
    prose_answer: Any = None
    only_prose: bool = True


class ToolSurvey:
    """Looks at any number of recordings in constant memory."""

    def __init__(self) -> None:
        self._tools: dict[str, _Seen] = {}

    def add(self, recording: Recording) -> None:
        for call in recording.tool_calls():
            seen = self._tools.get(call.name) or self._tools.setdefault(call.name, _Seen())
            if isinstance(call.output, str) and (shape := _ANY_ERROR.match(call.output)):
                seen.error_shapes.add((shape.lastindex or 1) - 1)
            if isinstance(call.input, dict):
                seen.volatile.update(dict.fromkeys(_volatile_paths(call.input, ())))
            seen.only_prose = seen.only_prose and _note_prose(seen, call)
        # Tools that were offered and never called matter too: calling one may be a new write.
        for name, info in recording.tools.items():
            seen = self._tools.setdefault(name, _Seen())
            if info.writes is not None:
                seen.declared = info.writes or bool(seen.declared)

    def settings(self) -> dict[str, ToolSettings]:
        # Tools of one agent share their way of saying that a call failed.
        shapes = sorted({shape for seen in self._tools.values() for shape in seen.error_shapes})
        error_when = "|".join(_ERROR_SHAPES[shape] for shape in shapes) or None
        proposed = {}
        for name, seen in sorted(self._tools.items()):
            writes = guess_writes(name) if seen.declared is None else seen.declared
            ignore = list(seen.volatile)
            if seen.only_prose and seen.prose_argument and len(seen.prose_texts) >= _PROSE_SAMPLES:
                ignore.append(seen.prose_argument)
            proposed[name] = ToolSettings(
                writes, seen.declared is None, ignore, error_when if writes else None
            )
        return proposed


def _volatile_paths(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _volatile_paths(item, (*path, str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _volatile_paths(item, path)
    elif path and is_volatile(Difference(path, value, value), sure=True):
        yield spell(path)


def _note_prose(seen: _Seen, call: Observation) -> bool:
    """Whether the tool still looks like one that takes a single free text and always answers the same."""
    if not isinstance(call.input, dict) or len(call.input) != 1:
        return False
    ((argument, text),) = call.input.items()
    if not isinstance(text, str) or len(text.split()) < _PROSE_WORDS:
        return False
    if argument not in ("thought", "thoughts", "thinking", "reasoning", "reflection", "summary", "reason"):
        return False
    if seen.prose_argument is None:
        seen.prose_argument, seen.prose_answer = argument, call.output
    if len(seen.prose_texts) < _PROSE_SAMPLES:
        seen.prose_texts.add(text)
    return (argument, call.output) == (seen.prose_argument, seen.prose_answer)


CallSummary = list[tuple[str, str | None]]
"""For each distinct call: its tool, and the start of its text answer, or None if it failed outright."""


def summarise_calls(recording: Recording) -> CallSummary:
    calls = (call.observation for call in RecordedWorld(recording).sources[0].calls)
    return list(
        dict.fromkeys((call.name, None if call.error is not None else _start(call)) for call in calls)
    )


def _start(call: Observation) -> str:
    return call.output[:80] if isinstance(call.output, str) else ""


def propose_contract(calls: CallSummary, tools: dict[str, ToolSettings]) -> dict[str, Any]:
    """The same writes; and with no write, the same reads, or an agent that did nothing would pass."""
    for name, answer in calls:
        settings = tools.get(name, ToolSettings())
        if settings.writes and answer is not None and not re.search(settings.error_when or "(?!)", answer):
            return {"effects": "same"}
    reads = [name for name in dict(calls) if not tools.get(name, ToolSettings()).writes]
    telling = [name for name in reads if not _SCRATCH_WORDS.intersection(name_words(name))] or reads
    return {"effects": "same", "expect_tools": telling}


def propose_keys(*recordings: Recording) -> dict[str, Any]:
    """Case keys for the first recording, with the settings of the tools in all of them."""
    survey = ToolSurvey()
    for recording in recordings:
        survey.add(recording)
    tools = survey.settings()
    plain = {name: settings_table(settings) for name, settings in tools.items()}
    return {**propose_contract(summarise_calls(recordings[0]), tools), "tools": plain}


def settings_table(settings: ToolSettings) -> dict[str, Any]:
    table: dict[str, Any] = {"writes": settings.writes}
    names = ("guessed", "ignore", "error_when")
    return table | {name: getattr(settings, name) for name in names if getattr(settings, name)}
