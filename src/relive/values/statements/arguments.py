"""The statements among a call's arguments, under the tool settings `sql` and `shell`."""

from typing import Any

from relive.data.calls import Arguments
from relive.data.settings import ToolSettings
from relive.values import paths
from relive.values.statements.statement import Statement


def statements_in(arguments: Arguments, settings: ToolSettings) -> dict[paths.Path, Statement]:
    """By place. A value that is neither a text nor a list of texts is a write, and matches as it is."""
    found = paths.places(arguments, paths.parse(settings.statement)) if settings.statement else ()
    return {place: read_statement(value, is_sql=bool(settings.sql)) for place, value in found}


def only_reads(arguments: Arguments, settings: ToolSettings) -> bool:
    found = statements_in(arguments, settings).values()
    return bool(found) and all(each.only_reads for each in found)


def as_compared(arguments: Arguments, settings: ToolSettings) -> Arguments:
    """With each statement in the form in which it matches."""
    if not settings.statement:
        return arguments
    forms = {place: each.form for place, each in statements_in(arguments, settings).items()}
    compared: Arguments = paths.replaced(arguments, forms)
    return compared


def read_statement(value: Any, *, is_sql: bool) -> Statement:
    from relive.values.statements.shell import read_shell, read_words
    from relive.values.statements.sql import read_sql

    read = read_sql if is_sql else read_shell
    if isinstance(value, str):
        return read(value)
    if not (value and isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
        return Statement(False, value)
    # A first item with a space in it is no program, so the list holds lines.
    if not is_sql and len(value[0].split()) == 1:
        return read_words(value)
    each_line = [*map(read, value)]
    return Statement(all(each.only_reads for each in each_line), [each.form for each in each_line])
