"""The tools that a whole suite knows, for a model whose recording does not say which ones it had.

A model that is offered only the tools that its own case called is told the answer.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from relive.data.errors import FormatError
from relive.data.recording import TOOL, Observation, ToolInfo, Turn, inside_tools
from relive.formats.recording import Recording
from relive.values.keys import value_key

# An argument whose keys are ids has a new shape in every call.
_MOST_SHAPES = 50
_MADE_UP = (
    "warning: a recording lacks its model's tool definitions, so they are made from the suite's recorded "
    "calls; give the real ones with --tool-definitions"
)


class KnownTools:
    """Gathered on first use. Each of `readers` gives one case's recordings."""

    def __init__(
        self, readers: Iterable[Callable[[], list[Recording]]], gathered: Recording | None = None
    ) -> None:
        self._readers = readers
        self._gathered = gathered
        self._lock = threading.Lock()

    def gathered(self) -> Recording:
        """Every tool's description, and one call for each shape of its arguments, with no values."""
        with self._lock:
            if self._gathered is None:
                self._gathered = _summary(self._recordings())
                if self._gathered.tools or self._gathered.tool_calls():
                    import logging

                    logging.getLogger("relive").warning(_MADE_UP)
            return self._gathered

    def _recordings(self) -> Iterator[Recording]:
        for read in self._readers:
            with suppress(FormatError):  # Its own case reports it.
                yield from read()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets what has been gathered, since it cannot read the suite."""
        return KnownTools, ((), self._gathered)


def has_definitions(recording: Recording) -> bool:
    """Whether it shows which tools its model was offered. An empty list may hide tools in the prompt."""
    offers = [(each.request or {}).get("tools") for each in recording.generations()]
    return any(offers) or ([] in offers and not recording.tool_calls())


def _summary(recordings: Iterable[Recording]) -> Recording:
    from relive.formats.tool_definitions import tool_infos

    infos: dict[str, ToolInfo] = {}
    shapes: dict[str, dict[Hashable, Any]] = {}
    inner: set[str] = set()
    for recording in recordings:
        described = dict(recording.tools)
        for turn in recording.traces:
            inside = inside_tools(turn)
            for each in turn.observations:
                if each.parent_id in inside:
                    inner.add(each.name)
                elif each.type != TOOL:
                    described |= tool_infos((each.request or {}).get("tools"))
                elif len(known := shapes.setdefault(each.name, {})) < _MOST_SHAPES:
                    shape = _without_values(each.input)
                    known[value_key(shape)] = shape
        for name, info in described.items():
            if name not in infos or not infos[name].description:
                infos[name] = info
    calls = [
        Observation(f"{name}-{number}", TOOL, name, input=shape)
        for name in sorted(shapes)
        for number, shape in enumerate(shapes[name].values())
    ]
    tools = {name: infos[name] for name in sorted(infos) if name in shapes or name not in inner}
    return Recording("tools", tools=tools, traces=[Turn("calls", observations=calls)])


def _without_values(value: Any) -> Any:
    if type(value) is dict:
        return {key: _without_values(item) for key, item in value.items()}
    if type(value) is list:
        return list({value_key(item): item for item in map(_without_values, value)}.values())
    return type(value)() if type(value) in (str, bool, int, float) else None
