"""Working out what a write that no recording has would answer, and what it does to later reads."""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec import Struct, structs

from relive.data.calls import Call, RecordedCall
from relive.data.recording import ASSUMED_KEY, TOOL, Observation
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.sources import ToolRequest
from relive.values.context import is_repeated
from relive.values.decoding import opened
from relive.values.diff import ABSENT
from relive.values.keys import value_key
from relive.values.paths import Path, field_of, leaves, replaced
from relive.verdict.nearest import changes, nearest


class Assumption(Struct):
    answer: Observation
    model: RecordedCall | None
    """The recorded call whose answer it is modelled on."""


class _Swap(Struct):
    """An argument of a write that has another value than in the recording."""

    argument: str
    old: Any
    new: Any
    unrelated: set[Hashable]
    """The fields that had the old value before the write was made, and so do not repeat it."""


class Assumer:
    """Answers one replay's changed writes, and the reads that they made stale. It runs nothing."""

    def __init__(self, log: list[Call]) -> None:
        self._log = log
        self._swaps: dict[Call, list[_Swap]] = {}
        self.made: dict[Call, Assumption] = {}

    def answer(self, world: RecordedWorld, request: ToolRequest) -> Observation | None:
        call = request.call
        if call.miss is None or not (call.writes or call.miss.surplus):
            return None
        model = self._model(world, call)
        if model is None and not call.writes:
            return None
        if model is None:
            is_text = request.tool is not None and request.tool.returns is str
            answer = Observation("", TOOL, call.name, output="ok" if is_text else {"ok": True})
        else:
            own = self._swaps[call] = list(self._swaps_of(model, call)) if call.writes else []
            earlier = [swap for write in call.miss.surplus for swap in self._swaps.get(write, ())]
            output = _swapped(_swapped(model.observation.output, earlier, own=False), own, own=True)
            answer = structs.replace(model.observation, output=output)
        answer.metadata = {**answer.metadata, ASSUMED_KEY: True}
        self.made[call] = Assumption(answer, model)
        return answer

    def in_other_context(self, call: Call) -> Observation | None:
        """The answer to a recorded write, if it repeats a value that the context no longer has."""
        assert call.source is not None
        old = call.source.observation
        found = [each for each in call.context_differences if is_repeated(each, old.output, call.fields)]
        if not found:
            return None
        swaps = [_Swap(_name(each.path), each.old, each.new, set()) for each in found if not each.is_name]
        output = _swapped(old.output, swaps, own=True)
        answer = structs.replace(old, output=output, metadata={**old.metadata, ASSUMED_KEY: True})
        self.made[call] = Assumption(answer, call.as_recorded or call.source)
        return answer

    def _model(self, world: RecordedWorld, call: Call) -> RecordedCall | None:
        """A call with these arguments if there is one, and of several the one that is due."""
        used = {each.as_recorded or each.source for each in self._log}
        used |= {each.model for each in self.made.values()}
        answered = [each for each in world.calls_of(call.name) if each.observation.captured]
        if equals := [each for each in answered if each.key == call.key]:
            written = sum(bool(each.writes) and not each.failed for each in self._log if each is not call)
            due = (each for each in equals if each not in used and each.writes_before >= written)
            return next(due, equals[-1])
        # Other values may mend a call that failed, but one more argument is taken not to.
        fitting = [
            each for each in answered if not each.failed or all(it.is_name for it in changes(each, call))
        ]
        return nearest(call, [each for each in fitting if each not in used] or fitting)

    def _swaps_of(self, model: RecordedCall, call: Call) -> Iterator[_Swap]:
        found = [each for each in changes(model, call) if ABSENT not in (each.old, each.new)]
        known = (
            {_field(*leaf) for each in self._log for leaf in leaves(opened(each.answer))} if found else set()
        )
        for each in found:
            yield _Swap(_name(each.path), each.old, each.new, known)


def _swapped(answer: Any, swaps: list[_Swap], *, own: bool) -> Any:
    """The answer with each changed argument's new value where it repeats the old. `own` is the write's."""
    data = opened(answer)
    new = {}
    for path, value in leaves(data):
        for swap in swaps:
            is_echo = (own and _name(path) == swap.argument) or _field(path, value) not in swap.unrelated
            if is_echo and value_key(value) == value_key(swap.old):
                new[path] = swap.new
            elif is_echo and own and type(value) is str and type(swap.old) in (str, int, float):
                new[path] = _in_text(new.get(path, value), swap)
    if all(new[path] == value for path, value in leaves(data) if path in new):
        return answer
    changed = replaced(data, new)
    return changed if data is answer else json.dumps(changed, ensure_ascii=False, default=str)


def _in_text(text: Any, swap: _Swap) -> Any:
    if type(text) is not str or swap.old == "":
        return text
    whole = rf"(?<![\w.,-]){re.escape(str(swap.old))}(?![\w-]|[.,]\d)"
    return re.sub(whole, lambda _: str(swap.new), text)


def _name(path: Path) -> str:
    return "".join(field_of(path)[-1:])


def _field(path: Path, value: Any) -> Hashable:
    return _name(path), value_key(value)
