"""Approvals in OpenAI's Responses API: a request, the person's response and the `mcp_call` are one call."""

from collections.abc import Iterator

from relive.formats.chats.items import Item, decision, without
from relive.values.decoding import label


def with_approvals(items: list[Item]) -> Iterator[Item]:
    """An `mcp_call` that needed no approval is left as it is, since the agent had no part in it."""
    asked = set()
    for item in items:
        kind, request_id = item.get("type"), label(item.get("approval_request_id"))
        if kind == "mcp_approval_request":
            asked.add(label(item.get("id")))
            yield _call(item, item.get("id"))
        elif kind == "mcp_approval_response" and request_id in asked:
            yield decision(request_id, item.get("approve") is True, item.get("reason"))
        elif kind == "mcp_call" and request_id:
            if request_id not in asked:
                yield _call(item, request_id)
            yield decision(request_id, approved=True)
            if item.get("error") or item.get("output") is not None:
                content, failed = item.get("error") or item["output"], bool(item.get("error"))
                yield {"role": "tool", "tool_call_id": request_id, "content": content, "is_error": failed}
        else:
            yield item


def _call(item: Item, call_id: object) -> Item:
    fields = without(item, "approval_request_id", "error", "output")
    return fields | {"type": "function_call", "call_id": call_id}
