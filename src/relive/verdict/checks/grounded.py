"""`grounded`: the facts in a reply come from somewhere."""

from collections.abc import Iterable, Iterator
from typing import Any

from relive.model.findings import Finding
from relive.model.recording import Observation, RecordingData
from relive.model.settings import CaseKeys
from relive.model.text import text_of
from relive.values.decoding import from_payload
from relive.values.display import show
from relive.values.examples import without_examples
from relive.values.facts import Fact, KnownFacts, find_facts, texts_in
from relive.values.plain import freeze
from relive.verdict.review import Review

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


def claims(reply: Any) -> list[Fact]:
    """What a reply presents as true, dates aside: not the names of its fields, nor a made-up example."""
    reply = freeze(reply)
    words = text_of(reply) if isinstance(reply, dict) and "role" in reply else reply
    texts = (without_examples(text) for text in texts_in(words, field_names=False))
    # One number may stand for two things, of which only one has a source.
    stated = ((fact, fact.unit, fact.street) for fact in find_facts([*texts]) if fact.kind != "date")
    return [fact for fact, _, _ in dict.fromkeys(stated)]


def names_something(fact: Fact) -> bool:
    """An id, a code, a URL, an e-mail address, or a number of a postal one. No agent works these out."""
    return fact.kind in ("id", "email", "url") or fact.unit == "place"


def with_street(fact: Fact) -> str:
    return f"{fact.text} {fact.street}".rstrip()


def without_source(facts: Iterable[Fact], known: KnownFacts, answers: Iterable[Any]) -> list[Fact]:
    """A count such as "2 free slots" has a source in an answer that lists two, and "1 bag" is "a bag"."""
    unknown = [fact for fact in facts if fact not in known]
    sizes = _sizes(answers) if any(fact.unit == "count" for fact in unknown) else set()
    return [fact for fact in unknown if fact.unit != "count" or fact.value not in sizes]


def _sizes(answers: Iterable[Any]) -> set[str]:
    sizes, pending = {"1"}, [*map(from_payload, answers)]
    while pending:
        if isinstance(value := pending.pop(), dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            sizes.add(str(len(value)))
            pending += value
    return sizes


def instructions(generations: Iterable[Observation]) -> Iterator[Any]:
    """Each different system prompt and list of tools that a model was given."""
    seen: set[str] = set()
    tools = None
    for generation in generations:
        request, messages = generation.request or {}, generation.input
        texts = [text_of(request.get(key)) for key in ("system", "instructions")]
        for message in messages if isinstance(messages, list) else ():
            if isinstance(message, dict) and message.get("role") in ("system", "developer"):
                texts.append(text_of(message))
        for text in texts:
            if text and text not in seen:
                seen.add(text)
                yield text
        if request.get("tools") and request["tools"] != tools:
            yield (tools := request["tools"])


def recorded_instructions(recording: RecordingData) -> list[Any]:
    tools = ([each.description, each.parameters] for each in recording.tools.values())
    return [*instructions(recording.generations()), *tools]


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
