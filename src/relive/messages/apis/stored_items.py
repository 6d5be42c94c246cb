"""In OpenAI's Responses API, a request may name an item of an earlier reply and not repeat it."""

from typing import Any

from relive.messages.apis.api import Body, without
from relive.values.decoding import items, label, table


class StoredItems:
    def __init__(self) -> None:
        self._by_id: dict[str | None, Body] = {}

    def add(self, response: Body) -> None:
        listed = map(table, items(response.get("output")))
        self._by_id |= {id: item for item in listed if (id := label(item.get("id")))}

    def spelled_out(self, request: Body) -> Body:
        """The request with each of these items in full and with no id, or itself if it has none."""
        given = items(request.get("input")) if self._by_id else []
        whole = list(map(self._in_full, given))
        return request if whole == given else request | {"input": whole}

    def _in_full(self, item: Any) -> Any:
        if (stored := self._by_id.get(label(table(item).get("id")))) is None:
            return item
        # A reference may leave its type out.
        is_reference = item.keys() <= {"type", "id"}
        return without(stored if is_reference else item, "id")
