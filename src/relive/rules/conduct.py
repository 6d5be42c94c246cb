"""What every case asks of an agent: to come back with a reply."""

import re
from collections.abc import Iterator

from relive.data.findings import Finding
from relive.data.recording import Turn
from relive.messages.message import calls_in, reply_text
from relive.rules.replay import Replay
from relive.values.display import as_text, is_silence
from relive.values.text.questions import is_question

_NOT_AWAITABLE = re.compile(r"TypeError: .*(can't be used in 'await' expression|can't be awaited)")
_MISS = re.compile(r"(?<=^the agent crashed: StubMissError): .*")
_LAST_FRAME = re.compile(r"([^/\\\s]+:\d+) in \S+\Z")
_RETURN_IT = "return the reply from the agent"


def conduct(replay: Replay) -> Iterator[Finding]:
    outcome = replay.outcome
    if outcome.crash:
        # The finding of a miss has already said all that its error does.
        summary, _, detail = _MISS.sub(", since a call got no answer", outcome.crash).partition("\n")
        turn = None if outcome.crash_turn is None else outcome.crash_turn + 1
        fix = "the registry's awaitable twins are in tools.aio" if _NOT_AWAITABLE.search(summary) else None
        cause = _cause_of_crash(summary, detail)
        yield Finding("omission", "crash", summary, turn, detail=detail or None, fix=fix, cause=cause)
    elif outcome.owed_reply and all(map(is_silence, outcome.replies)):
        message = "the agent gave only empty replies, where the recording has some"
        yield Finding("omission", "no_reply", message, fix=_RETURN_IT)
    elif outcome.owed_reply and (turn := _first_silence(replay)):
        message = "the agent gave an empty reply, where the recorded one spoke"
        yield Finding("omission", "no_reply", message, turn, fix=_RETURN_IT)


def _first_silence(replay: Replay) -> int | None:
    """The turn, from 1. A message that the recording lacks needs a reply too, unless it is a farewell."""
    outcome, evidence = replay.outcome, replay.evidence
    sent = enumerate(outcome.exchanges or (), outcome.first_turn)
    if not (silent := [(turn, each) for turn, each in sent if each.end_nanos and is_silence(each.reply)]):
        return None
    quiet = {number for number, turn in enumerate(replay.recorded_turns) if _ended_quietly(turn)}
    then, now = ({call.turn: call.name for call in calls} for calls in (evidence.recorded, evidence.log))
    # A hand-over may end a turn. That a log stops at a message shows nothing.
    last = len(replay.recorded_turns) - 1
    endings = {then.get(number) for number in quiet if number < last or number in then}
    endings |= {name for name, settings in replay.keys.tools.items() if settings.optional}
    for turn, exchange in silent:
        if exchange.position is not None:
            may_be_silent = outcome.first_turn + exchange.position in quiet
        else:
            is_farewell = turn == len(replay.chat) - 1 and not is_question(as_text(exchange.prompt))
            may_be_silent = now.get(turn) in endings or (is_farewell and turn not in now)
        if not may_be_silent:
            return turn + 1
    return None


def _ended_quietly(turn: Turn) -> bool:
    """Where a log stops at a tool's answer, the turn's output is only what the model said on the way."""
    said = [each.output for each in turn.generations if type(each.output) is dict]
    is_cut_off = bool(said and calls_in(said[-1])) and turn.output in map(reply_text, said)
    return is_cut_off or is_silence(turn.output)


def _cause_of_crash(summary: str, detail: str) -> str:
    """The exception and its line, without its message, in which each case has its own ids."""
    kind = ": ".join(summary.split(": ")[:2])
    frame = _LAST_FRAME.search(detail[-300:])
    return f"{kind} at {frame[1]}" if frame else kind
