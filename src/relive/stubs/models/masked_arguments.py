"""A framework refuses a placeholder where a tool takes a date or an address, so it gets a made-up one.

The stubs then bind it to the placeholder, as they would the real value.
"""

from collections.abc import Callable
from datetime import date

from msgspec import structs

from relive.data.recording import Observation, RecordingData
from relive.messages.asked.offers import offered_tools
from relive.messages.message import calls_in
from relive.redaction.bindings import unmasked
from relive.redaction.placeholders import PLACEHOLDER, PREFIX
from relive.values.decoding import table
from relive.values.paths import leaves

_MADE_UP: dict[str, Callable[[int], str]] = {
    "date": lambda number: date.fromordinal(date(2000, 1, 1).toordinal() + number % 100_000).isoformat(),
    "email": "masked-{}@example.com".format,
    "uuid": "00000000-0000-4000-8000-{:012}".format,
}


def with_usable_arguments(generation: Observation, recording: RecordingData) -> Observation:
    made_up: dict[str, str] = {}
    for call in (each for each in calls_in(generation.output) if PREFIX in (each.arguments or "")):
        schema = table(offered_tools(generation.request).get(call.name, {}).get("parameters"))
        for name, value in (call.input or {}).items():
            rules = leaves(table(schema.get("properties")).get(name))
            kind = next((each for path, each in rules if path[-1:] == ("format",) and each in _MADE_UP), None)
            if kind and (mask := PLACEHOLDER.fullmatch(str(value))) and not _was_shown(mask[0], recording):
                made_up[mask[0]] = _MADE_UP[kind](int(mask[2]))
    if not made_up:
        return generation
    output, metadata = (unmasked(each, made_up) for each in (generation.output, generation.metadata))
    return structs.replace(generation, output=output, metadata=metadata)


def _was_shown(mask: str, recording: RecordingData) -> bool:
    """The agent gets such a placeholder as it is, and it stands for nothing else."""
    return mask in str([recording.user_messages(), [each.output for each in recording.tool_calls()]])
