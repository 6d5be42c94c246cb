"""`ignore_in_prompt`, for a system prompt that holds the day or the time of its own session."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from relive.authoring.learn.learner import MOST_FIELDS, MOST_REMEMBERED, Learner, has_room
from relive.authoring.learn.prompts import Part, names_day, parts_in, pattern_for
from relive.authoring.learn.proposal import Proposal, Proposals
from relive.authoring.learn.session import Session
from relive.messages.instructions import instructions
from relive.values.display import count

_SAYS_NOW = re.compile(r"(?i)\b(?:now|current(?:ly)?|local time|the time is|it is)\b|^\W*time\b")
# Time zones are whole quarters of an hour apart.
_ZONE_STEP, _MOST_MINUTES_OFF = 15, 2


class OwnDates(Learner):
    """A place that holds another day in any session is business data, such as an order's date."""

    def __init__(self) -> None:
        self._sessions: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._other_days: set[str] = set()

    def add(self, session: Session) -> None:
        found: dict[str, str] = {}
        for prompt, moment in _prompts(session):
            parts = _times_in(prompt)
            own = [part for part in parts if _is_own(part, moment)]
            for part in parts:
                if part in own and (pattern := pattern_for(part, prompt, own)):
                    found[pattern] = part.text
                elif part not in own and len(self._other_days) < MOST_REMEMBERED:
                    self._other_days.add(next(part.patterns()))
        for pattern, text in found.items():
            if has_room(self._sessions, pattern, MOST_FIELDS):
                self._sessions[pattern] += 1
                self._examples.setdefault(pattern, text)

    def for_suite(self) -> Proposals:
        reasons = {
            pattern: f"the system prompt has the session's own date or time there in "
            f"{count(times, 'session')}, such as {self._examples[pattern]}"
            for pattern, times in self._sessions.items()
            if pattern not in self._other_days
        }
        return {"ignore_in_prompt": Proposal(list(reasons), "; ".join(reasons.values()))} if reasons else {}


def _prompts(session: Session) -> Iterator[tuple[str, datetime]]:
    """Each system prompt, with the time of the first turn that has it."""
    seen: set[str] = set()
    for turn in session.recording.traces:
        for prompt in instructions(turn.generations) if turn.start_time else ():
            if isinstance(prompt, str) and prompt not in seen:
                seen.add(prompt)
                with suppress(ValueError):
                    if 1 < (moment := datetime.fromisoformat(turn.start_time or "")).year < 9999:
                        yield prompt, moment


@lru_cache(maxsize=16)
def _times_in(prompt: str) -> list[Part]:
    return [part for part in parts_in(prompt) if not part.is_id]


def _is_own(part: Part, moment: datetime) -> bool:
    if not part.is_time:
        return names_day(part.text, moment, hours=(-24, 0, 24))
    # Any time of day is within a day, opening hours too. So its label and its minutes must both fit.
    off = (moment.minute - int(part.text.split(":")[1][:2])) % _ZONE_STEP
    return min(off, _ZONE_STEP - off) <= _MOST_MINUTES_OFF and bool(_SAYS_NOW.search(part.before))
