"""Finding values inside JSON text, so that masking them leaves valid JSON and every other byte."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from relive.redaction.secret_places import Place, Walk
from relive.redaction.spans import Span, compiled

_TOKEN = r'"(?>[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+'
_ESCAPE = r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\."


def looks_like_json(text: str) -> bool:
    return text[:40].lstrip()[:1] in ("{", "[", '"')


def spans_in_json(
    text: str, find: Callable[[Any, str, Place], list[Span]], kept: frozenset[str]
) -> list[Span] | None:
    """What `find` gives for each key, string and number, placed in `text`. None if it is not JSON."""
    import json

    spans: list[Span] = []
    tokens = compiled(_TOKEN).finditer(text)

    def visit(value: Any, role: str, place: Place) -> Any:
        token = next(tokens)
        if found := find(value, role, place):
            if type(value) is str:
                spans.extend(_encoded(found, token[0], token.start()))
            else:
                spans.append(found[0]._replace(start=token.start(), end=token.end(), quote='"'))
        return value

    try:
        Walk(visit, kept).copy(json.loads(text, object_pairs_hook=_table, parse_constant=lambda _: None))
    except (ValueError, RecursionError):
        return None
    return spans


def _table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise ValueError("a repeated key would put values and tokens out of step")
    return table


def _encoded(spans: list[Span], literal: str, start: int) -> list[Span]:
    """Spans of a decoded string, moved to where they are in its literal."""
    positions, shifts = [], [start + 1]
    for escape in compiled(_ESCAPE).finditer(literal):
        positions.append(start + escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
    return [
        span._replace(
            start=span.start + shifts[bisect_left(positions, span.start)],
            end=span.end + shifts[bisect_left(positions, span.end)],
            quote=span.quote.replace("\\", "\\\\").replace('"', '\\"'),
        )
        for span in spans
    ]
