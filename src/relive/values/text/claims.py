"""What a reply presents as true, and which of that has no source."""

from collections.abc import Iterable
from typing import Any

from relive.data.text import text_of
from relive.values.decoding import from_payload
from relive.values.plain import freeze
from relive.values.text.examples import without_examples
from relive.values.text.facts import Fact, KnownFacts, find_facts, texts_in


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
