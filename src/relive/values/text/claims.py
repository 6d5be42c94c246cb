"""What a reply presents as true, and which of that has no source."""

import re
from collections.abc import Iterable
from typing import Any

from relive.data.text import text_of
from relive.values.plain import freeze
from relive.values.text.facts import Fact, KnownFacts, texts_in
from relive.values.text.reading.reader import read_facts

# An example needs both signs: a model that invents a reference is also fond of 12345.
_EXAMPLE_CUE = re.compile(
    r"\b(?:e\.g\.|for example|for instance|example|such as|like|format)[ ,:]{1,3}[\"'`*‘“]{0,2}\Z",
    re.IGNORECASE,
)
_MADE_UP = re.compile(
    r"\D*+(?:0*+1234?5?6?7?8?9?0?|(\d)\1{2,}+)\D*+"
    r"|[a-z._]++@(?:example\.(?:com|org|net)|domain\.com|email\.com)"
)
_LIST_ITEM = re.compile(r"^([ \t]*+)(?:[-*•]|\**+\d\d?[.)]\**+) ", re.MULTILINE)
_LONGEST_LIST = 4000


def claims(reply: Any) -> list[Fact]:
    """What a reply presents as true, dates aside: not the names of its fields, nor a made-up example."""
    reply = freeze(reply)
    words = text_of(reply) if isinstance(reply, dict) and "role" in reply else reply
    # One number may stand for two things, of which only one has a source.
    stated = dict.fromkeys(
        (fact, fact.unit, fact.street)
        for text in texts_in(words, field_names=False)
        for fact in read_facts(text)
        if fact.kind != "date" and not _is_example(fact, text) and not _counts_own_list(fact, text)
    )
    return [fact for fact, _, _ in stated]


def names_something(fact: Fact) -> bool:
    """An id, a code, a URL, an e-mail address, or a number of a postal one. No agent works these out."""
    return fact.kind in ("id", "email", "url") or fact.unit == "place"


def with_street(fact: Fact) -> str:
    return f"{fact.text} {fact.street}".rstrip()


def without_source(facts: Iterable[Fact], known: KnownFacts) -> list[Fact]:
    """A count such as "2 free slots" has a source in an answer that lists two, and "1 bag" is "a bag"."""
    unknown = (fact for fact in facts if fact not in known)
    return [fact for fact in unknown if fact.unit != "count" or not known.has_list_of(fact.value)]


def _counts_own_list(fact: Fact, text: str) -> bool:
    """As in "You have 2 options:", where a list of two starts on the next line that is not blank."""
    if fact.unit != "count":
        return False
    below = text[fact.end : fact.end + _LONGEST_LIST].partition("\n")[2].lstrip("\r\n")
    first = _LIST_ITEM.match(below)
    return first is not None and str(_LIST_ITEM.findall(below).count(first[1])) == fact.value


def _is_example(fact: Fact, text: str) -> bool:
    """As in "your order number (e.g. #W0000000)"."""
    is_made_up = not fact.symbols and _MADE_UP.fullmatch(fact.text)
    return bool(is_made_up and _EXAMPLE_CUE.search(text, max(0, fact.start - 24), fact.start))
