"""Where the words of a search stand in a text, and in which turn of a session."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from relive.data.recording import Observation, Turn
from relive.server.store import sessions as store
from relive.server.store.words import search_words, texts_of
from relive.server.web.excerpts import excerpt

_BEFORE, _AFTER = 24, 60
_MOST_EXCERPTS = 10


class Piece(NamedTuple):
    text: str
    is_match: bool


class Hit(NamedTuple):
    """The number of a turn that has some of the words, and the text around them."""

    turn: int
    excerpt: str


def pieces(text: str, search: str) -> list[Piece]:
    found, done = [], 0
    for start, stop in _places(text, search_words(search)):
        found += [Piece(text[done:start], False), Piece(text[start:stop], True)]
        done = stop
    return [*found, Piece(text[done:], False)]


def _places(text: str, words: list[str]) -> list[tuple[int, int]]:
    if not words:
        return []
    folded = text.casefold()
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    places = [match.span() for match in re.finditer(pattern, folded)]
    if places and len(folded) != len(text):
        # Folding makes two letters of some, such as ß.
        origin = [at for at, letter in enumerate(text) for _ in letter.casefold()]
        return [(origin[start], origin[stop - 1] + 1) for start, stop in places]
    return places


def excerpt_of(turn: Turn, search: str) -> str:
    """A few stretches of the turn that between them hold the words."""
    missing = search_words(search)
    found: list[str] = []
    for text in filter(None, texts_of(turn)):
        while len(found) < _MOST_EXCERPTS and (places := _places(text, missing)):
            found.append(_around(text, *places[0]))
            missing = [word for word in missing if word not in found[-1].casefold()]
    return " … ".join(found)


def _around(text: str, start: int, stop: int) -> str:
    return " ".join(text[max(0, start - _BEFORE) : stop + _AFTER].split())


def past_the_cut(value: Any, shown: int, search: str) -> list[str]:
    """The text around some matches beyond the first characters of a value, and at least one of each word."""
    if not (words := search_words(search)):
        return []
    text = excerpt(value, sys.maxsize).text
    places = [(start, stop) for start, stop in _places(text, words) if stop > shown]
    firsts = {text[start:stop].casefold(): (start, stop) for start, stop in reversed(places)}
    chosen = list(dict.fromkeys([*firsts.values(), *places]))[: max(_MOST_EXCERPTS, len(firsts))]
    return list(dict.fromkeys(_around(text, *place) for place in sorted(chosen)))


def call_excerpt(call: Observation, search: str) -> str:
    return excerpt_of(Turn("", observations=[call]), search)


def session_hits(connection: Connection, found: Sequence[Row[Any]], search: str) -> dict[int, list[Hit]]:
    """By the session's `pk`, turns that between them have every word. One found by an id alone has none."""
    matching = defaultdict(list)
    for trace in store.matching_traces(connection, found, search):
        matching[trace.session].append(trace)
    chosen = {session: _covering(traces) for session, traces in matching.items()}
    excerpts = trace_hits(connection, [trace for traces in chosen.values() for trace in traces], search)
    return {
        session: [
            Hit(each.number or 1, excerpts[each.pk][0].excerpt) for each in traces if each.pk in excerpts
        ]
        for session, traces in chosen.items()
    }


def _covering(traces: list[Row[Any]]) -> list[Row[Any]]:
    """The first with most of the words, and then the first with each word that is still missing."""
    best = max(traces, key=lambda trace: trace.words.bit_count())
    chosen, seen = [], best.words
    for trace in traces:
        if trace is best or trace.words & ~seen:
            chosen.append(trace)
            seen |= trace.words
    return chosen


def matching_turns(connection: Connection, session: Row[Any], search: str) -> list[int]:
    """The numbers of all its turns that have one of the words. Every turn has the session's own ids."""
    ids = f"{session.id} {session.user_id or ''}".casefold()
    words = search_words(search)
    if not (rest := [word for word in words if word not in ids] or words):
        return []
    traces = store.matching_traces(connection, [session], " ".join(rest))
    return sorted({trace.number or 1 for trace in traces})


def trace_hits(connection: Connection, found: Sequence[Row[Any]], search: str) -> dict[int, list[Hit]]:
    bodies = zip(found, store.load_bodies(connection, found), strict=True)
    return {row.pk: [Hit(1, text)] for row, body in bodies if (text := excerpt_of(body.turn(), search))}
