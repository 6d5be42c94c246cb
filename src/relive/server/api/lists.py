"""The shape of every list, `{data, meta}`, and the parameters that page it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from sqlalchemy import Column, Row, Select

from relive.server.api.routing import Call
from relive.server.store.paging import Page, PageRequest, count_rows, fetch_page

MAX_LIMIT = 1000

Limit = Annotated[int, Meta(ge=1, le=MAX_LIMIT)]


class Paged(Struct, rename="camel"):
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    limit: Limit = 50
    cursor: Annotated[
        str | None, Meta(description="`meta.cursor` of the page before; it wins over `page`")
    ] = None

    def request(self) -> PageRequest:
        return PageRequest(self.limit, self.page, self.cursor)

    def is_all(self, page: Page) -> bool:
        """Whether the page is the whole list, which then needs no second scan to be counted."""
        return self.page == 1 and not self.cursor and not page.cursor


def listed(data: list[Any], page: Page, paged: Paged, total: int) -> dict[str, Any]:
    pages = -(-total // paged.limit)
    meta = {"page": paged.page, "limit": paged.limit, "totalItems": total, "totalPages": pages}
    return {"data": data, "meta": meta | {"cursor": page.cursor}}


def list_rows(
    call: Call,
    query: Select[Any],
    order: Sequence[Column[int]],
    paged: Paged,
    view: Callable[[Row[Any]], Any],
    *,
    newest_first: bool = True,
) -> dict[str, Any]:
    page = fetch_page(call.connection, query, order, paged.request(), newest_first=newest_first)
    return listed(list(map(view, page.rows)), page, paged, count_rows(call.connection, query))


def where_given(query: Select[Any], wanted: dict[Column[Any], str | None]) -> Select[Any]:
    return query.where(*(column == value for column, value in wanted.items() if value is not None))
