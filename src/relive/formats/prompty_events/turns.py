"""A `TurnTrace`'s events as a turn with its model calls and tool calls."""

from typing import Any

from relive.data import times
from relive.data.errors import FormatError
from relive.data.recording import GENERATION, Observation, Turn
from relive.data.text import user_text
from relive.formats.prompty_events.calls import CallLog
from relive.formats.prompty_events.fields import NO_TIME, USAGE_NAMES, records, table
from relive.values.decoding import label


def read_turn(trace: dict[str, Any], index: int) -> tuple[Turn, list[str]]:
    """The turn, and warnings of what its events lack."""
    events, summary = records(trace, "events"), table(trace.get("summary"))
    turn_id = next(filter(None, (label(each.get("turnId")) for each in (*events, summary))), f"turn-{index}")
    turn = Turn(turn_id, extras={"prompty": trace})
    calls = CallLog(turn.observations)
    warnings: list[str] = []
    generation: Observation | None = None
    status, complaint = label(summary.get("status")), None
    for event in events:
        kind, payload = label(event.get("type")), table(event.get("payload"))
        moment = _moment(event.get("timestamp"), warnings)
        if kind == "turn_start":
            turn.name, turn.input = label(payload.get("agent")), _input(payload.get("inputs"))
            turn.start_time = moment
        elif kind in ("llm_start", "llm_complete"):
            if kind == "llm_start" or generation is None:
                generation = Observation(f"g{len(turn.observations) + 1}", GENERATION, start_time=moment)
                turn.observations.append(generation)
            generation.model = label(payload.get("modelId")) or generation.model
            if kind == "llm_complete":
                generation.end_time, generation.usage = moment, _usage(table(payload.get("usage")))
        elif kind in ("done", "turn_end"):
            turn.output = payload.get("response", turn.output)
            turn.end_time = moment
            status = label(payload.get("status")) or status or "success"
        elif kind == "error":
            complaint = label(payload.get("message"))
        elif kind:
            calls.read(kind, payload, moment, generation.id if generation else None)
    if status is None:
        warnings.append("its events stop before its end")
    if status != "success":
        turn.error = complaint or status
    return turn, [*warnings, *calls.finish()]


def _input(inputs: Any) -> Any:
    """A prompt's only input is the user's message, whatever its name."""
    values = list(table(inputs).values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) and not user_text(inputs) else inputs


def _usage(counts: dict[str, Any]) -> dict[str, Any] | None:
    return {ours: counts[theirs] for ours, theirs in USAGE_NAMES.items() if theirs in counts} or None


def _moment(timestamp: Any, warnings: list[str]) -> str | None:
    try:
        return None if timestamp in (None, "", NO_TIME) else times.normalise(str(timestamp))
    except FormatError as error:
        if not warnings:
            warnings.append(str(error))
        return None
