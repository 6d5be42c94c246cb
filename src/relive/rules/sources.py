"""All that an agent was given, and so may state in a reply."""

from collections.abc import Iterator
from typing import Any

from relive.data.recording import Observation
from relive.messages.instructions import instructions, recorded_instructions
from relive.messages.provider_results import has_unseen_results, provider_results
from relive.rules.replay import Replay
from relive.values.plain import freeze
from relive.values.text.facts import KnownFacts


def facts_given(replay: Replay) -> KnownFacts:
    known = KnownFacts(*_sources(replay))
    for call in replay.evidence.log:
        known.add_answer(call.answer)
    return known


def has_hidden_sources(replay: Replay) -> bool:
    """The model's provider made a search of its own, and does not show what it found."""
    return has_unseen_results(_generations(replay))


def _sources(replay: Replay) -> Iterator[Any]:
    """All that the agent was given, but for today's answers."""
    evidence, outcome = replay.evidence, replay.outcome
    yield [replay.keys.prompt, replay.keys.known_facts, list(evidence.secrets)]
    yield from (freeze(each.prompt) for each in outcome.exchanges or ())
    # A miss's error is Relive's own text, and repeats whatever the agent passed.
    yield from (call.error for call in evidence.log if call.served != "miss")
    yield from instructions(evidence.generations)
    yield from provider_results(_generations(replay))
    if (recording := evidence.recording) is None:
        return
    yield recorded_instructions(recording)
    for number, turn in enumerate(recording.traces):
        yield turn.output
        if number < outcome.first_turn or outcome.exchanges is None:
            yield turn.input
        if number < outcome.first_turn:
            yield [call.output for call in turn.tool_calls]
    if replay.keys.start_at is not None:
        yield [checkpoint.get("state") for checkpoint in recording.checkpoints]


def _generations(replay: Replay) -> Iterator[Observation]:
    """Today's model calls, and those of the recorded turns that the replay goes on from."""
    yield from replay.evidence.generations
    if recording := replay.evidence.recording:
        for turn in recording.traces[: replay.outcome.first_turn]:
            yield from turn.generations
