"""`grounded`: the facts in a reply come from somewhere."""

from collections.abc import Iterator
from typing import Any

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.messages.instructions import instructions, recorded_instructions
from relive.rules.review import Review
from relive.values.display import show
from relive.values.plain import freeze
from relive.values.text.claims import claims, names_something, with_street, without_source
from relive.values.text.facts import Fact, KnownFacts

_MOST_NAMED = 5
_FIX = "mend the agent; if it is true, add it to known_facts; if the agent works it out, set {}"


def grounded_replies(review: Review) -> Iterator[Finding]:
    if not review.keys.checks_facts:
        return
    # A recorded reply is a source, so one that is repeated word for word needs no reading.
    recording = review.evidence.recording
    recorded = {turn.output for turn in (recording.traces if recording else ()) if type(turn.output) is str}
    stated = [
        [] if type(reply) is str and reply in recorded else _stated(reply, review.keys)
        for reply in review.outcome.replies
    ]
    if not any(stated):
        return
    known = KnownFacts(*_sources(review))
    for turn, facts in enumerate(stated, review.outcome.first_turn + 1):
        answers = (call.answer for call in review.evidence.log)
        if invented := without_source(facts, known, answers):
            texts = list(dict.fromkeys(map(with_street, invented)))
            named = ", ".join(map(review.wording.value, texts[:_MOST_NAMED]))
            only_numbers = not any(map(names_something, invented))
            yield Finding(
                "violation",
                "ungrounded_fact",
                f"a reply states {named}, which no user message, tool answer, system prompt "
                "or recorded reply has",
                turn,
                fix=_FIX.format(_looser_rule(invented, review.keys)),
                cause=f"a reply states {'a number' if only_numbers else 'an id or address'} from nowhere",
            )


def _stated(reply: Any, keys: CaseKeys) -> list[Fact]:
    return [
        fact
        for fact in claims(reply)
        if keys.grounded == "numbers"
        or fact.unit in keys.grounded_units
        or (keys.grounded and names_something(fact))
    ]


def _looser_rule(invented: list[Fact], keys: CaseKeys) -> str:
    if any(map(names_something, invented)):
        return "grounded = false"
    units = [unit for unit in keys.grounded_units if all(fact.unit != unit for fact in invented)]
    rules = ['grounded = "ids"'] if keys.grounded == "numbers" else []
    return " and ".join(rules + ([f"grounded_units = {show(units)}"] if units != keys.grounded_units else []))


def _sources(review: Review) -> Iterator[Any]:
    evidence, outcome = review.evidence, review.outcome
    yield [review.keys.prompt, review.keys.known_facts, list(evidence.secrets)]
    yield from (freeze(each.prompt) for each in outcome.exchanges or ())
    # A miss's error is Relive's own text, and repeats whatever the agent passed.
    yield from ([call.answer, None if call.served == "miss" else call.error] for call in evidence.log)
    yield from instructions(evidence.generations)
    if (recording := evidence.recording) is None:
        return
    yield recorded_instructions(recording)
    for number, turn in enumerate(recording.traces):
        yield turn.output
        if number < outcome.first_turn or outcome.exchanges is None:
            yield turn.input
        if number < outcome.first_turn:
            yield [call.output for call in turn.tool_calls]
    if review.keys.start_at is not None:
        yield [checkpoint.get("state") for checkpoint in recording.checkpoints]
