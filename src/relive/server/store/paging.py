"""Pages of a list. The order always ends with `pk`, so rows with equal times keep one place."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Column, Connection, Row, Select, func, literal, select, tuple_

from relive.server.errors import Refusal


class PageRequest(Struct, frozen=True):
    """`number` counts from 1. A `cursor` from the page before wins over it, and costs nothing to skip to."""

    limit: int = 50
    number: int = 1
    cursor: str | None = None


class Page(Struct):
    """`cursor` leads to the next page, if there is one."""

    rows: Sequence[Row[Any]]
    cursor: str | None


def fetch_page(
    connection: Connection,
    query: Select[Any],
    order: Sequence[Column[int]],
    page: PageRequest,
    *,
    newest_first: bool = True,
) -> Page:
    if page.cursor:
        place, last = tuple_(*order), tuple_(*map(literal, _read_cursor(page.cursor, len(order))))
        query = query.where(place < last if newest_first else place > last)
    else:
        query = query.offset((page.number - 1) * page.limit)
    query = query.order_by(*(column.desc() if newest_first else column for column in order))
    rows = connection.execute(query.limit(page.limit + 1)).all()
    if len(rows) <= page.limit:
        return Page(rows, None)
    return Page(rows[:-1], "_".join(str(rows[-2]._mapping[column]) for column in order))


def count_rows(connection: Connection, query: Select[Any]) -> int:
    rows = query.with_only_columns(literal(1), maintain_column_froms=True).subquery()
    return connection.execute(select(func.count()).select_from(rows)).scalar_one()


def _read_cursor(cursor: str, length: int) -> list[int]:
    try:
        numbers = [int(part) for part in cursor.split("_")]
    except ValueError:
        numbers = []
    if len(numbers) != length or any(number.bit_length() > 63 for number in numbers):
        raise Refusal("cursor is not one that this list gave; start again without it")
    return numbers
