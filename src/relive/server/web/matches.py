"""Where the words of a search stand in a text, and in which turn of a session."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from relive.data.recording import Observation, Turn
from relive.server.store import sessions as store
from relive.server.store.words import split, texts_of

_BEFORE, _AFTER = 24, 60
_MOST_EXCERPTS = 3


class Piece(NamedTuple):
    text: str
    is_match: bool


class Hit(NamedTuple):
    """The number of the turn with most of the words, and the text around them."""

    turn: int
    excerpt: str


def pieces(text: str, search: str) -> list[Piece]:
    found, done = [], 0
    for start, stop in _places(text, split(search)):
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
    missing = split(search)
    found: list[str] = []
    for text in filter(None, texts_of(turn)):
        while len(found) < _MOST_EXCERPTS and (places := _places(text, missing)):
            start, stop = places[0]
            found.append(" ".join(text[max(0, start - _BEFORE) : stop + _AFTER].split()))
            missing = [word for word in missing if word not in found[-1].casefold()]
    return " … ".join(found)


def call_excerpt(call: Observation, search: str) -> str:
    return excerpt_of(Turn("", observations=[call]), search)


def session_hits(connection: Connection, found: Sequence[Row[Any]], search: str) -> dict[int, Hit]:
    """By the session's `pk`. One that was found by an id alone has none."""
    by_pk, hits = {session.pk: session for session in found}, {}
    best = store.best_matches(connection, found, search)
    excerpts = trace_hits(connection, best, search)
    for trace in (each for each in best if each.pk in excerpts):
        session, number = by_pk[trace.session], trace.number
        if trace.traces != session.turns:
            _, firsts = store.load_recording(connection, session)
            number = store.turn_holding(firsts, store.turn_summaries(connection, session), trace.pk) + 1
        hits[session.pk] = Hit(number, excerpts[trace.pk].excerpt)
    return hits


def trace_hits(connection: Connection, found: Sequence[Row[Any]], search: str) -> dict[int, Hit]:
    bodies = zip(found, store.load_bodies(connection, found), strict=True)
    return {row.pk: Hit(1, excerpt) for row, body in bodies if (excerpt := excerpt_of(body.turn(), search))}
