"""Which answers of the old recording still hold in the new one, although the agent no longer asks."""

import math
from collections import defaultdict
from collections.abc import Hashable

from msgspec import Struct, structs

from relive.data.calls import Call, RecordedCall
from relive.data.recording import APPROVAL_KEY, Observation, is_assumed
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import StubOptions
from relive.stubs.watched import WatchedStubs
from relive.values.keys import value_key


class Held(Struct):
    old: RecordedCall
    answer: Observation
    """Under today's names, and with today's words where it repeats a write's prose."""


def answers_that_hold(replay: WatchedStubs, prompts: list[object]) -> dict[Call | None, list[Held]]:
    """By the write that they must stand before. Those under None stand at the end.

    The replay's calls are matched once more, and before each write the old world is asked for the rest.
    """
    world, log = replay.world, replay.log
    again = Stubs(world, StubOptions(), replay.start_turn)
    again.saw([prompts, [call.answer for call in log]])
    waiting = _unused(replay)
    known = {_content(call.key, call.answer, call.error) for call in log}
    held: dict[Call | None, list[Held]] = defaultdict(list)
    for position, call in enumerate([*log, None]):
        if call is None or (call.writes and not call.failed):
            # What was recorded after this very write can wait for a later one.
            is_own = call and call.origin not in ("also", "shared")
            latest = call.source.writes_before if call and call.source and is_own else math.inf
            for old in [
                each for each, at in waiting.items() if at <= position and each.writes_before <= latest
            ]:
                asked = again.resolver.resolve(world.rules(old.name), old.arguments or {}, None, None)
                if asked.source is None or (found := asked.as_recorded or asked.source) not in waiting:
                    continue
                del waiting[found]
                answer = asked.source.observation
                if (content := _content(found.key, answer.output, answer.error)) not in known:
                    known.add(content)
                    held[call].append(
                        Held(found, structs.replace(answer, name=found.name, input=found.arguments))
                    )
        if call is not None and call.arguments is not None and waiting:
            again.resolver.resolve(world.rules(call.name), call.arguments, None, call.turn)
            if call.writes:
                again.resolver.apply(call)
    return held


def _unused(replay: WatchedStubs) -> dict[RecordedCall, int]:
    """Each recorded answer that changed nothing and was not asked for, with its earliest place in the log."""
    used: dict[RecordedCall | None, int] = {}
    for position, call in enumerate(replay.log):
        used.setdefault(replay.recorded_as(call), position)
    after: dict[Hashable, int] = {}
    unused = {}
    for old in replay.world.own.calls:
        if old in used:
            # Equal calls keep their order: a job is "running" before it is "done".
            after[old.key] = used[old] + 1
        elif old.turn >= replay.start_turn and _is_an_answer(old):
            unused[old] = after.get(old.key, 0)
    return unused


def _is_an_answer(call: RecordedCall) -> bool:
    if call.arguments is None or not call.observation.captured or is_assumed(call.observation):
        return False
    return not call.writes or (call.failed and APPROVAL_KEY not in call.observation.metadata)


def _content(key: Hashable, answer: object, error: str | None) -> Hashable:
    return key, value_key(answer), error
