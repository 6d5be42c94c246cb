"""`ignore_in_prompt`, for the parts of a system prompt that differ from the recorded one by themselves."""

import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime

from relive.authoring.learn.prompts import changing_parts, names_day
from relive.authoring.mend.measuring.trial import Trial
from relive.formats.fixture import from_bytes
from relive.formats.recording import Recording
from relive.messages.instructions import instructions
from relive.suites.suite_file import Place


def changing_prompts(trial: Trial) -> Iterator[tuple[Place, str, str]]:
    """Each pattern with its evidence. A date that is the same in every attempt must be today's."""
    found: dict[str, str] = {}
    for case in (each for each in trial.store.suite.cases if each.id in trial.names):
        if not (recorded := [each for own in case.recordings()[:1] for each in _prompts(own)]):
            continue
        sessions = (
            from_bytes(zlib.decompress(kept.session)) for kept in trial.attempts[case.id] if kept.session
        )
        for old, *todays in zip(recorded, *filter(None, map(_prompts, sessions)), strict=False):
            known = [*case.keys.ignore_in_prompt, *found]
            proposals = [changing_parts(old, new, known) for new in todays]
            for pattern in (each for proposal in proposals if proposal for each in proposal.value):
                parts = {each[0] for text in todays for each in re.finditer(pattern, text)}
                if len({tuple(re.findall(pattern, text)) for text in todays}) > 1:
                    found.setdefault(
                        pattern, f"the prompt had {len(parts)} values there in {len(todays)} attempts"
                    )
                elif parts and all(map(_has_today, parts)):
                    found.setdefault(pattern, "the prompt has the day of the run there")
    return ((("ignore_in_prompt",), pattern, evidence) for pattern, evidence in found.items())


def _prompts(recording: Recording) -> list[str]:
    return [each for each in instructions(recording.generations()) if isinstance(each, str)]


def _has_today(text: str) -> bool:
    """In any time zone."""
    return names_day(text, datetime.now(UTC), hours=(-12, 0, 14))
