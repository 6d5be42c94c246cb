"""What every case asks of an agent: to come back with a reply."""

import re
from collections.abc import Iterator

from relive.data.findings import Finding
from relive.rules.replay import Replay
from relive.values.display import as_text

_NOT_AWAITABLE = re.compile(r"TypeError: .*(can't be used in 'await' expression|can't be awaited)")
_MISS = re.compile(r"(?<=^the agent crashed: StubMissError): .*")
_LAST_FRAME = re.compile(r"([^/\\\s]+:\d+) in \S+\Z")


def conduct(replay: Replay) -> Iterator[Finding]:
    outcome = replay.outcome
    if outcome.crash:
        # The finding of a miss has already said all that its error does.
        summary, _, detail = _MISS.sub(", since a call got no answer", outcome.crash).partition("\n")
        turn = None if outcome.crash_turn is None else outcome.crash_turn + 1
        fix = "the registry's awaitable twins are in tools.aio" if _NOT_AWAITABLE.search(summary) else None
        cause = _cause_of_crash(summary, detail)
        yield Finding("omission", "crash", summary, turn, detail=detail or None, fix=fix, cause=cause)
    elif outcome.owed_reply and not any(as_text(reply).strip() for reply in outcome.replies):
        message = "the agent gave only empty replies, where the recording has some"
        yield Finding("omission", "no_reply", message, fix="return the reply from the agent")


def _cause_of_crash(summary: str, detail: str) -> str:
    """The exception and its line, without its message, in which each case has its own ids."""
    kind = ": ".join(summary.split(": ")[:2])
    frame = _LAST_FRAME.search(detail[-300:])
    return f"{kind} at {frame[1]}" if frame else kind
