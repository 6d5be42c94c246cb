"""Lists and tables under a credential's name, as Python or Node prints them or as source code has them.

They are read into values, so that the rules for places hold for them too.
"""

from collections.abc import Iterator
from typing import Any

from relive.redaction.secret_names import is_common_word, is_secret_name
from relive.redaction.secret_places import KEPT, UNNAMED, Place, Walk
from relive.redaction.secret_shapes import WORD_START, under_name, unescape
from relive.redaction.spans import Span, compiled

_OPENS = r"(?:new )?(?:[A-Z]\w{0,40}+)?[\[({]"
_NAMED = rf"""{WORD_START}([\w-]{{1,64}}+)\\{{0,15}}+["']?\]? ?(?:=>|[:=]) ?(?:[a-z.]{{1,30}}\.)?{_OPENS}"""
_ITEM = rf"""(?x)(?>[\s,]|\\++[nrt])*+
    (?:\\*+["']?(?P<key>[\w.$-]{{1,64}}+)\\*+["']?[ ]?(?:=>|[:=])\s*+)?
    (?: b?(?P<quote>\\*+["'])(?P<text>(?>(?!(?P=quote))(?>\\.|.)){{0,4000}}+)(?P=quote)
      | (?P<opens>{_OPENS.replace(" ", "[ ]")}) | (?P<closes>[\])}}]) | [\w.:+-]++(?P<call>[\[(])? )"""
_DEEPEST = 8


def in_printed_values(text: str, kept: frozenset[str]) -> Iterator[Span]:
    reader = _Reader(text)
    while named := compiled(_NAMED).search(text, reader.position):
        reader.position = named.end()
        if is_secret_name(named[1]):
            yield from reader.secrets_under(named[1], kept)


class _Reader:
    def __init__(self, text: str) -> None:
        self.position = 0
        self._text = text
        self._starts: dict[Place, int] = {}

    def secrets_under(self, name: str, kept: frozenset[str]) -> list[Span]:
        spans: list[Span] = []

        def visit(value: Any, role: str, place: Place) -> Any:
            if role not in (*UNNAMED, KEPT) and place in self._starts and _is_value(value, role, name):
                start = self._starts[place]
                for span in under_name(role, value):
                    spans.append(Span(start + span.start, start + span.end, unescape(span.value)))
            return value

        self._starts = {}
        Walk(visit, kept).copy({name: self._items((None, name), _DEEPEST)})
        return spans

    def _items(self, place: Place, room: int) -> Any:
        """Up to the closing bracket, or to what cannot be read. All but texts are None."""
        items: dict[Any, Any] = {}
        while room and (item := compiled(_ITEM).match(self._text, self.position)):
            self.position = item.end()
            if item["closes"]:
                break
            key = item["key"] or len(items)
            items[key] = item["text"]
            if item["quote"]:
                self._starts[place, key] = item.start("text")
            elif item["opens"] or item["call"]:
                inner = self._items((place, key), room - 1)
                # What `getenv("DB_PASSWORD")` is given is not the value.
                items[key] = None if item["call"] else inner
        return items if any(type(key) is str for key in items) else list(items.values())


def _is_value(text: str, role: str, name: str) -> bool:
    """Source code also has labels, templates and variables' names there. Only a login may hold a word."""
    if role == "password" and name.lower() == "auth":
        return not is_common_word(text)
    return bool(compiled(r"(?=.*\d)(?:\w+ )?[^\s{}]{6,}").fullmatch(text))
