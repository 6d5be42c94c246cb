"""A file's text without the marks before its lines: the numbers of `cat -n` or `grep -n`, a diff's signs."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from relive.redaction.spans import Span, compiled

_MARK = r"(?m)^( *+L?\d++(?:[→\t-]|: ?| ?\| ?)|[\w./-]{1,200}?[:-]\d++[:-]|\+|-(?=  |\w))"


def behind_marks(text: str, find: Callable[[str], list[Span]]) -> Iterator[Span]:
    """What `find` finds once the marks are gone, at its place in `text`."""
    pieces = compiled(_MARK).split(text)
    lines, marks = pieces[::2], pieces[1::2]
    places = [*accumulate(map(len, lines))]
    shifts = [0, *accumulate(map(len, marks))]
    for span in find("".join(lines)) if marks else ():
        start, last = (at + shifts[bisect_right(places, at)] for at in (span.start, span.end - 1))
        yield span._replace(start=start, end=last + 1)
