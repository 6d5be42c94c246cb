"""Breaks of the statement in a call, under `sql` or `shell`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from relive.authoring.checking.changes import Change, changed_fact
from relive.data.calls import Arguments
from relive.data.settings import ToolSettings
from relive.values.paths import parse, places, replaced
from relive.values.statements.arguments import read_statement

A_WRITE = "a write"
_LITERAL = re.compile(r"\[REDACTED-[^\]]*\]|'[^']*\w[^']*'|\"[^\"]*\w[^\"]*\"|\b\d+\b")
_MOST_TRIED = 5


def statement_changes(arguments: Arguments, settings: ToolSettings) -> Iterator[Change]:
    """One with another literal, and for a read one that also writes. They are judged, and never run."""
    is_sql = bool(settings.sql)
    for path, value in places(arguments, parse(settings.statement)) if settings.statement else ():
        statement = read_statement(value, is_sql=is_sql)
        # A literal in a comment changes nothing.
        for other in islice(_other_literals(value), _MOST_TRIED):
            if read_statement(other, is_sql=is_sql).form != statement.form:
                yield Change("another literal", path, replaced(arguments, {path: other}))
                break
        if statement.only_reads:
            write = "DELETE FROM notes" if is_sql else "touch notes.txt"
            other = f"{value}\n{';' * is_sql}{write}" if isinstance(value, str) else [write]
            yield Change(A_WRITE, path, replaced(arguments, {path: other}))


def _other_literals(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple) and value:
        yield from ([*value[:-1], other] for other in _other_literals(value[-1]))
    elif isinstance(value, str):
        for found in _LITERAL.finditer(value):
            if "[REDACTED-" not in found[0]:
                yield value[: found.start()] + changed_fact(found[0]) + value[found.end() :]
