"""Telling a list whose order means nothing from a route, or from two lists that pair up by position."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from relive.authoring.learn.proposal import Proposal
from relive.values.display import count
from relive.values.names import name_words, word_set
from relive.values.paths import spell

_MOST_PATHS = 100
# Seeing two orders proves nothing, since a route can be travelled both ways. So it takes a name.
_SET_NAMES = word_set(
    "to cc bcc recipients emails attendees invitees participants members assignees watchers reviewers "
    "tags labels categories extras addons options features roles groups permissions scopes"
)


class ListArguments:
    """The lists of plain values that one tool was given."""

    def __init__(self) -> None:
        self._calls: Counter[tuple[str, ...]] = Counter()
        self._paired: set[tuple[str, ...]] = set()

    def add(self, arguments: Any) -> None:
        lengths = dict(_lengths(arguments, ()))
        sets = [path for path in lengths if _SET_NAMES.intersection(name_words(path[-1])[-1:])]
        for path in sets if len(self._calls) < _MOST_PATHS else ():
            self._calls[path] += 1
            if any(length == lengths[path] and other not in sets for other, length in lengths.items()):
                self._paired.add(path)

    def proposal(self) -> Proposal | None:
        paths = [path for path in self._calls if path not in self._paired]
        why = (
            f"{spell(path)} sounds like a set, and had several items in {count(self._calls[path], 'call')}"
            for path in paths
        )
        return Proposal([*map(spell, paths)], "; ".join(why)) if paths else None


def _lengths(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lengths(item, (*path, str(key)))
    elif (
        path
        and isinstance(value, list)
        and len(value) > 1
        and not any(isinstance(i, dict | list) for i in value)
    ):
        yield path, len(value)
