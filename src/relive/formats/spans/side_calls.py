"""Which model calls of a trace are one turn's conversation, where no span around them says so."""

from collections.abc import Iterator
from itertools import dropwhile

from relive.data.history import Message
from relive.data.recording import Observation
from relive.data.text import text_of
from relive.formats.spans.requests import last_message, last_said, newest_first, requests_in


def without_asides(generations: list[Observation]) -> list[Observation]:
    """Around a loop with tools, a plain call that writes a title or screens the message is an aside."""
    working = [at for at, each in enumerate(generations) if _uses_tools(each)]
    if not working:
        return generations
    first, last = working[0], working[-1]
    while last + 1 < len(generations) and _follows(generations[last], generations[last + 1]):
        last += 1
    if not _reply(generations[last]):
        last = len(generations) - 1
    said = _asked(generations[first])
    if not (said and all(said in _asked(each) for each in generations[:first])):
        first = 0
    return generations[first : last + 1]


def has_rival_replies(generations: list[Observation]) -> bool:
    """Whether the last call answered another prompt than an earlier one that replied too."""
    last = generations[-1]
    return bool(_reply(last)) and any(
        _reply(each) and _asked(each) != _asked(last) and not _follows(each, last)
        for each in generations[-2:-1]
    )


def answered_replies(generations: list[Observation]) -> Iterator[tuple[Observation, Observation]]:
    """Each reply that a user's message follows, with the first model call that got that message."""
    replies: dict[str, Observation] = {}
    for generation in generations:
        if replies and (reply := replies.get(_answered(generation))) and _follows(reply, generation):
            yield reply, generation
            replies = {}
        if text := _reply(generation):
            replies.setdefault(text, generation)


def _follows(reply: Observation, later: Observation) -> bool:
    """A title's call may get the whole chat too, but not its tools."""
    is_same_agent = _is_offered_tools(later) or not _is_offered_tools(reply)
    return is_same_agent and bool(_reply(reply)) and _answered(later) == _reply(reply)


def _answered(generation: Observation) -> str:
    """The reply that stands right before the user's last message."""
    messages = (each for each in newest_first(generation) if each["role"] not in ("system", "developer"))
    last: Message = next(messages, {})
    before: Message = next(dropwhile(lambda each: each["role"] == "user", messages), {})
    is_answer = (last.get("role"), before.get("role")) == ("user", "assistant")
    return (text_of(before) or "").strip() if is_answer else ""


def _asked(generation: Observation) -> str:
    return last_said(newest_first(generation)) or ""


def _reply(generation: Observation) -> str:
    return "" if requests_in(generation.output, generation) else (text_of(generation.output) or "").strip()


def _is_offered_tools(generation: Observation) -> bool:
    return bool((generation.request or {}).get("tools"))


def _uses_tools(generation: Observation) -> bool:
    return (
        _is_offered_tools(generation)
        or last_message(generation).get("role") == "tool"
        or bool(requests_in(generation.output, generation))
    )
