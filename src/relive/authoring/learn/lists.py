"""`unordered`: telling a set from a route, or from lists that pair up by position."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

from relive.authoring.learn.proposal import Proposal
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, parse, spell, walk

# Seeing two orders proves nothing, since a route can be travelled both ways. So it takes a name.
_SETS = word_set(
    "recipients emails attendees invitees participants members assignees watchers reviewers "
    "tags labels categories extras addons roles groups permissions scopes"
)
# These may be a sequence too, so it also takes an agent that gives them in several orders for one request.
_COLLECTIONS = word_set(
    "items skus products articles lines toppings ingredients options features amenities interests keywords "
    "topics fields users people guests files attachments documents seats"
)
_PURCHASE = re.compile(r"(?<!\bset )(?<!\bchange )(?<!\bsave )\borders?\b")
_ADDRESS_LINES = word_set("to cc bcc")
_ORDER = re.compile(r"order|sort|rank|priorit|sequen|rota|chain|queue|route|arrang|position|chart|fallback")
_JOINED = re.compile(r"[^\s,;|]++(?>[,;|] ?[^\s,;|]++)++|[a-z\d_]++(?> [a-z\d_]++)++")


class ListArguments:
    """The lists that one tool was given. Those under `varied` came in several orders for one case."""

    def __init__(self, varied: Container[tuple[str, ...]] = ()) -> None:
        self._varied = varied
        self._sets: Counter[tuple[str, ...]] = Counter()
        self._ordered: set[tuple[str, ...]] = set()
        self.paired: set[str] = set()
        """The paths of lists that had as many items as another list of the call."""

    def add(self, tool: str, arguments: Any) -> None:
        lists = [(field_of(at), each) for at, each in walk(arguments) if isinstance(each, list | tuple)]
        if not lists:
            return
        lengths = Counter(_length(each) for _, each in walk(arguments, opening=True))
        for field, items in lists:
            if len(items) < 2:
                continue
            # A tag of two words is no second list.
            own = sum(isinstance(item, str) and _length(item) == len(items) for item in items)
            if lengths[len(items)] - own > 1:
                self.paired.add(spell(field))
            is_set = field and _is_set(tool, field, items, field in self._varied)
            if is_set and spell(field) not in self.paired:
                self._sets[field] += 1
            else:
                self._ordered.add(field)

    def proposal(self) -> Proposal | None:
        sets = {spell(field): times for field, times in self._sets.items() if field not in self._ordered}
        evidence = (
            f"{path} is named like a set, and no list could pair up with it in {count(times, 'call')}"
            for path, times in sets.items()
        )
        return Proposal(list(sets), "; ".join(evidence)) if sets else None


def is_varied_set(field: tuple[str, ...], tool: str, inputs: Iterable[Any]) -> bool:
    """For a list that came in several orders for one case."""
    lists = ListArguments([field])
    for each in inputs:
        lists.add(tool, each)
    return (proposal := lists.proposal()) is not None and spell(field) in proposal.value


def _length(value: Any) -> int:
    """Of a list, also where it is written as "admin,viewer" or as a table of positions."""
    if isinstance(value, str) and _JOINED.fullmatch(value):
        return len(re.split("[,;| ]+", value))
    if isinstance(value, dict) and all(str(key).isdigit() for key in value):
        return len(value)
    return len(value) if isinstance(value, list | tuple) else 0


def _is_set(tool: str, field: tuple[str, ...], items: list[Any] | tuple[Any, ...], has_varied: bool) -> bool:
    kinds = (str, int, dict) if has_varied else (str, int)
    if not all(type(item) in kinds for item in items) or len({*map(value_key, items)}) < len(items):
        return False
    tool = _PURCHASE.sub("", " ".join(name_words(tool))) if has_varied else tool
    if parse(spell(field)) != field or _ORDER.search(" ".join([tool, *field]).lower()):
        return False
    words = name_words(field[-1])
    name = [f"{words[-2]}s"] if has_varied and words[1:][-1:] == ["ids"] else words[-1:]
    if has_varied and _COLLECTIONS.intersection(name):
        return True
    are_addresses = all(re.search(r"@|^\+\d|^\[REDACTED-", str(item)) for item in items)
    return bool(_SETS.intersection(name) or (are_addresses and _ADDRESS_LINES.intersection(name)))
