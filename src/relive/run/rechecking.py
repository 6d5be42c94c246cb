"""When a `live` read leads to another reply, either the data has changed or the agent asked amiss."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from relive.capture.live_tool import LiveTool
from relive.capture.scope import narrowed
from relive.data.calls import Call, RecordedCall
from relive.redaction.bindings import placeholder_kinds
from relive.rules.reply_facts.rule import ReplyFacts
from relive.run.attempt import Attempt
from relive.stubs.sandbox.tools import answer_changes
from relive.stubs.stubs import Stubs
from relive.stubs.tools.sources import StubOptions, ToolRequest, confirmed_read
from relive.values.plain import freeze, fresh


async def recheck_reads(attempt: Attempt, read: Callable[[Any], Awaitable[Any]]) -> None:
    """Make the recorded reads of those tools again, but only if the verdict is in doubt without them."""
    stubs = attempt.stubs
    if stubs.closed or all(each.code != "reply_unclear" for each in ReplyFacts().check(attempt.replay())):
        return
    # What those tools call in turn is none of the agent's doing.
    with Stubs(stubs.world, StubOptions()):
        for recorded in stubs.world.own.calls:
            if recorded.name in stubs.ran_live and not recorded.failed:
                name, tool = stubs.ran_live[recorded.name]
                # A tool that cannot run here, as one that needs its framework's context, leaves the doubt.
                with suppress(Exception), narrowed(running=name):
                    if run := _real_read(stubs, recorded, name, tool):
                        answer = run()
                        answer = await read(answer) if isinstance(answer, Awaitable) else answer
                        if not answer_changes(Call(name, None, answer=freeze(answer)), recorded, [], ()):
                            stubs.still_true.append(recorded.observation)


def _real_read(
    stubs: Stubs, recorded: RecordedCall, name: str, tool: LiveTool | None
) -> Callable[[], Any] | None:
    if recorded.arguments is None or placeholder_kinds(recorded.arguments):
        return None
    arguments = fresh(recorded.arguments)
    run = partial(tool.function, **arguments) if tool and tool.function else None
    call = Call(recorded.name, arguments, writes=recorded.writes)
    request = ToolRequest(name, arguments, call, stubs.world.rules(name), tool, run)
    real = confirmed_read(stubs.world, request)
    return None if isinstance(real, str) else real
