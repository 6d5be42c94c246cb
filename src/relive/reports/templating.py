"""The Jinja environment that the HTML report and the server's pages share."""

import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from typing import Any, Literal
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from relive.data.causes import ranked_findings, why_drifted
from relive.data.findings import Conversations, ShownTurn, Step, printable, show_score

_LONGEST_UNFOLDED = 6


def environment(*packages: str) -> Environment:
    """It finds the templates of these packages, and the shared ones."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "relive.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.filters.update(number=number, counted=counted, duration=duration, quoted=quote)
    jinja.filters.update(score=show_score, percent="{:.0%}".format)
    jinja.globals.update(
        marked=marked,
        ranked_findings=ranked_findings,
        stretches=stretches,
        turn_pairs=turn_pairs,
        why_drifted=why_drifted,
    )
    return jinja


def _visible(value: Any) -> Any:
    """A browser drops NUL without a trace, and a lone surrogate cannot be sent."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable(value.replace("\r\n", "\n"))
    return "" if value is None else Decimal(value) if type(value) is int else value


def number(value: int) -> str:
    # Python refuses to spell a very long int, and a server stores whatever a client sent.
    return f"{Decimal(value):,}"


def counted(total: int, noun: str) -> str:
    return f"{number(total)} {noun}{'' if total == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def turn_pairs(conversations: Conversations) -> Iterator[tuple[ShownTurn | None, ShownTurn | None]]:
    """Each recorded turn beside the replayed one that answers to it."""
    recorded, replayed = deque(conversations.recorded), deque(conversations.replayed)
    while recorded or replayed:
        if replayed and (replayed[0].alone or not recorded):
            yield None, replayed.popleft()
        elif recorded[0].alone or not replayed:
            yield recorded.popleft(), None
        else:
            yield recorded.popleft(), replayed.popleft()


def stretches(steps: list[Step], fold_all: bool) -> Iterator[tuple[bool, list[tuple[int | None, Step]]]]:
    """Neighbouring rows, each with the number of its replayed call, and whether they are to be folded."""
    numbers = iter(range(1, len(steps) + 1))
    numbered = [(next(numbers) if step.replayed else None, step) for step in steps]
    for is_plain, group in groupby(numbered, lambda row: _is_plain(row[1])):
        rows = list(group)
        yield is_plain and (fold_all or _LONGEST_UNFOLDED < len(rows) < len(steps)), rows


def _is_plain(step: Step) -> bool:
    return step.kind == "same" and step.served != "miss" and not step.mark


def marked(step: Step, side: Literal["recorded", "replayed"]) -> list[tuple[str, str]]:
    """One side's call in pieces, each with its role: `name`, `renamed`, `differs` or none."""
    name, bracket, arguments = (getattr(step, side) or "").partition("(")
    arguments = bracket + arguments
    names = {text.partition("(")[0] for text in (step.recorded, step.replayed) if text}
    pieces, done = [("name" if len(names) == 1 else "renamed", name)], 0
    places = (_place(arguments, change.path, getattr(change, side)) for change in step.changes)
    for start, end in sorted(filter(None, places)):
        if start >= done:
            pieces += [("", arguments[done:start]), ("differs", arguments[start:end])]
            done = end
    return [*pieces, ("", arguments[done:])]


def _place(arguments: str, path: str, value: str | None) -> tuple[int, int] | None:
    """Where the field stands in the call's text. If that is in doubt, the row below the call says it."""
    if value is None:
        return None
    key = path.rpartition(".")[2]
    field = "" if key.endswith("]") else f'"{key}": ' if "." in path else f"{key}="
    found = list(re.finditer(rf"(?<=[(\[{{ ]){re.escape(field + value)}(?=[,)\]}}])", arguments))
    return found[0].span() if len(found) == 1 else None
