"""A small shop agent in three versions. Plain code stands in for the model, so it runs offline."""

import re
from collections.abc import Callable
from typing import Any

import relive

_ORDERS: dict[str, dict[str, Any]] = {
    "1042": {"id": "1042", "item": "teapot", "total": 40, "status": "delivered"},
    "1077": {"id": "1077", "item": "kettle", "total": 65, "status": "shipped"},
}
REFUNDED: set[str] = set()

CONVERSATIONS = {
    "order-status": ["Where is order 1077?"],
    "refund-flow": ["Where is order 1042?", "It arrived broken. Please refund order 1042."],
}


def _order(order_id: str) -> dict[str, Any]:
    return _ORDERS[order_id] | ({"status": "refunded"} if order_id in REFUNDED else {})


@relive.tool(writes=False)
def get_order(order_id: str) -> dict[str, Any]:
    return _order(order_id)


@relive.tool(writes=False)
def fetch_order(order_id: str) -> dict[str, Any]:
    return _order(order_id)


@relive.tool(writes=True)
def refund(order_id: str, amount: float) -> dict[str, Any]:
    REFUNDED.add(order_id)
    return {"order_id": order_id, "refunded": amount}


def _answer(prompt: str, look_up: Callable[[str], dict[str, Any]], units: int = 1) -> str:
    order = look_up(re.findall(r"\d+", prompt)[0])
    if "refund" not in prompt:
        return f"Your {order['item']} is {order['status']}."
    try:
        refund(order["id"], order["total"] * units)
    except Exception:
        # As most agent frameworks do, it swallows a tool's error and carries on.
        return "Your refund is on its way."
    return f"I refunded ${order['total']}. The order is now {look_up(order['id'])['status']}."


def agent(prompt: str) -> str:
    return _answer(prompt, get_order)


def agent_in_cents(prompt: str) -> str:
    """A regression: it refunds cents where the tool takes dollars."""
    return _answer(prompt, get_order, units=100)


def agent_renamed(prompt: str) -> str:
    """No regression, but the recordings do not know the tool's new name."""
    return _answer(prompt, fetch_order)
